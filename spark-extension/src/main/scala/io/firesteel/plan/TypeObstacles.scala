package io.firesteel.plan

import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, SortOrder}
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.types.{StringType, StructField, StructType}

import io.firesteel.bridge.Types

/** The reasons for which types keep any node on Spark. */
object TypeObstacles {
  def ofColumns(plan: SparkPlan): Option[String] = {
    val columns = plan.output ++ plan.children.flatMap(_.output)
    ofFields(columns.filterNot(isNoPartition).map(column => StructField(column.name, column.dataType)))
  }

  def ofFields(columns: Seq[StructField]): Option[String] = columns.collectFirst {
    case column if !Types.isSupported(column.dataType) =>
      s"the column ${column.name} has the type ${column.dataType.simpleString}"
  }

  /** For values or sort orders that are compared or hashed, collated strings by their keys as in `Translator`. */
  def ofKeys(keys: Seq[Expression]): Option[String] = ofRawKeys(keys.map {
    case order: SortOrder => Collations.key(order.child)
    case value => Collations.key(value)
  })

  /** For values that are compared as they are, so that no collated string is allowed. */
  def ofRawKeys(keys: Seq[Expression]): Option[String] =
    keys
      .find(key => !Types.isSupported(key.dataType) || !Types.isComparable(key.dataType))
      .map(key => s"values of type ${key.dataType.simpleString} are compared only by Spark" + remedy(key))

  private def remedy(key: Expression): String =
    if (key.dataType.isInstanceOf[StringType]) {
      ("UTF8_BINARY" +: Collations.Keyed).mkString(", unlike those of ", ", ", "")
    } else ""

  /**
   * The one unsupported column that native operators accept. While the rows of an Iceberg table without partitions are
   * changed, they have this struct without fields. Operators can pass it on, but it still fails `Types.isSupported`, so
   * no kernel, file reader or columnar input takes it.
   */
  private def isNoPartition(column: Attribute): Boolean =
    column.name == "_partition" && column.dataType == StructType(Nil)
}
