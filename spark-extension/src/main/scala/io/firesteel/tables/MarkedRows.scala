package io.firesteel.tables

import java.util.BitSet

import com.google.protobuf.ByteString

import io.firesteel.proto.FileSplit

/** Collects the positions in a file that a table has marked, as deleted or else as wanted. */
private[firesteel] final class MarkedRows {
  private val marks = new BitSet
  private var isTooLarge: Boolean = false

  def add(position: Long): Unit =
    if (position < 0 || position >= MarkedRows.Limit) isTooLarge = true
    else marks.set(position.toInt)

  def addTo(split: FileSplit.Builder): Unit =
    if (isTooLarge) split.setDeclined(s"a row beyond the first ${MarkedRows.Limit} is deleted")
    else split.setDeleted(ByteString.copyFrom(marks.toByteArray))
}

private[firesteel] object MarkedRows {

  /** Each row up to the last marked one takes a bit. */
  private val Limit: Int = 1 << 28
}
