package io.firesteel.state

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, Predicate}
import org.apache.spark.sql.execution.firesteel.Shims.Watermarks
import org.apache.spark.sql.internal.SQLConf

/** Spark's test for the rows that come too late for an operator with state. */
private object Lateness {
  def predicate(columns: Seq[Attribute], watermark: Option[Long]): InternalRow => Boolean = {
    val allowsSeveralTimes = !SQLConf.get.getConf(SQLConf.STATEFUL_OPERATOR_ALLOW_MULTIPLE)
    val condition =
      Watermarks.watermarkExpression(Watermarks.findEventTimeColumn(columns, allowsSeveralTimes), watermark)
    condition.fold((_: InternalRow) => false)(Predicate.create(_, columns).eval)
  }
}
