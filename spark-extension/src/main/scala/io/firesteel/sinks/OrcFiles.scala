package io.firesteel.sinks

import java.util.TimeZone

import org.apache.hadoop.mapreduce.TaskAttemptContext
import org.apache.orc.impl.SerializationUtils
import org.apache.orc.{OrcFile, OrcProto, Writer}
import org.apache.spark.sql.catalyst.util.RebaseDateTime
import org.apache.spark.sql.execution.datasources.orc.OrcUtils
import org.apache.spark.sql.types.StructType

import io.firesteel.bridge.{JvmCallback, Rebasing}
import io.firesteel.proto.{CallbackRequest, FileSegment, OrcStripeStart}
import io.firesteel.sources.orc.{OrcZones, StripeSize}

private final case class OrcFiles(data: StructType) extends FileCreator {
  override def create(path: String, context: TaskAttemptContext): OutputFile = {
    val writer = OrcFile.createWriter(OutputPaths(path), OrcWriteFormat.layout(data, context.getConfiguration).options)
    OrcUtils.addSparkVersionMetadata(writer)
    new OrcOutputFile(writer)
  }
}

/** ORC's writer takes a stripe in one piece. Under Spark it holds a stripe on the heap too. */
private[firesteel] abstract class StripeAppender extends OutputFile {
  protected def appendStripe(start: OrcStripeStart, stripe: Array[Byte]): Unit

  private var start: OrcStripeStart = OrcStripeStart.getDefaultInstance
  private var stripe: Array[Byte] = Array.emptyByteArray
  private var filled: Int = 0

  override def append(segment: FileSegment): Unit =
    if (segment.getOrc.hasStart) {
      start = segment.getOrc.getStart
      stripe = new Array[Byte](Math.toIntExact(new StripeSize(start.getStripe).getLength))
      filled = 0
    } else {
      segment.getOrc.getPiece.copyTo(stripe, filled)
      filled += segment.getOrc.getPiece.size
      if (filled == stripe.length) {
        appendStripe(start, stripe)
        stripe = Array.emptyByteArray
      }
    }
}

private final class OrcOutputFile(writer: Writer) extends StripeAppender {
  override protected def appendStripe(start: OrcStripeStart, stripe: Array[Byte]): Unit = {
    val statistics = OrcProto.StripeStatistics.parseFrom(start.getStatistics.toByteArray)
    writer.appendStripe(stripe, 0, stripe.length, new StripeSize(start.getStripe), statistics)
  }

  override def close(): Unit = writer.close()
}

/** Describes the JVM's default zone, and converts to the Julian calendar as Spark's writer does. */
private object OrcTimes extends Rebasing {
  override protected def days: Int => Int = RebaseDateTime.rebaseGregorianToJulianDays

  override protected def micros(zone: Option[String]): Long => Long = RebaseDateTime.rebaseGregorianToJulianMicros(_)

  override def open(partition: Int): JvmCallback = {
    val rebase = super.open(partition)
    (request, payload) =>
      if (request == CallbackRequest.DESCRIBE_ZONE) OrcZones.describe("").toByteArray
      else rebase.answer(request, payload)
  }
}

/** The statistics of timestamps are in local time. */
private object ToLocalMillis extends Rebasing {
  override protected def days: Int => Int = identity

  override protected def micros(zone: Option[String]): Long => Long = {
    val default = TimeZone.getDefault
    SerializationUtils.convertToUtc(default, _)
  }
}
