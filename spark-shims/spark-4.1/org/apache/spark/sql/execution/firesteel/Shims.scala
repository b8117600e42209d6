package org.apache.spark.sql.execution.firesteel

import scala.reflect.ClassTag

import org.apache.spark.rdd.{RDD, SQLPartitioningAwareUnionRDD}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum
import org.apache.spark.sql.catalyst.plans.physical.UnknownPartitioning
import org.apache.spark.sql.execution.UnionExec
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._

import io.firesteel.proto

/** The calls that differ between Spark versions, for Spark 4.1. */
object Shims {
  def hasBinaryCollation(string: StringType): Boolean = string.isUTF8BinaryCollation

  def storedType(dataType: DataType): DataType = UserDefinedType.sqlType(dataType)

  /** The kinds of the types that Spark 3.5 lacks. */
  def newerKind(dataType: DataType): Option[proto.SqlType.Kind] =
    PartialFunction.condOpt(dataType) {
      case _: TimeType => proto.SqlType.Kind.TIME
      case _: VariantType => proto.SqlType.Kind.OPAQUE
    }

  def mode(expr: BinaryArithmetic): proto.EvalMode = mode(expr.evalContext.evalMode)

  def mode(cast: Cast): proto.EvalMode = mode(cast.evalMode)

  def mode(sum: Sum): proto.EvalMode = mode(sum.evalContext.evalMode)

  private def mode(mode: EvalMode.Value): proto.EvalMode = proto.EvalMode.valueOf(mode.toString)

  /** The addition that `sum` uses. */
  def addition(left: Expression, right: Expression, sum: Sum): Expression =
    Add(left, right, sum.evalContext)

  /** Matches the forms of Murmur3, which agree on strings without a collation. Gives the seed. */
  object Murmur3 {
    def unapply(expr: Expression): Option[Int] = PartialFunction.condOpt(expr) {
      case hash: Murmur3Hash => hash.seed
      case hash: CollationAwareMurmur3Hash => hash.seed
    }
  }

  /** The order key of a window moved by the offset of a range frame. */
  def rangeBound(key: Expression, offset: Expression, zone: String): Expression =
    (key.dataType, offset.dataType) match {
      case (DateType, IntegerType) => DateAdd(key, offset)
      case (DateType, _: YearMonthIntervalType) => DateAddYMInterval(key, offset)
      case (TimestampType | TimestampNTZType, _: YearMonthIntervalType) =>
        TimestampAddYMInterval(key, offset, Some(zone))
      case (TimestampType | TimestampNTZType, _) => TimestampAddInterval(key, offset, Some(zone))
      case (decimal: DecimalType, _) => DecimalAddNoOverflowCheck(key, offset, decimal)
      case _ => Add(key, offset)
    }

  def union[T: ClassTag](plan: UnionExec, parts: Seq[RDD[T]]): RDD[T] =
    plan.outputPartitioning match {
      case _: UnknownPartitioning => parts.head.context.union(parts)
      case known => new SQLPartitioningAwareUnionRDD(
          parts.head.context,
          parts.filter(_.partitions.nonEmpty),
          known.numPartitions)
    }

  def checksShuffledRows(conf: SQLConf): Boolean =
    conf.shuffleOrderIndependentChecksumEnabled || conf.shuffleChecksumMismatchFullRetryEnabled

  def maxBroadcastBytes(conf: SQLConf): Long = conf.maxBroadcastTableSizeInBytes
}
