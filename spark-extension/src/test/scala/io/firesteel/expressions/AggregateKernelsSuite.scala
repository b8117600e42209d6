package io.firesteel.expressions

import org.apache.spark.sql.catalyst.CatalystTypeConverters
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.{RDDScanExec, SparkPlan}
import org.apache.spark.sql.{DataFrame, Row}

import io.firesteel.plan.NativeSupports
import io.firesteel.rules.NativeRule
import io.firesteel.testing.{Differential, Outcome}
import io.firesteel.{Passes, Settings}

/** Aggregate functions beyond sums and counts. One file makes the order of rows the same on both engines. */
class AggregateKernelsSuite extends Differential {
  private lazy val samples: String = {
    table(
      "samples",
      spark
        .range(0, 60000, 1, 1)
        .selectExpr(
          "id",
          "int(if(id < 3000, id % 40 * (id % 7), 1000)) as g",
          "if(id % 9 = 0 or id % 40 = 1, null, int(hash(id) % 50)) as i",
          "if(id % 7 = 0, null, xxhash64(id) % 20 * 1000000007) as l",
          "if(id % 11 = 0, null, hash(id, 1) / 1e6) as x",
          "hash(id, 2) / 1e7 + id % 10 as y",
          "cast(hash(id, 3) % 1000 / 8 as decimal(24, 3)) as wide",
          "if(id % 5 = 0, null, repeat('é', int(id % 3 * 4)) || hash(id) % 9) as s",
          "date_add(date'2020-01-01', hash(id) % 20) as d",
          "id % 3 = 0 as b",
          "if(id % 4 = 0, null, array(hash(id) % 3, nullif(hash(id, 4) % 2, 0))) as a",
          "map(id, string(id)) as m"))
    "samples"
  }

  private val statistics =
    Seq("skewness(x)", "kurtosis(x)", "stddev(i)") ++
      Seq("covar_pop", "covar_samp", "regr_count", "regr_avgx", "regr_sxx", "regr_sxy", "regr_syy").map(_ + "(x, y)") ++
      Seq("corr", "regr_slope", "regr_intercept", "regr_r2").map(_ + "(y, x)")

  private val reductions = Seq(
    "bit_and(i | 21)",
    "bit_or(l)",
    "bit_xor(tinyint(i))",
    "bool_and(b)",
    "bool_or(b)",
    "count_if(b)",
    "try_sum(l)",
    "try_sum(if(g % 2 = 0, 4000000000000000000, i))")

  private val picks = Seq(
    "min_by(id, i)",
    "max_by(s, d)",
    "max_by(m, a)",
    "min_by(a, wide)",
    "max_by(b, s)",
    "min_by(wide, x)",
    "min(a)",
    "max(struct(s, x))",
    "first(m)",
    "last(a)",
    "first(a, true)",
    "any_value(struct(i, s))")

  private val collections =
    Seq("i", "s", "b", "wide", "a", "m").map(column => s"collect_list($column)") ++
      Seq("i", "l", "s", "d", "b").flatMap(column => Seq(s"collect_set($column)", s"mode($column)")) ++
      Seq("mode(s, true)", "listagg(s, '|')")

  private val estimates = Seq(
    "median(x)",
    "percentile(i, array(0, 0.333, 1))",
    "percentile(wide, 0.9, 3)",
    "percentile(float(y), 0.1)",
    "percentile(make_dt_interval(i), array(0.7))",
    "percentile_approx(x, array(0.9, 0, 0.5, 1))",
    "approx_percentile(d, 0.25, 20)",
    "approx_percentile(wide, array(0.5), 100)",
    "approx_percentile(l, 0.5)",
    "approx_count_distinct(x)",
    "approx_count_distinct(s)",
    "approx_count_distinct(id % 1500)",
    "approx_count_distinct(a, 0.2)")

  private val ordered = Seq(
    "percentile_cont(0.3) within group (order by x desc)",
    "percentile_disc(0.3) within group (order by i)",
    "percentile_disc(0.3) within group (order by i desc)",
    "mode() within group (order by i)",
    "mode() within group (order by d desc)",
    "listagg(s) within group (order by s desc)")

  private val all = statistics ++ reductions ++ picks ++ collections ++ estimates ++ ordered

  private def grouped(functions: Seq[String], rows: String): DataFrame =
    spark.sql(s"SELECT g, ${functions.mkString(", ")} FROM $samples WHERE $rows GROUP BY g")

