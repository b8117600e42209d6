package io.firesteel.tables
package iceberg

import java.nio.ByteOrder

import scala.jdk.CollectionConverters._

import com.google.protobuf.ByteString
import org.apache.iceberg.{FieldMetrics, Schema}

import io.firesteel.proto.OrcFloats
import io.firesteel.proto.ParquetSegment.Page
import io.firesteel.tables.iceberg.IcebergFormat.release

/** A footer tells nothing of NaN, so Iceberg's writer counts floating-point columns itself. */
private final class FloatMetrics(id: Int, isFloat: Boolean) {
  private var (values, nulls, nans) = (0L, 0L, 0L)

  /** The least and the greatest, if there are any. */
  private var bounds: Seq[Double] = Nil

  def add(page: Page): Unit = if (page.getKind != Page.Kind.DICTIONARY) {
    values += page.getValues
    nulls += page.getNulls
    add(page.getNans.toLong, page.getBoundsList.asScala.map(decode).toSeq)
  }

  /** Iceberg takes the counts of values and nulls from ORC's own statistics. */
  def add(stripe: OrcFloats): Unit = add(stripe.getNans, stripe.getBoundsList.asScala.map(_.doubleValue).toSeq)

  private def add(moreNans: Long, moreBounds: Seq[Double]): Unit = {
    nans += moreNans
    val all = bounds ++ moreBounds.filterNot(_.isNaN)
    if (all.nonEmpty) bounds = Seq(all.reduce(math.min(_, _)), all.reduce(math.max(_, _)))
  }

  def result(schema: Schema): FieldMetrics[_] = {
    def boxed(bound: Option[Double]): AnyRef =
      bound.map(value => if (isFloat) Float.box(value.toFloat) else Double.box(value)).orNull
    val (least, greatest) = (boxed(bounds.headOption), boxed(bounds.lastOption))
    if (release.isAtLeast(1, 10)) new FieldMetrics(id, values, nulls, nans, least, greatest, schema.findType(id))
    else new FieldMetrics(id, values, nulls, nans, least, greatest)
  }

  private def decode(bound: ByteString): Double = {
    val plain = bound.asReadOnlyByteBuffer.order(ByteOrder.LITTLE_ENDIAN)
    if (isFloat) plain.getFloat.toDouble else plain.getDouble
  }
}
