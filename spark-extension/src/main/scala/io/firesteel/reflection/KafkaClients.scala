package io.firesteel.reflection

import java.lang.reflect.Method
import java.time.Duration

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.connector.read.InputPartition
import org.apache.spark.sql.connector.read.streaming.MicroBatchStream

/** Spark's connector for Kafka and Kafka's client are the user's own jars, so their classes are known only by name. */
object KafkaClients {
  private val Package: String = "org.apache.spark.sql.kafka010"
  private[reflection] val Consumers: String = s"$Package.consumer.KafkaDataConsumer"

  private val Needed: Seq[(String, Seq[String])] = Seq(
    s"$Package.KafkaBatchInputPartition" -> Seq(
      "offsetRange",
      "executorKafkaParams",
      "pollTimeoutMs",
      "failOnDataLoss"),
    s"$Consumers$$" -> Seq("acquire"),
    Consumers -> Seq("get", "getOrRetrieveConsumer", "getNumOffsetOutOfRange", "getNumDataLoss", "release"),
    s"$Package.consumer.InternalKafkaConsumer" -> Seq("consumer"))

  def isKafka(stream: MicroBatchStream): Boolean = stream.getClass.getName == s"$Package.KafkaMicroBatchStream"

  /** Why the connector's own reader must read the stream. */
  def obstacle(stream: MicroBatchStream): Option[String] = {
    val missing =
      for ((owner, methods) <- Needed; method <- methods if !Foreign(stream).sibling(owner).has(method)) yield method
    missing.headOption.map(method => s"this build of Spark's connector for Kafka lacks the method $method")
  }
}

/** A consumer of the connector's pool, for the offsets that one task reads of one of Kafka's partitions. */
final class KafkaConsumer(partition: InputPartition) extends AutoCloseable {
  private val planned: Foreign = Foreign(partition)
  private val topicPartition: Foreign = planned.offsetRange.topicPartition

  val from: Long = planned.offsetRange.fromOffset.as[Long]
  val until: Long = planned.offsetRange.untilOffset.as[Long]
  val topic: String = topicPartition.topic.as[String]
  val number: Int = topicPartition.partition.as[Int]
  val records: KafkaRecords = new KafkaRecords(
    topicPartition.sibling("org.apache.kafka.clients.consumer.ConsumerRecord").toClass)

  private val pooled: Foreign =
    planned.module(KafkaClients.Consumers).acquire(topicPartition, planned.executorKafkaParams)
  private val timeout: Long = planned.pollTimeoutMs.as[Long]
  private val failsOnDataLoss: Boolean = planned.failOnDataLoss.as[Boolean]

  private val connectorsGet: Method =
    pooled.toClass.getMethod("get", classOf[Long], classOf[Long], classOf[Long], classOf[Boolean])

  /** Kafka's own client. The connector replaces it if its token is out of date. */
  def client(): KafkaClient = new KafkaClient(pooled.getOrRetrieveConsumer.consumer, topicPartition, timeout)

  /** The first record from an offset on, by the connector's own rules for lost data. It is null if there is none. */
  def get(offset: Long): AnyRef = Foreign.passingErrors(
    connectorsGet
      .invoke(pooled.as[AnyRef], Long.box(offset), Long.box(until), Long.box(timeout), Boolean.box(failsOnDataLoss)))

  /** By the names that the connector gives them. */
  def metrics: Map[String, Long] =
    Map("offsetOutOfRange" -> pooled.getNumOffsetOutOfRange.as[Long], "dataLoss" -> pooled.getNumDataLoss.as[Long])

  override def close(): Unit = pooled.release
}

/** @param timeout the connector's, in milliseconds */
final class KafkaClient private[reflection] (client: Foreign, topicPartition: Foreign, val timeout: Long) {
  def isSameAs(other: KafkaClient): Boolean = other.target eq target

  private def target: AnyRef = client.as[AnyRef]

  def seek(offset: Long): Unit = client.seek(topicPartition, offset)

  /** The offset at which the next poll will start. */
  def position: Long = client.position(topicPartition).as[Long]

  def poll(millis: Long): java.util.List[AnyRef] =
    client.poll(Duration.ofMillis(millis)).records(topicPartition).as[java.util.List[AnyRef]]
}

/** Reads the parts of Kafka's records. These calls are made for each record, so each method is looked up only once. */
final class KafkaRecords private[reflection] (record: Class[_]) {
  private val keyOf: Method = record.getMethod("key")
  private val valueOf: Method = record.getMethod("value")
  private val offsetOf: Method = record.getMethod("offset")
  private val timestampOf: Method = record.getMethod("timestamp")
  private val timestampTypeOf: Method = record.getMethod("timestampType")
  private val headersOf: Method = record.getMethod("headers")

  private val header: Class[_] = Class.forName("org.apache.kafka.common.header.Header", true, record.getClassLoader)
  private val headerKeyOf: Method = header.getMethod("key")
  private val headerValueOf: Method = header.getMethod("value")

  private val timestampTypeIds: Array[Int] =
    timestampTypeOf.getReturnType.getEnumConstants.toSeq.map(Foreign(_).read("id").as[Int]).toArray

  def key(record: AnyRef): Array[Byte] = keyOf.invoke(record).asInstanceOf[Array[Byte]]

  def value(record: AnyRef): Array[Byte] = valueOf.invoke(record).asInstanceOf[Array[Byte]]

  def offset(record: AnyRef): Long = offsetOf.invoke(record).asInstanceOf[Long]

  def millis(record: AnyRef): Long = timestampOf.invoke(record).asInstanceOf[Long]

  def timestampType(record: AnyRef): Int = timestampTypeIds(
    timestampTypeOf.invoke(record).asInstanceOf[Enum[_]].ordinal)

  def headers(record: AnyRef): Seq[(String, Array[Byte])] =
    headersOf.invoke(record).asInstanceOf[java.lang.Iterable[AnyRef]].asScala.toVector.map { header =>
      (headerKeyOf.invoke(header).asInstanceOf[String], headerValueOf.invoke(header).asInstanceOf[Array[Byte]])
    }
}
