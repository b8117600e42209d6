package io.firesteel.generated.plans

import org.apache.spark.SPARK_VERSION

import io.firesteel.Settings

/**
 * A generated query, with its settings and what may be compared.
 *
 * @param isSorted whether the order of its rows is determined
 * @param countOnly whether a limit leaves open which rows it gives
 * @param stopsEarly whether a limit may end the reading of its input
 * @param hazards how many of its expressions may fail
 */
final case class Plan(
    index: Int,
    settings: Seq[(String, Any)],
    sql: String,
    isSorted: Boolean,
    countOnly: Boolean,
    stopsEarly: Boolean,
    hazards: Int) {

  override def toString: String =
    (s"-- plan $index" +: settings.map { case (key, value) => s"SET $key=$value;" } :+ s"$sql;").mkString("\n")
}

object Plan {
  def generate(seed: Long, index: Int): Plan = {
    val dice = new Dice(seed, index.toLong)
    val risk = dice.pick(0, 15, 30, 30, 50)
    val draft = new Draft(dice, risk, collates = dice.chance(8) && SPARK_VERSION >= "4")
    val queries = new Queries(draft)
    val top = queries.relation(dice.weighted(24 -> 1, 44 -> 2, 22 -> 3, 7 -> 4, 3 -> 5))

    val shown = top.columns.filter(column => column == top.columns.last || dice.chance(85)).map {
      case Term(sql, Kind.Caseless, _) => s"lower($sql)"
      case Term(sql, _, guards) if guards.nonEmpty && dice.chance(50) => s"CASE WHEN ${Scope.all(guards)} THEN $sql END"
      case column => column.sql
    }
    val filter = dice.maybe(if (top.guards.isEmpty) 0 else 40)(s" WHERE ${Scope.all(top.guards)}")

    // In an open order, it is also open whether a limit is reached before a row that fails.
    val isCut = dice.chance(if (top.order != Order.Open) 25 else if (risk == 0) 15 else 0)
    val isSorted = !isCut && dice.chance(12)
    val ending =
      if (isCut) s" ${queries.limitClause()}"
      else if (isSorted)
        s" ORDER BY ${queries.sortKeys(top)} ${dice.maybe(60)(queries.limitClause())}"
      else ""
    val sql = s"SELECT ${shown.mkString(", ")} FROM ${top.from}$filter$ending"
    // Under AQE, a stage that turns out empty cancels one that would fail, if it ends first.
    val stagesRace = draft.hazards > 0 && sql.contains(Table.vacant.name)
    Plan(
      index,
      settings(dice, mayAdapt = !stagesRace),
      sql,
      isSorted,
      countOnly = isCut && top.order != Order.Fixed,
      stopsEarly = isCut || draft.stopsEarly,
      draft.hazards)
  }

  /** Sizes at run time are estimates, so no threshold for them is near those of the tables. */
  private def settings(dice: Dice, mayAdapt: Boolean): Seq[(String, Any)] = Seq(
    "spark.sql.ansi.enabled" -> dice.chance(80),
    "spark.sql.adaptive.enabled" -> (dice.chance(50) && mayAdapt),
    "spark.sql.codegen.wholeStage" -> dice.chance(80),
    "spark.sql.subexpressionElimination.enabled" -> dice.chance(80),
    "spark.sql.autoBroadcastJoinThreshold" -> dice.pick("10m", "10m", "10m", "4k", "-1"),
    "spark.sql.adaptive.autoBroadcastJoinThreshold" -> dice.pick("100m", "100m", "-1"),
    "spark.sql.shuffle.partitions" -> dice.weighted(12 -> 1, 7 -> 2, 1 -> 5),
    "spark.sql.files.minPartitionNum" -> dice.pick(1, 2),
    Settings.KeyFilterMinSize -> dice.pick("64m", "64m", "0"),
    Settings.MemoryLimit -> dice.weighted(8 -> "256m", 1 -> "64k", 1 -> "1k"),
    "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch" -> dice.chance(60))
}
