package io.firesteel.python

import java.util.Arrays

import org.apache.spark.rdd.RDD

import io.firesteel.bridge.Records
import io.firesteel.proto.PythonPiece
import io.firesteel.runtime.{CallRDD, Fragment}

/** A record on its way to a Python worker; see `python.proto`. */
final class Piece(val kind: PythonPiece, val bytes: Array[Byte])

object Piece {

  /** The output of a plan whose root is a `PythonInput`. */
  def all(root: Fragment): RDD[Piece] = CallRDD.of(root) { call =>
    new Records(call).iterator { (bytes, start, size) =>
      val last = start + size - 1
      new Piece(PythonPiece.forNumber(bytes(last).toInt), Arrays.copyOfRange(bytes, start, last))
    }
  }

  /** A record for `PythonResults`. The caller fills in the first `size` bytes. */
  def record(kind: PythonPiece, size: Int)(fill: Array[Byte] => Any): Array[Byte] = {
    val record = new Array[Byte](size + 1)
    fill(record)
    record(size) = kind.getNumber.toByte
    record
  }
}