  /** Spark's fallback to sorting merges its states at other moments. */
  private def inMemory(body: => Unit): Unit = {
    spark.table(samples)
    withConf("spark.sql.objectHashAggregate.sortBased.fallbackThreshold" -> 8192, "spark.sql.ansi.enabled" -> false)(
      body)
  }

  test("small groups give Spark's values, in Spark's order") {
    inMemory(Seq(statistics ++ reductions, picks ++ collections, estimates ++ ordered).foreach(functions =>
      inRust(grouped(functions, "id < 3000"))))
  }

  test("estimates of a large group are Spark's") {
    inMemory(inRust(grouped(estimates :+ "hash(collect_set(id))" :+ "mode(id)", "id >= 3000")))
  }

  test("no rows give Spark's values") {
    inMemory(inRust(spark.sql(s"SELECT ${all.mkString(", ")} FROM $samples WHERE id % 2 = 5")))
  }

  test("partial states merge as Spark's do") {
    // One reducer reads the blocks of a local shuffle in the order of their tasks.
    val parts = (0 to 2).map(part => s"SELECT * FROM $samples WHERE id % 3 = $part AND id < 9000")
    val functions =
      statistics.take(2) ++ Seq("corr(x, y)", "regr_slope(y, x)") ++ reductions ++ estimates ++
        Seq("sort_array(collect_set(s))", "sort_array(collect_list(a))", "mode(i, true)", "max_by(m, y)")
    inMemory(inRust(spark.sql(s"SELECT ${functions.mkString(", ")} FROM (${parts.mkString(" UNION ALL ")})")))
  }

  test("a pivot has a column for each listed value, null included") {
    inMemory(inRust(spark.sql(s"""SELECT * FROM (SELECT g, s, i, wide, b FROM $samples WHERE id < 3000)
         |PIVOT (sum(wide) AS total, max(i) AS most, max(b) AS some FOR s IN ('0', NULL, 'éééé4', 'absent'))
         |""".stripMargin)))
  }

  test("window frames give Spark's values") {
    val functions = Seq(
      "collect_list(s)",
      "collect_set(i)",
      "max_by(a, x)",
      "min(a)",
      "percentile(x, 0.5)",
      "percentile_approx(i, 0.5)",
      "approx_count_distinct(s)",
      "covar_pop(x, y)",
      "bit_xor(i)")
    val windows = Seq("", "ORDER BY id", "ORDER BY id ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING")
    val columns = for (window <- windows; function <- functions) yield s"$function OVER (PARTITION BY g $window)"
    // Over a window frame that moves, a sketch is left to Spark.
    val (onSpark, inKernels) = columns.partition(_.matches("percentile_approx.*ORDER BY.*"))
    def query(list: Seq[String]) = spark.sql(s"SELECT id, ${list.mkString(", ")} FROM $samples WHERE id < 600")
    inMemory {
      inRust(query(inKernels))
      assert(same(query(onSpark)).onSpark.contains("Window"))
    }
  }

  test("either half can run on Spark") {
    inMemory {
      withConf("spark.sql.adaptive.enabled" -> false, Settings.Enabled -> false) {
        val plan = grouped(all, "id < 3000").queryExecution.executedPlan
        val halves = plan.collect { case half: BaseAggregateExec => half }
        def rows(plan: SparkPlan) = {
          val convert = CatalystTypeConverters.createToScalaConverter(plan.schema)
          Outcome(plan.executeCollect().toSeq.map(convert(_).asInstanceOf[Row]), "", None, Some(plan))
        }
        val expected = rows(plan)
        assert(halves.size == 2)
        for (half <- halves) {
          val mixed = plan.transformUp { case node if node.fastEquals(half) => nativeOver(node) }
          rows(mixed).difference(expected, ordered = false).foreach(fail(_))
        }
      }
    }
  }

  /** Converts one node, and leaves what is below it on Spark. */
  private def nativeOver(node: SparkPlan): SparkPlan = {
    val below = node.children.head
    val rows = RDDScanExec(below.output, below.execute().map(_.copy()), "input")
    val native =
      withConf(Settings.Enabled -> true)(NativeRule(node.withNewChildren(Seq(rows)), Passes.conversion(spark)))
    assert(native.isInstanceOf[NativeSupports])
    native
  }
}
