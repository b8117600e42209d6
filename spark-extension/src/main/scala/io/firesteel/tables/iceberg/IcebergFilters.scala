package io.firesteel.tables.iceberg

import org.apache.spark.sql.catalyst.util.quoteIdentifier
import org.apache.spark.sql.sources._

import io.firesteel.reflection.Foreign

/**
 * Turns the conditions that Iceberg has taken from a query back into Spark's filters.
 *
 * @param columns the names of those by which row groups may be skipped
 */
private final class IcebergFilters(columns: Set[String]) {

  /** `PushedFilters` skips nothing by this one, even if it is negated. */
  private val unknown: Filter = AlwaysTrue

  def translate(condition: Foreign): Filter = condition.op.toString match {
    case "AND" => And(translate(condition.left), translate(condition.right))
    case "OR" => Or(translate(condition.left), translate(condition.right))
    case "NOT" => Not(translate(condition.child))
    case operation => column(condition).fold(unknown)(test(operation, _, condition))
  }

  private def column(condition: Foreign): Option[String] =
    Some(condition)
      .filter(_.isA("org.apache.iceberg.expressions.UnboundPredicate"))
      .map(_.term)
      .filter(_.isA("org.apache.iceberg.expressions.NamedReference"))
      .map(_.name.as[String])
      .filter(columns)
      .map(quoteIdentifier)

  private def test(operation: String, column: String, condition: Foreign): Filter = {
    def value: Any = condition.literal.value.as[Any]
    def values: Array[Any] = condition.literals.elements.map(_.value.as[Any]).toArray
    operation match {
      case "IS_NULL" => IsNull(column)
      case "NOT_NULL" => IsNotNull(column)
      case "EQ" => EqualNullSafe(column, value)
      case "NOT_EQ" => Not(EqualNullSafe(column, value))
      case "IN" => In(column, values)
      case "NOT_IN" => Not(In(column, values))
      case "LT" => LessThan(column, value)
      case "LT_EQ" => LessThanOrEqual(column, value)
      case "GT" => GreaterThan(column, value)
      case "GT_EQ" => GreaterThanOrEqual(column, value)
      case "STARTS_WITH" => StringStartsWith(column, value.toString)
      case _ => unknown
    }
  }
}
