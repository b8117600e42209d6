package org.apache.spark.sql.execution.firesteel.exchange

import org.apache.spark.PartitionIdPassthrough
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.UnsafeRowSerializer
import org.apache.spark.sql.internal.SQLConf

/** A shuffle of frames, which the scheduler treats as one of rows if a retry has another checksum. */
private class FrameDependency(
    records: RDD[Product2[Int, InternalRow]],
    partitions: Int,
    writer: FrameWriter,
    conf: SQLConf)
    extends Shuffle.Dependency(
      records,
      new PartitionIdPassthrough(partitions),
      new UnsafeRowSerializer(0),
      shuffleWriterProcessor = writer,
      checksumMismatchFullRetryEnabled = conf.shuffleChecksumMismatchFullRetryEnabled)
