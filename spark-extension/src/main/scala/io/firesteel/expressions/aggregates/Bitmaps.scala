package io.firesteel.expressions.aggregates

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateFunction
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.types.{BinaryType, DataType, LongType}

import io.firesteel.expressions.aggregates.AggregateKernel.summary
import io.firesteel.expressions.kernel.Invocations.{Named, Static}
import io.firesteel.expressions.kernel.Kernel.{withTwin, total}
import io.firesteel.expressions.kernel.{Family, Translation}

/** The functions that count distinct integers with bitmaps. */
object Bitmaps extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e @ Static("BitmapExpressionUtils.bitmapBucketNumber", _) => total("bitmap_bucket", e)
    case e @ Static("BitmapExpressionUtils.bitmapBitPosition", _) => total("bitmap_position", e)
    case e @ Static("BitmapExpressionUtils.bitmapCount", _) => total("bitmap_count", e)
    case e: CheckedBitPosition => withTwin("checked_bit_position", e)
  }

  val aggregates: PartialFunction[AggregateFunction, AggregateKernel] = {
    case f: BitmapConstructAgg => summary("bitmap_construct", CheckedBitPosition(f.child), BinaryType)(identity)
    case f: BitmapOrAgg => summary("bitmap_or", f.child, BinaryType)(identity)
    case Named("BitmapAndAgg", Seq(bitmap)) => summary("bitmap_and", bitmap, BinaryType)(identity)
  }
}

/** Gives its child's value, or throws Spark's own error if that position is outside the bitmap. */
private final case class CheckedBitPosition(child: Expression) extends UnaryExpression with CodegenFallback {
  override def dataType: DataType = LongType

  override protected def nullSafeEval(position: Any): Any = {
    val aggregate = new BitmapConstructAgg(Literal(position, LongType))
    val buffer = new GenericInternalRow(1)
    aggregate.initialize(buffer)
    aggregate.update(buffer, InternalRow.empty)
    position
  }

  override protected def withNewChildInternal(newChild: Expression): Expression = copy(newChild)
}
