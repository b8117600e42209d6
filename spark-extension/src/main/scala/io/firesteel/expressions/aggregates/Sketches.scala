package io.firesteel.expressions.aggregates

import scala.collection.concurrent.TrieMap
import scala.util.Try

import org.apache.datasketches.hll.{HllSketch, TgtHllType}
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateFunction, HllSketchAgg}
import org.apache.spark.sql.catalyst.expressions.{Cast, Expression, Literal}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.types.{BinaryType, IntegerType, LongType}

import io.firesteel.bridge.Types
import io.firesteel.expressions.aggregates.AggregateKernel.summary

/** The aggregates that build sketches of Apache DataSketches. */
object Sketches {
  private val firstEstimates: TrieMap[Int, Double] = TrieMap.empty

  val aggregates: PartialFunction[AggregateFunction, AggregateKernel] = Function.unlift {
    case f: HllSketchAgg if Shims.hasKnownSketches =>
      for (values <- hashed(f.left); bits <- Try(f.lgConfigK).toOption) yield {
        val estimate = firstEstimates.getOrElseUpdate(bits, firstEstimate(bits))
        summary("hll_sketch", values, BinaryType, Literal(bits), Literal(estimate))(identity)
      }
    case _ => None
  }

  private def hashed(values: Expression): Option[Expression] =
    PartialFunction.condOpt(values.dataType) {
      case IntegerType => Cast(values, LongType)
      case of if of == LongType || of == BinaryType || Types.isPlainString(of) => values
    }

  /** A sketch's estimate at the moment that it turns dense, for which the library has a table. */
  private def firstEstimate(bits: Int): Double = {
    val sketch = new HllSketch(bits, TgtHllType.HLL_8)
    val denseBytes = HllSketch.getMaxUpdatableSerializationBytes(bits, TgtHllType.HLL_8)
    Iterator
      .from(0)
      .takeWhile(_ => sketch.getUpdatableSerializationBytes < denseBytes)
      .foreach(value => sketch.update(value.toLong))
    sketch.getEstimate
  }
}
