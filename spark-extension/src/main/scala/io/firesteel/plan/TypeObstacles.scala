package io.firesteel.plan

import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression}
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.types.StringType

import io.firesteel.bridge.Types

/** The reasons for which types keep any node on Spark. */
object TypeObstacles {
  def ofColumns(plan: SparkPlan): Option[String] =
    (plan.output ++ plan.children.flatMap(_.output))
      .find(column => !Types.isSupported(column.dataType) && !isNoPartition(column))
      .map(column => s"the column ${column.name} has the type ${column.dataType.simpleString}")

  /** For values that are compared or hashed. */
  def ofKeys(keys: Seq[Expression]): Option[String] =
    keys
      .find(key => !Types.isSupported(key.dataType) || !Types.isComparable(key.dataType))
      .map(key =>
        s"values of type ${key.dataType.simpleString} are compared only by Spark" + remedy(key))

  private def remedy(key: Expression): String =
    if (key.dataType.isInstanceOf[StringType]) {
      ("UTF8_BINARY" +: Collations.Keyed).mkString(", unlike those of ", ", ", "")
    } else ""

  /** Rows of an Iceberg table without partitions have this column while they are changed. */
  private def isNoPartition(column: Attribute): Boolean =
    column.name == "_partition" && Types.isEmptyStruct(column.dataType)
}
