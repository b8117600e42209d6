package io.firesteel.sources.kafka

import java.util.Collections

import scala.util.control.NonFatal

import org.apache.spark.internal.Logging
import org.apache.spark.sql.execution.firesteel.Internals

import io.firesteel.reflection.{KafkaClient, KafkaConsumer}

/**
 * The records of one range of offsets.
 *
 * For each 500 records, the connector seeks, which discards what the client has fetched, and asks the broker for its
 * first and last offset. Here the connector's client is simply polled. It skips compacted and aborted records, as the
 * connector would. Once it fails, as it does for records that are lost, the connector reads the rest of the range.
 */
private final class KafkaRange(consumer: KafkaConsumer) extends Logging {
  import KafkaRange._

  private var nextOffset: Long = consumer.from
  private var polled: java.util.Iterator[AnyRef] = Collections.emptyIterator()

  /** The client that was polled last, and the offset after the records that it has given or skipped. */
  private var client: Option[KafkaClient] = None
  private var position: Long = consumer.from
  private var isPolling: Boolean = consumer.until - consumer.from >= FewestPolled

  /** Gives null at the end of the range. */
  def next(): AnyRef = {
    while (isPolling && !polled.hasNext && position < consumer.until) poll()
    val record =
      if (polled.hasNext) polled.next()
      else if (!isPolling && nextOffset < consumer.until) consumer.get(nextOffset)
      else null
    val offset = if (record == null) consumer.until else consumer.records.offset(record)
    nextOffset = offset + 1
    if (offset < consumer.until) record else null
  }

  private def poll(): Unit = Internals.uninterruptibly {
    try {
      val current = consumer.client()
      if (!client.exists(_.isSameAs(current))) current.seek(position)
      client = Some(current)
      val (records, start) = (current.poll(math.min(current.timeout, MostPollMillis)), position)
      position = current.position
      polled = records.iterator
      isPolling = position > start
    } catch {
      case NonFatal(error) =>
        logInfo(s"Spark's connector reads ${consumer.topic}-${consumer.number} from offset $nextOffset on: $error")
        isPolling = false
    }
  }
}

private object KafkaRange {

  /** The connector keeps the records that it has fetched for the next micro-batch, which suits short ranges better. */
  private val FewestPolled: Long = 2000

  /** After this, the connector waits for as long as the user has set. */
  private val MostPollMillis: Long = 2000
}
