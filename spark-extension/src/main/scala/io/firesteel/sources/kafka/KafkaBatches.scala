package io.firesteel.sources.kafka

import java.nio.charset.StandardCharsets.UTF_8
import java.sql.Timestamp

import org.apache.spark.sql.catalyst.util.DateTimeUtils
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.execution.vectorized.{OnHeapColumnVector, WritableColumnVector}
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.{ColumnVector, ColumnarBatch}

import io.firesteel.reflection.{KafkaConsumer, KafkaRecords}

/** Puts the records of a range into the connector's columns. Each batch lasts until the next is sought. */
private final class KafkaBatches(consumer: KafkaConsumer, schema: StructType) extends Iterator[ColumnarBatch] {
  import KafkaBatches._

  private val range: KafkaRange = new KafkaRange(consumer)
  private val records: KafkaRecords = consumer.records
  private val topicName: Array[Byte] = consumer.topic.getBytes(UTF_8)

  private val columns: Array[OnHeapColumnVector] = OnHeapColumnVector.allocateColumns(FirstCapacity, schema)
  private val key: WritableColumnVector = column("key")
  private val value: WritableColumnVector = column("value")
  private val topic: WritableColumnVector = column("topic")
  private val partition: WritableColumnVector = column("partition")
  private val offset: WritableColumnVector = column("offset")
  private val timestamp: WritableColumnVector = column("timestamp")
  private val timestampType: WritableColumnVector = column("timestampType")
  private val headers: Option[WritableColumnVector] = columns.lift(Columns.size)

  private var upcoming: AnyRef = range.next()
  private var bytes: Long = 0

  override def hasNext: Boolean = upcoming != null

  override def next(): ColumnarBatch = {
    columns.foreach(_.reset())
    bytes = 0
    var rows = 0
    while (upcoming != null && rows < MostRows && bytes < MostBytes) {
      append(upcoming)
      rows += 1
      upcoming = range.next()
    }
    Internals.countInput(bytes = 0, records = rows.toLong)
    new ColumnarBatch(columns.toArray[ColumnVector], rows)
  }

  private def column(name: String): WritableColumnVector = columns(schema.fieldIndex(name))

  private def append(record: AnyRef): Unit = {
    appendBytes(key, records.key(record))
    appendBytes(value, records.value(record))
    appendBytes(topic, topicName)
    partition.appendInt(consumer.number)
    offset.appendLong(records.offset(record))
    timestamp.appendLong(micros(records.millis(record)))
    timestampType.appendInt(records.timestampType(record))
    if (headers.isDefined) appendHeaders(headers.get, records.headers(record))
  }

  private def appendHeaders(column: WritableColumnVector, all: Seq[(String, Array[Byte])]): Unit =
    if (all.isEmpty) column.appendNull()
    else {
      column.appendArray(all.size)
      for ((name, content) <- all) {
        column.arrayData.appendStruct(false)
        appendBytes(column.arrayData.getChild(0), if (name == null) null else name.getBytes(UTF_8))
        appendBytes(column.arrayData.getChild(1), content)
      }
    }

  private def appendBytes(column: WritableColumnVector, content: Array[Byte]): Unit =
    if (content == null) column.appendNull()
    else {
      column.appendByteArray(content, 0, content.length)
      bytes += content.length
    }
}

private[firesteel] object KafkaBatches {
  private val FirstCapacity: Int = 512
  private val MostRows: Int = 8192
  private val MostBytes: Int = 384 << 10

  private val Columns: Seq[(String, DataType)] = Seq(
    "key" -> BinaryType,
    "value" -> BinaryType,
    "topic" -> StringType,
    "partition" -> IntegerType,
    "offset" -> LongType,
    "timestamp" -> TimestampType,
    "timestampType" -> IntegerType)

  private val Headers: (String, DataType) =
    "headers" -> ArrayType(new StructType().add("key", StringType).add("value", BinaryType))

  def fill(schema: StructType): Boolean =
    Seq(Columns, Columns :+ Headers).contains(schema.map(field => field.name -> field.dataType))

  private def micros(millis: Long): Long =
    if (millis >= 0) DateTimeUtils.millisToMicros(millis) else DateTimeUtils.fromJavaTimestamp(new Timestamp(millis))
}
