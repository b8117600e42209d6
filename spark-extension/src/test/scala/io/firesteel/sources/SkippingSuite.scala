package io.firesteel.sources

import scala.jdk.CollectionConverters._
import scala.util.Random

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types.{DoubleType, MetadataBuilder, StructField, StructType}
import org.apache.spark.sql.vectorized.ColumnarBatch

import io.firesteel.Settings
import io.firesteel.plan.NativeSupports
import io.firesteel.testing.Differential

/** The native scan reads just the rows that Spark's reader does, before any filter is applied. */
class SkippingSuite extends Differential {
  import SkippingSuite._

  private def written(rows: => DataFrame, settings: (String, Any)*): String = {
    val folder = newFolder()
    val small = Seq(
      "parquet.block.row.count.limit" -> GroupRows,
      "parquet.page.row.count.limit" -> 100,
      Settings.Enabled -> false)
    withConf(small ++ settings: _*)(rows.write.parquet(folder))
    folder
  }

  private def numbered(columns: String*): DataFrame = spark.range(0, Rows.toLong, 1, 1).selectExpr("id" +: columns: _*)

  /** The ids that the query's scan gives when it runs alone, unless Spark plans no scan. */
  private def scanned(query: => DataFrame, enabled: Boolean): Option[Seq[Long]] =
    withConf(Settings.Enabled -> enabled, "spark.sql.adaptive.enabled" -> false) {
      val scan = query.queryExecution.executedPlan.collectLeaves().head
      val rows = Some(scan).collect {
        case v1: FileSourceScanExec if !enabled => v1.inputRDD
        case v2: BatchScanExec if !enabled => v2.inputRDD
        case _: NativeSupports => scan.execute()
      }
      val ids = rows.map(_.mapPartitions(idsOf).collect().toSeq)
      assert(scan.metrics.get("splitsReadBySpark").forall(_.value == 0))
      ids
    }

  /** Returns how many rows both read. */
  private def readsAlike(table: DataFrame, filter: String): Int = {
    def query = table.where(filter).select("id")
    val (expected, actual) = (scanned(query, enabled = false), scanned(query, enabled = true))
    val isAlike = expected == actual
    assert(isAlike, s"$filter: Spark reads ${expected.map(_.size)}, not ${actual.map(_.size)}")
    expected.fold(Rows)(_.size)
  }

  for ((settings, number) <- Layouts.zipWithIndex; round <- 0 until Rounds)
    test(s"random filters, round $round, on a file written with ${settings.mkString(" ")}") {
      val random = new Random(round * 100L + number)
      val table = spark.read.parquet(written(numbered(columns(random): _*), settings: _*))
      val counts = Seq.fill(FiltersPerFile) {
        val switches = Seq.fill(random.nextInt(2))(pick(random, Switches))
        withClue(switches)(withConf(switches: _*)(readsAlike(table, filter(random, 2))))
      }
      assert(counts.count(_ < Rows) > FiltersPerFile / 5)
    }

  test("nothing is skipped by a filter that Spark's reader would not apply to the file") {
    val instants =
      withConf("spark.sql.parquet.outputTimestampType" -> "TIMESTAMP_MILLIS")(
        written(numbered("timestamp_millis(id) AS at")))
    val asLocal = spark.read.schema("id BIGINT, at TIMESTAMP_NTZ").parquet(instants)
    same(asLocal.where("at < timestamp_ntz'1970-01-01 00:00:00.0005'").select("id"))

    val metadata = new MetadataBuilder().putLong("parquet.field.id", 1).build()
    val stored = numbered("if(id = 7, double('NaN'), 1D) AS v").select(col("v").as("old", metadata))
    withConf("spark.sql.parquet.fieldId.read.enabled" -> true) {
      val wanted = StructType(Seq(StructField("renamed", DoubleType, metadata = metadata)))
      val folder = written(stored)
      assert(native(spark.read.schema(wanted).parquet(folder).where("renamed > 5")).rows.size == 1)
    }
  }

  test("each aid skips, unless it is turned off") {
    val rows = numbered("concat('k', id % 3 * 2, 'z') AS few", "xxhash64(id) AS many")
    val folder = written(rows, "parquet.bloom.filter.enabled#many" -> true)
    def without(aids: String*) =
      spark.read.options(aids.map(aid => s"parquet.filter.$aid.enabled" -> "false").toMap).parquet(folder)
    for (sources <- Seq("parquet", "")) withConf("spark.sql.sources.useV1SourceList" -> sources) {
      assert(readsAlike(without(), "id = 1234") == 100)
      assert(readsAlike(without("columnindex"), "id = 1234") == GroupRows)
      assert(readsAlike(without("columnindex", "stats"), "id = 1234") == Rows)
      assert(readsAlike(without(), "few LIKE '%3z'") == 0)
      assert(readsAlike(without("dictionary"), "few LIKE '%3z'") == Rows)
      assert(readsAlike(without(), "many = xxhash64(1234L)") <= GroupRows)
      assert(readsAlike(without("bloom"), "many = xxhash64(1234L)") > GroupRows)
    }
  }

