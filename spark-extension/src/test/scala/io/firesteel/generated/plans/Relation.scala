package io.firesteel.generated.plans

/**
 * A table or a subquery, with what is known of its rows.
 *
 * @param source its text in a `FROM` clause, without the alias
 * @param columns the first is the one that joins and groups prefer as their key
 * @param rows about how many it has at most, which keeps plans small
 * @param longest about how long its arrays are at most
 * @param unique columns that tell all rows apart, if any are known
 */
final case class Relation(
    source: String,
    alias: String,
    columns: Seq[Term],
    rows: Long,
    longest: Long,
    order: Order,
    unique: Seq[Term]) {

  def from: String = s"$source $alias"

  def guards: Seq[String] = columns.flatMap(_.guards).distinct

  /** Sorting by these leaves ties only between rows that are alike. */
  def tieBreakers: Seq[String] = (if (unique.nonEmpty) unique else columns).map(_.sql)
}

/** How far the order of a relation's rows is determined. */
sealed trait Order

object Order {

  /** That of one file. */
  case object Fixed extends Order

  /** That of one file, but for the matches that a join finds for each of its rows. */
  case object Streamed extends Order

  case object Open extends Order
}
