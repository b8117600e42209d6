package io.firesteel.bridge

import org.apache.spark.unsafe.Platform

/** Reads a native call's output one record at a time. A record lasts until the next is sought. */
final class Records(call: NativeCall) {
  private var bytes: Array[Byte] = Array.emptyByteArray
  private var offsets: Array[Int] = Array(0)
  private var loaded: Int = 0
  private var index: Int = 0

  /** `read` is given the array that holds a record, and the record's start and size. */
  def iterator[T](read: Records.Reader[T]): Iterator[T] = new Iterator[T] {
    override def hasNext: Boolean = {
      while (index == loaded && call.nextBatch(Records.this)) {}
      index < loaded
    }

    override def next(): T = {
      if (!hasNext) throw new NoSuchElementException
      index += 1
      read(bytes, offsets(index - 1), offsets(index) - offsets(index - 1))
    }
  }

  /**
   * Copies a binary array of the Arrow C Data Interface to the heap, so that no row that Spark keeps can point into
   * freed memory.
   */
  private[bridge] def load(array: Long): Unit = {
    val buffers = Platform.getLong(null, array + Records.BuffersField)
    val offsetsAddress = Platform.getLong(null, buffers + 8)
    val bytesAddress = Platform.getLong(null, buffers + 16)
    val firstOffset = offsetsAddress + 4 * Platform.getLong(null, array + Records.OffsetField)
    loaded = Platform.getLong(null, array).toInt
    index = 0
    if (offsets.length <= loaded) offsets = new Array(loaded + 1)
    Platform.copyMemory(null, firstOffset, offsets, Platform.INT_ARRAY_OFFSET.toLong, 4L * (loaded + 1))
    val size = offsets(loaded)
    if (bytes.length < size)
      bytes = new Array(math.max(size, math.min(2L * bytes.length, 16L << 20).toInt))
    Platform.copyMemory(null, bytesAddress, bytes, Platform.BYTE_ARRAY_OFFSET.toLong, size.toLong)
  }
}

object Records {

  /** The places of `offset` and `buffers` in the C struct `ArrowArray`, which starts with `length`. */
  private val OffsetField: Long = 16
  private val BuffersField: Long = 40

  trait Reader[T] {
    def apply(bytes: Array[Byte], start: Int, size: Int): T
  }
}
