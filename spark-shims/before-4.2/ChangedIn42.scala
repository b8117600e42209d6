package org.apache.spark.sql.execution.firesteel

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.expressions.aggregate.Collect
import org.apache.spark.sql.connector.read.InputPartition
import org.apache.spark.sql.execution.SampleExec
import org.apache.spark.sql.execution.datasources.v2.DataSourceRDDPartition
import org.apache.spark.sql.internal.SQLConf

trait ChangedIn42 {
  def differsFromKernel(expr: Expression): Boolean = false

  def sharesPartsInFilter(terms: Seq[Expression], conf: SQLConf): Boolean = false

  def seed(sample: SampleExec): Long = sample.seed

  def skipsNulls(collect: Collect[_]): Boolean = true

  def inputs(partition: DataSourceRDDPartition): Seq[InputPartition] = partition.inputPartitions

  def partition(index: Int, input: InputPartition): DataSourceRDDPartition =
    new DataSourceRDDPartition(index, Seq(input))
}
