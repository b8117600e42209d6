package io.firesteel.operators

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{ProjectExec, SparkPlan, UnaryExecNode}

import io.firesteel.bridge.Types
import io.firesteel.proto.PhysicalPlanNode
import io.firesteel.proto.ScanColumn.Role
import io.firesteel.runtime.Fragment

/**
 * Adds to the rows of a scan the name of their file, and the start and length of their split.
 *
 * @param columns one for each of `InputFileExec.functions`
 */
final case class InputFileExec(columns: Seq[Attribute], child: SparkPlan) extends UnaryExecNode {
  override def output: Seq[Attribute] = child.output ++ columns

  override def producedAttributes: AttributeSet = AttributeSet(columns)

  override def outputPartitioning: Partitioning = child.outputPartitioning

  override def outputOrdering: Seq[SortOrder] = child.outputOrdering

  override protected def doExecute(): RDD[InternalRow] =
    ProjectExec(child.output ++ InputFileExec.functions.map(Alias(_, "file")()), child).execute()

  override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan = copy(child = newChild)
}

object InputFileExec {
  def functions: Seq[Expression] = Seq(InputFileName(), InputFileBlockStart(), InputFileBlockLength())
}

/** Has the native scan below it output the columns itself. */
object InputFile extends Operator[InputFileExec] {
  private val Roles: Seq[Role] = Seq(Role.FILE_NAME, Role.SPLIT_START, Role.SPLIT_LENGTH)

  override def execute(plan: InputFileExec, context: OperatorContext): Fragment = {
    val input = context.input()
    input.copy(plan = extended(input.plan, plan.columns))
  }

  private def extended(scan: PhysicalPlanNode, columns: Seq[Attribute]): PhysicalPlanNode = {
    require(scan.hasScan, s"${scan.getOperatorCase} is no native scan")
    val copy = scan.toBuilder
    columns.foreach(column => copy.addOutput(Types.toProto(column.dataType)))
    Roles.foreach(copy.getScanBuilder.addColumnsBuilder().setRole(_))
    copy.build()
  }
}
