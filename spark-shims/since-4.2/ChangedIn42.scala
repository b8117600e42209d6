package org.apache.spark.sql.execution.firesteel

import org.apache.spark.sql.catalyst.expressions.aggregate.{Collect, CollectList, CollectSet}
import org.apache.spark.sql.connector.read.InputPartition
import org.apache.spark.sql.execution.SampleExec
import org.apache.spark.sql.execution.datasources.v2.DataSourceRDDPartition

trait ChangedIn42 {
  def seed(sample: SampleExec): Long = sample.resolvedSeed

  def skipsNulls(collect: Collect[_]): Boolean = collect match {
    case list: CollectList => list.ignoreNulls
    case set: CollectSet => set.ignoreNulls
    case _ => false
  }

  def inputs(partition: DataSourceRDDPartition): Seq[InputPartition] =
    partition.inputPartition.toSeq

  def partition(index: Int, input: InputPartition): DataSourceRDDPartition =
    new DataSourceRDDPartition(index, Some(input))
}
