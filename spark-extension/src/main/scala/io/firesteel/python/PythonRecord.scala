package io.firesteel.python

import java.util.Arrays

import org.apache.spark.rdd.RDD

import io.firesteel.bridge.Records
import io.firesteel.proto.PythonRecordKind
import io.firesteel.runtime.{CallRDD, Fragment}

/** A record on its way to a Python worker; see `python.proto`. */
final class PythonRecord(val kind: PythonRecordKind, val bytes: Array[Byte])

object PythonRecord {

  /** The output of a plan whose root is a `PythonInput`. */
  def all(root: Fragment): RDD[PythonRecord] = CallRDD.of(root) { call =>
    new Records(call).iterator { (bytes, start, size) =>
      val last = start + size - 1
      new PythonRecord(PythonRecordKind.forNumber(bytes(last).toInt), Arrays.copyOfRange(bytes, start, last))
    }
  }

  /** A record for `PythonResults`. The caller fills in the first `size` bytes. */
  def encode(kind: PythonRecordKind, size: Int)(fill: Array[Byte] => Any): Array[Byte] = {
    val record = new Array[Byte](size + 1)
    fill(record)
    record(size) = kind.getNumber.toByte
    record
  }
}
