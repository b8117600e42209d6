package io.firesteel.generated.streams

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.{col, expr, session_window, window}

import io.firesteel.generated.plans.Dice
import io.firesteel.testing.Streaming

/** A random query with state, and its events. The kinds of query and the stores take turns by `index`. */
final class RandomStream(dice: Dice, index: Int) {
  import RandomStream._

  private val keyCount: Int = dice.pick(3, 20, 400)
  private val delay: String = s"${dice.pick(0, 5, 25)} seconds"

  /** Each has the JSON lines of one micro-batch. */
  val files: Seq[String] = Seq.tabulate(dice.between(4, 5)) { batch =>
    Seq.fill(dice.pick(1, 60, 200, 200))(event(batch)).mkString("\n")
  }

  val settings: Seq[(String, Any)] = Seq(
    "spark.sql.shuffle.partitions" -> dice.pick(1, 2, 2),
    Streaming.Store -> (if ((index + index / 8) % 2 == 0) Streaming.RocksDb else Streaming.Heap),
    "spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled" -> dice.chance(70))

  private val keys: Seq[String] =
    dice.pick(Seq("id"), Seq("word"), Seq("word", "small"), Seq("id", "price"), Seq("pair"), Seq("id", "word"))

  private val shape: Shape = index % 8 match {
    case 0 | 1 => aggregate
    case 2 => deduplication
    case 3 => sessions
    case 4 | 5 | 6 => join
    case _ => chain
  }

  def description: String = s"${shape.name} by $keys in $mode mode, $delay, $settings"

  def mode: String = shape.mode

  def hasMedian: Boolean = shape.name.contains("median(")

  /** For each part of the state, the options with which Spark's source reads it. */
  def stateOptions: Seq[Map[String, String]] = shape.state

  def query(events: DataFrame): DataFrame = shape.query(
    events
      .selectExpr(
        "*",
        "id % 3 AS small",
        "cast(id / 4 AS decimal(25, 2)) AS price",
        "struct(word, id % 2 AS odd) AS pair")
      .withWatermark("at", delay))

  private def event(batch: Int): String = {
    val id = dice.between(0, keyCount)
    val second = batch * 20 + (if (dice.chance(15)) dice.between(-70, 0) else dice.between(0, 19))
    val word = if (id % 7 == 3) "null" else "\"" + "é" * (id % 11) + id / 2 + "\""
    val amount = if (dice.chance(10)) "null" else dice.between(-99, 99) / 4.0
    s"""{"id": ${if (id == 2) "null" else id}, "word": $word, "amount": $amount, "at": ${1700000000 + second}}"""
  }

  private def totals: Seq[String] = {
    val ofAmounts = Seq("sum(#)", "avg(#)", "min(#)", "max(string(#))", "sum(cast(# AS decimal(20, 2)))", "var_pop(#)")
    val others = Seq("avg(cast(# AS decimal(9, 2)))", "approx_count_distinct(#)", "bit_xor(int(#))", "count(#)")
    "count(*)" +: dice.several(1, 3)(dice.oneOf(ofAmounts ++ others).replace("#", "amount")).distinct
  }

  private def aggregate: Shape = {
    val mode = dice.pick("append", "update", "complete")
    // Each batch is one file, so its rows have one order.
    val functions = totals :+ dice.pick("first(amount)", "last(amount, true)", "collect_list(amount)", "median(amount)")
    val times = window(col("at"), "20 seconds", dice.pick("20 seconds", "10 seconds"))
    val groups = dice.pick(
      times +: keys.map(col),
      Seq(times),
      if (mode == "append") Seq(times) else keys.map(col),
      if (mode == "append") col("at") +: keys.map(col) else Nil)
    Shape(s"$functions of $groups", mode)(_.groupBy(groups: _*).agg(expr(functions.head), functions.tail.map(expr): _*))
  }

  private def deduplication: Shape = dice.pick(
    Shape("deduplication")(_.dropDuplicates(keys)),
    Shape("deduplication with a watermark")(_.dropDuplicates(keys :+ "at")),
    Shape("deduplication within a watermark")(_.dropDuplicatesWithinWatermark(keys)))

  private def sessions: Shape = {
    val (gap, functions) = (s"${dice.pick(2, 9)} seconds", totals)
    Shape(s"$functions in sessions of $gap", dice.pick("append", "complete")) {
      _.groupBy(session_window(col("at"), gap) +: keys.map(col): _*)
        .agg(expr(functions.head), functions.tail.map(expr): _*)
    }
  }

  private def join: Shape = {
    val kind = dice.pick("inner", "inner", "left", "right", "full", "full", "semi")
    val times = dice.pick(
      "at = at2",
      "at2 BETWEEN at - INTERVAL 4 seconds AND at + INTERVAL 15 seconds",
      "at2 BETWEEN at AND at + INTERVAL 40 seconds")
    val more = Seq("amount < amount2 + 20", "amount > -15", "amount2 < 15").filter(_ => dice.chance(35))
    val condition = (keys.map(key => s"$key ${dice.pick("=", "=", "<=>")} ${key}2") ++ more :+ times).mkString(" AND ")
    Shape(s"$kind join on $condition", state = Seq("left", "right").map(side => Map("joinSide" -> side))) { events =>
      val others = events.where("hash(amount) % 3 <> 0").toDF(events.columns.toSeq.map(_ + "2"): _*)
      events.join(others, expr(condition), kind)
    }
  }

  /** Both operators are in one stage. */
  private def chain: Shape =
    Shape("deduplication and an aggregate", state = Seq("0", "1").map(id => Map("operatorId" -> id))) { events =>
      val groups = keys :+ "at"
      events.dropDuplicates(groups).withColumn("twice", col("amount") * 2).groupBy(groups.map(col): _*).sum("twice")
    }
}

object RandomStream {
  val Schema: String = "id BIGINT, word STRING, amount DOUBLE, at TIMESTAMP"

  private final case class Shape(
      name: String,
      mode: String = "append",
      state: Seq[Map[String, String]] = Seq(Map.empty))(val query: DataFrame => DataFrame)
}
