package io.firesteel.sources.kafka

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.execution.datasources.v2.DataSourceRDDPartition
import org.apache.spark.sql.execution.firesteel.{Internals, Shims}
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.types.StructType
import org.apache.spark.{Partition, TaskContext}

import io.firesteel.bridge.{JvmCallback, VectorChunks}
import io.firesteel.proto.CallbackRequest
import io.firesteel.reflection.KafkaConsumer
import io.firesteel.runtime.PartitionedInput

/**
 * Gives a native plan the records of the ranges that the connector has planned.
 *
 * @param rdd Spark's own scan, whose partitions the native one keeps
 * @param metrics those of Spark's scan
 */
final case class KafkaInput(rdd: RDD[_], schema: StructType, metrics: Map[String, SQLMetric]) extends PartitionedInput {
  override def open(partition: Partition, context: TaskContext): JvmCallback = new JvmCallback {
    private var consumer: Option[KafkaConsumer] = None

    private val chunks: JvmCallback = {
      val ranges = partition match {
        case planned: DataSourceRDDPartition => Shims.inputs(planned).iterator
        case _ => Iterator.empty
      }
      val batches = ranges.flatMap { range =>
        close()
        consumer = Some(new KafkaConsumer(range))
        new KafkaBatches(consumer.get, schema)
      }
      JvmCallback.of(VectorChunks.split(Internals.untilKilled(batches), schema.map(_.dataType)))
    }

    override def answer(request: CallbackRequest, payload: Array[Byte]): Array[Byte] = chunks.answer(request, payload)

    override def close(): Unit = for (used <- consumer) {
      consumer = None
      try for ((name, amount) <- used.metrics) metrics.get(name).foreach(_ += amount)
      finally used.close()
    }
  }
}