  test("a filter fails on the rows that Spark reads, and on no others") {
    val rows = numbered("double(id) AS weight", "if(id = 1550, 'abc', '1') AS raw")
    val table = spark.read.parquet(written(rows))
    withConf("spark.sql.ansi.enabled" -> true) {
      for (filter <- Seq("weight < 900", "weight < 1500", "weight < (SELECT 1500d)"))
        native(table.where(s"CAST(raw AS INT) > 0 AND $filter"))
      assert(same(table.where("CAST(raw AS INT) > 0 AND weight < 1501")).error.isDefined)
    }
  }

  test("all kinds of column keep in step across skipped pages") {
    val rows =
      numbered(
        "if(id % 7 = 0, null, repeat(string(id), id % 40)) AS text",
        "id % 3 = 0 AS flag",
        "if(id % 5 = 0, null, array_repeat(map(id, string(id % 9)), int(id % 4))) AS maps",
        "named_struct('key', id div 10, 'list', array(id, null)) AS pair")
    for (version <- Seq("v1", "v2")) {
      val folder = written(rows, "parquet.writer.version" -> version, "parquet.page.size" -> 1000)
      val all = native(spark.read.parquet(folder)).metric("bytesRead")
      val some = native(spark.read.parquet(folder).where("id IN (0, 450, 999, 3999) OR pair.key BETWEEN 190 AND 215"))
      assert(some.rows.size == 264 && some.metric("splitsReadBySpark") == 0)
      assert(some.metric("bytesRead") < all / 2)
    }
  }

  test("columns that the file lacks, or declares otherwise") {
    val folder = written(numbered("binary(lpad(id, 5, '0')) AS bytes", "lpad(id, 5, '0') AS text"))
    val table = spark.read.schema("id long, bytes string, text binary, absent int").parquet(folder)
    for (filter <- Seq("bytes < '00100'", "text < X'30'", "absent = 1", "absent = 1 OR id < 5"))
      assert(readsAlike(table, filter) == Rows)
    assert(readsAlike(table, "(absent = 1 AND id < 5) OR ID > 3990") == 200)
  }

  test("booleans are skipped by equality alone") {
    val table = spark.read.parquet(written(numbered("id >= 2000 AS flag")))
    assert(readsAlike(table, "flag <=> true") == 2000)
    assert(readsAlike(table, "flag >= true") == Rows)
  }

  test("timestamps without a zone are skipped too, where no filter can fail") {
    val at = "timestamp_ntz'2020-01-01 00:00:00' + make_dt_interval(int(id)) AS at"
    val table = spark.read.parquet(written(numbered(at)))
    val early = "at < timestamp_ntz'2020-02-01 00:00:00'"
    assert(native(table.where(early)).metric("rowGroupsSkipped") == 3)
    withConf("spark.sql.ansi.enabled" -> true)(
      assert(same(table.where(s"1 / (id - 3000) < 5 AND $early")).error.isDefined))
  }
}

private object SkippingSuite {
  val Rows: Int = 4000
  val GroupRows: Int = 1000
  val FiltersPerFile: Int = 25
  val Rounds: Int = Integer.getInteger("firesteel.skipping.rounds", 1)

  val idsOf: Iterator[Any] => Iterator[Long] = _.flatMap {
    case batch: ColumnarBatch => batch.rowIterator().asScala.map(_.getLong(0))
    case row => Iterator.single(row.asInstanceOf[InternalRow].getLong(0))
  }

  val Layouts: Seq[Seq[(String, Any)]] = Seq(
    Seq("spark.sql.parquet.outputTimestampType" -> "TIMESTAMP_MICROS"),
    Seq(
      "parquet.enable.dictionary" -> false,
      "parquet.bloom.filter.enabled" -> true,
      "parquet.bloom.filter.max.bytes" -> 1024),
    Seq(
      "parquet.writer.version" -> "v2",
      "parquet.dictionary.page.size" -> 300,
      "spark.sql.parquet.outputTimestampType" -> "TIMESTAMP_MILLIS"),
    Seq(
      "spark.sql.parquet.writeLegacyFormat" -> true,
      "parquet.columnindex.truncate.length" -> 3,
      "parquet.statistics.truncate.length" -> 3))

