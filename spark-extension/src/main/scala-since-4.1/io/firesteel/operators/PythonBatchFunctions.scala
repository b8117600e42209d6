package io.firesteel.operators

import scala.reflect.ClassTag

import org.apache.spark.rdd.RDD
import org.apache.spark.resource.ResourceProfile
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, PythonUDF}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.firesteel.PythonWorkers
import org.apache.spark.sql.execution.python._
import org.apache.spark.sql.types.StructType
import org.apache.spark.sql.vectorized.ColumnarBatch

import io.firesteel.bridge.Types
import io.firesteel.plan.{Demand, TypeObstacles}
import io.firesteel.python.{ArrowStreams, PythonRecord, Results}
import io.firesteel.reflection.PrivateMembers.PythonGroups
import io.firesteel.runtime.Fragment

/** A Python function that takes and returns whole pandas DataFrames or Arrow batches. */
private sealed abstract class BatchFunction[P <: SparkPlan: ClassTag] extends PythonOperator[P] {

  override def obstacle(plan: P): Option[String] = arrowObstacle(plan.children.flatMap(_.output), plan.conf)

  override def inputs(plan: P, demand: Demand): Seq[(SparkPlan, Demand)] =
    plan.children.map(_ -> demand.inexact.inOrder)

  override def jvmParts(plan: P): Seq[Expression] = Nil

  protected def workers(function: Expression, context: OperatorContext): PythonWorkers = {
    val udf = function.asInstanceOf[PythonUDF]
    new PythonWorkers(Seq(udf), udf.evalType, context.node)
  }

  protected def inStruct(schema: StructType): StructType = new StructType().add("struct", schema)

  /** Turns the worker's batches, whose one column is a struct, into records. */
  protected def unpacking(plan: P): Iterator[ColumnarBatch] => Iterator[Array[Byte]] = {
    val (output, largeOffsets) = (plan.output, plan.conf.arrowUseLargeVarTypes)
    batches => {
      val results = new Results(output, largeOffsets)
      batches.flatMap { batch =>
        results.ofColumns(output.indices.map(batch.column(0).getChild), batch.numRows)
      }.map(_.record)
    }
  }

  /** Groups are cut where the values of their keys change, so collation keys do not apply. */
  protected def groupsObstacle(keys: Seq[Attribute]): Option[String] =
    TypeObstacles.ofRawKeys(keys).orElse(PythonGroups.obstacle)

  /** The groups of one child, with their columns, and where a worker finds keys and data in those. */
  protected def grouped(
      context: OperatorContext,
      index: Int,
      keys: Seq[Attribute],
      asStruct: Boolean): (RDD[PythonRecord], StructType, Array[Int]) = {
    val child = context.node.children(index)
    val (columns, offsets) = PythonGroups.layout(child.output, keys)
    val rows = context.builder.project(context.input(index), child.output, columns ++ keys)
    val sentRecords = sent(context, rows, asArrow(child.conf, asStruct).setKeyColumns(keys.size))
    (sentRecords, if (asStruct) inStruct(fromAttributes(columns)) else fromAttributes(columns), offsets)
  }
}

/** The function is called for empty partitions too, or else a barrier would wait for them. */
private sealed abstract class MapPartitions[P <: MapInBatchExec: ClassTag] extends BatchFunction[P] {
  protected def map(
      plan: P,
      context: OperatorContext,
      function: Expression,
      isBarrier: Boolean,
      profile: Option[ResourceProfile]): Fragment = {
    val sentRecords = sent(context, context.input(), asArrow(plan.conf, asStruct = true))
    val (python, unpack) = (workers(function, context), unpacking(plan))
    val schema = inStruct(plan.child.schema)
    val run = (batches: Iterator[PythonRecord]) => {
      val input = new ArrowStreams(python.arrowSchema(schema)).one(batches.map(_.bytes))
      unpack(python.map(schema, input))
    }
    val records = if (isBarrier) sentRecords.barrier().mapPartitions(run) else sentRecords.mapPartitions(run)
    received(context, profile.fold(records)(records.withResources))
  }
}

private object MapInPandas extends MapPartitions[MapInPandasExec] {
  override def execute(plan: MapInPandasExec, context: OperatorContext): Fragment =
    map(plan, context, plan.func, plan.isBarrier, plan.profile)
}

private object MapInArrow extends MapPartitions[MapInArrowExec] {
  override def execute(plan: MapInArrowExec, context: OperatorContext): Fragment =
    map(plan, context, plan.func, plan.isBarrier, plan.profile)
}

/** `applyInPandas` and `applyInArrow`. */
private object MapGroups extends BatchFunction[FlatMapGroupsInBatchExec] {
  override def obstacle(plan: FlatMapGroupsInBatchExec): Option[String] =
    super.obstacle(plan).orElse(groupsObstacle(plan.groupingAttributes))

  override def execute(plan: FlatMapGroupsInBatchExec, context: OperatorContext): Fragment = {
    val asStruct = plan.isInstanceOf[FlatMapGroupsInArrowExec]
    val (groups, schema, offsets) = grouped(context, 0, plan.groupingAttributes, asStruct)
    val (python, unpack) = (workers(plan.func, context), unpacking(plan))
    val records = groups.mapPartitions { sentRecords =>
      def input = ArrowStreams.ofGroups(new ArrowStreams(python.arrowSchema(schema)), sentRecords)
      if (sentRecords.hasNext) unpack(python.apply(schema, offsets, input)) else Iterator.empty
    }
    received(context, records)
  }
}

private object MapCogroups extends BatchFunction[FlatMapCoGroupsInBatchExec] {
  override def obstacle(plan: FlatMapCoGroupsInBatchExec): Option[String] =
    super
      .obstacle(plan)
      .orElse(Option.when(Types.of(plan.leftGroup) != Types.of(plan.rightGroup))(
        "the two sides have keys of different types"))
      .orElse(groupsObstacle(plan.leftGroup ++ plan.rightGroup))

  override def execute(plan: FlatMapCoGroupsInBatchExec, context: OperatorContext): Fragment = {
    val (lefts, leftSchema, leftOffsets) = grouped(context, 0, plan.leftGroup, asStruct = false)
    val (rights, rightSchema, rightOffsets) = grouped(context, 1, plan.rightGroup, asStruct = false)
    val (python, unpack) = (workers(plan.func, context), unpacking(plan))
    val keyTypes = Types.of(plan.leftGroup)
    val records = lefts.zipPartitions(rights) { (left, right) =>
      def input =
        ArrowStreams.ofCogroups(
          new ArrowStreams(python.arrowSchema(leftSchema)) -> left,
          new ArrowStreams(python.arrowSchema(rightSchema)) -> right,
          keyTypes)
      if (left.isEmpty && right.isEmpty) Iterator.empty
      else unpack(python.applyToPairs(leftSchema, rightSchema, leftOffsets ++ rightOffsets, input))
    }
    received(context, records)
  }
}
