package org.apache.spark.sql.execution.firesteel

import org.apache.spark.sql.catalyst.expressions.objects.InvokeLike
import org.apache.spark.sql.catalyst.expressions.{Acosh, Asinh, Cast, EquivalentExpressions, Expression}
import org.apache.spark.sql.catalyst.expressions.aggregate.{Collect, CollectList, CollectSet}
import org.apache.spark.sql.catalyst.optimizer.CollapseProject
import org.apache.spark.sql.connector.read.InputPartition
import org.apache.spark.sql.execution.SampleExec
import org.apache.spark.sql.execution.datasources.v2.DataSourceRDDPartition
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.TimeType

trait ChangedIn42 {

  /** Newer versions have other formulas for these, and keep the nanoseconds of times. */
  def differsFromKernel(expr: Expression): Boolean = expr match {
    case _: Asinh | _: Acosh => true
    case _: Cast | _: InvokeLike => (expr +: expr.children).exists(_.dataType.isInstanceOf[TimeType])
    case _ => false
  }

  /** Whether a filter's whole-stage code computes what its terms have in common only once. */
  def sharesPartsInFilter(terms: Seq[Expression], conf: SQLConf): Boolean =
    conf.subexpressionEliminationEnabled && conf.subexpressionEliminationFilterExecEnabled && {
      val equal = new EquivalentExpressions
      terms.foreach(equal.addExprTree(_))
      !equal.getCommonSubexpressions.forall(CollapseProject.isCheap)
    }

  def seed(sample: SampleExec): Long = sample.resolvedSeed

  def skipsNulls(collect: Collect[_]): Boolean = collect match {
    case list: CollectList => list.ignoreNulls
    case set: CollectSet => set.ignoreNulls
    case _ => false
  }

  def inputs(partition: DataSourceRDDPartition): Seq[InputPartition] = partition.inputPartition.toSeq

  def partition(index: Int, input: InputPartition): DataSourceRDDPartition =
    new DataSourceRDDPartition(index, Some(input))
}