  val Switches: Seq[(String, Any)] =
    Seq("stats", "dictionary", "bloom", "columnindex").map(aid => s"parquet.filter.$aid.enabled" -> false) ++
      Seq("", ".date", ".timestamp", ".decimal", ".stringPredicate").map(kind =>
        s"spark.sql.parquet.filterPushdown$kind" -> false) ++
      Seq(0, 2).map("spark.sql.parquet.pushdown.inFilterThreshold" -> _) ++
      Seq("spark.sql.parquet.enableVectorizedReader" -> false, "spark.sql.datetime.java8API.enabled" -> true)

  /** How each column's value is made from a number `#` below 400. */
  private val Values: Seq[(String, String)] = Seq(
    "flag" -> "# >= 200",
    "tiny" -> "tinyint(# div 2 - 100)",
    "whole" -> "int(# - 200)",
    "big" -> "(# - 200) * 10000000000",
    "single" -> "float(CASE # WHEN 0 THEN -0.0d WHEN 398 THEN double('NaN') ELSE # - 200 END)",
    "real" -> "CASE # div 100 WHEN 1 THEN -0.0d WHEN 2 THEN 0.0d ELSE (# - 200) / 8d END",
    "narrow" -> "cast((# - 200) / 4 AS decimal(6, 2))",
    "middle" -> "cast((# - 200) * 1000 AS decimal(15, 3))",
    "wide" -> "cast((# - 200) * 1e15 AS decimal(28, 4))",
    "text" -> "concat(if(# < 300, 'k', 'é'), lpad(#, 3, '0'))",
    "bytes" -> "unhex(lpad(hex(# * 160), 4, '0'))",
    "day" -> "date_add(date'1969-06-01', int(#))",
    "moment" -> "timestamp_micros((# - 200) * 1500)",
    "local" -> "timestamp_ntz'2020-01-01 00:00:00' + make_dt_interval(int(#))",
    "months" -> "make_ym_interval(0, int(#))",
    "span" -> "make_dt_interval(0, int(#))",
    "`a.b`.inner" -> "# * 3L")

  /** All even, so that only dictionaries and Bloom filters can rule out the odd numbers between. */
  private val Numbers: Seq[String] =
    Seq(
      "id div 20 * 2",
      "398 - id div 20 * 2",
      "id div 1000 * 100",
      "id div 1000 * 60 + id % 3 * 100",
      "pmod(hash(id), 200) * 2",
      "pmod(hash(id div 150), 200) * 2")

  private val Nulls: Seq[String] = Seq("false", "false", "id div 250 % 5 = 1", "id % 301 = 0", "id div 1000 = 2")

  def pick[T](random: Random, options: Seq[T]): T = options(random.nextInt(options.size))

  def columns(random: Random): Seq[String] = Values.map { case (name, template) =>
    val value = template.replace("#", s"(${pick(random, Numbers)})")
    val nullable = s"if(${pick(random, Nulls)}, null, $value)"
    if (name.contains('.')) s"if(id % 900 = 0, null, named_struct('inner', $nullable)) AS `a.b`"
    else s"$nullable AS $name"
  }

  def filter(random: Random, depth: Int): String = {
    def term = filter(random, depth - 1)
    if (depth == 0) comparison(random)
    else
      pick(random, Seq("", "", "AND", "OR", "NOT")) match {
        case "" => comparison(random)
        case "NOT" => s"NOT ($term)"
        case connective => s"($term $connective $term)"
      }
  }

  private def comparison(random: Random): String = {
    val (name, template) = pick(random, Values)
    val near = pick(random, Seq(random.nextInt(380), random.nextInt(4) * 100, 398))
    def value(offset: Int) = s"(${template.replace("#", math.min(near + offset, 399).toString)})"
    def list(size: Int) = Seq.fill(size)(value(random.nextInt(60) * 2)).mkString(", ")
    val digits = f"$near%03d"
    val patterns = Seq(s"k${digits.take(1)}%", s"k$digits%", "é%", s"%${digits.drop(1)}", s"%$digits%")
    random.nextInt(12) match {
      case 0 => s"$name IS ${pick(random, Seq("", "NOT"))} NULL"
      case 1 => s"$name IN (${list(3)})"
      case 2 if name != "flag" => s"$name IN (${list(15)}${pick(random, Seq("", ", null"))})"
      case 3 | 4 => s"text ${pick(random, Seq("", "NOT"))} LIKE '${pick(random, patterns)}'"
      case _ => s"$name ${pick(random, Seq("=", "=", "<=>", "<>", "<", "<=", ">", ">="))} ${value(0)}"
    }
  }
}
