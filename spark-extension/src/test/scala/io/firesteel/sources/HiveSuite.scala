package io.firesteel.sources

import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{Files, Path}

import org.apache.spark.sql.SparkSession

import io.firesteel.Settings
import io.firesteel.generated.columns.RandomColumn
import io.firesteel.generated.plans.Dice
import io.firesteel.rules.Reasons
import io.firesteel.testing.{Metastore, Outcome, Work, Writing, Written}

/** The tables that Spark reads and writes with Hive's own classes, in a real metastore. */
class HiveSuite extends Writing {
  override protected lazy val spark: SparkSession = Metastore.session.newSession()

  private val Columns: String =
    "id bigint, text string, paid decimal(9, 2), real double, flag boolean, day date, moment timestamp, " +
      "bytes binary, short varchar(9), fixed char(7), list array<int>, entries map<string, array<string>>, " +
      "record struct<a: int, b: string>"

  private lazy val source: String = {
    table(
      "source",
      spark
        .range(0, 9000, 1, 2)
        .selectExpr(
          "id",
          "if(id % 7 = 0, null, concat(' é', id))",
          "cast(id / 7 AS decimal(9, 2))",
          "id / 3",
          "id % 2 = 0",
          "date_add(date'2001-01-01', int(id % 900))",
          "timestamp_millis(id * 86399001)",
          "binary(string(id))",
          "string(id)",
          "string(-id)",
          "if(id % 5 = 0, null, slice(array(1, null, int(id)), 1, int(id % 4)))",
          "map(string(id), array('x', null))",
          "named_struct('a', int(id), 'b', 'y')")
        .toDF(Seq.tabulate(13)("c" + _): _*))
    "source"
  }

  private def create(definition: String, folder: String): Unit = {
    spark.sql("DROP TABLE IF EXISTS t")
    spark.sql(s"CREATE EXTERNAL TABLE t $definition LOCATION '$folder'")
  }

  private def insert(definition: String, query: String)(folder: String): Unit = {
    create(definition, folder)
    withConf("hive.exec.dynamic.partition.mode" -> "nonstrict")(spark.sql(s"INSERT INTO t $query"))
  }

  private def fill(definition: String, query: String): Unit =
    withConf(Settings.Enabled -> false)(insert(definition, query)(newFolder()))

  private def holding(definition: String, text: String): Unit = {
    val folder = Files.createDirectory(Path.of(newFolder()))
    Files.write(folder.resolve("data"), text.getBytes(UTF_8))
    create(definition, folder.toString)
  }

  private def readsNatively(sql: String): Outcome = {
    val outcome = inRust(spark.sql(sql))
    assert(outcome.rows.size > 0)
    assert(outcome.metric("splitsReadBySpark") == 0, outcome.plan)
    outcome
  }

  private def writesNatively(definition: String, query: String): Written = {
    val written = sameText(insert(definition, query))
    assert(written.isNative && written.dataFiles.nonEmpty, written.outcome)
    written
  }

  for (format <- Seq("", "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '^' NULL DEFINED AS 'NA'"))
    test(s"every type is written and read as text $format") {
      val written = writesNatively(s"($Columns) $format STORED AS TEXTFILE", s"TABLE $source")
      assert(written.outcome.twinRows == 0)
      readsNatively("TABLE t")
      readsNatively("SELECT record.b, day, input_file_name() FROM t WHERE paid > 100")
      readsNatively("SELECT count(*) FROM t")
    }

  test("partitions are written, pruned and read") {
    writesNatively(
      "(id bigint) PARTITIONED BY (kind string, n int) STORED AS TEXTFILE",
      s"SELECT c0, if(c0 % 3 = 0, null, concat('a/b ', c4)), int(c0 % 2) FROM $source")
    readsNatively("TABLE t")
    readsNatively("SELECT kind, sum(id) FROM t WHERE n = 1 GROUP BY kind")
    readsNatively(s"SELECT sum(id) FROM t WHERE n = (SELECT min(c0) FROM $source)")
    readsNatively(s"SELECT count(*) FROM t JOIN $source ON n = c0 WHERE c2 = 0")
    assert(same(spark.sql("SELECT * FROM t WHERE n = 9")).rows.isEmpty)
  }

  test("compressed text") {
    withConf(
      "hive.exec.compress.output" -> true,
      "mapreduce.output.fileoutputformat.compress.codec" -> "org.apache.hadoop.io.compress.GzipCodec") {
      val written = writesNatively("(id bigint, text string) STORED AS TEXTFILE", s"SELECT c0, c1 FROM $source")
      assert(written.dataFiles.forall(_.getName.endsWith(".gz")))
    }
    readsNatively("TABLE t")
  }

  test("a partition with a format or a separator of its own is left to Hive") {
    fill("(id bigint, text string) PARTITIONED BY (n int) STORED AS TEXTFILE", s"SELECT c0, c1, 0 FROM $source")
    withConf(Settings.Enabled -> false) {
      for (n <- 1 to 2) spark.sql(s"INSERT INTO t PARTITION (n = $n) SELECT c0, concat(c1, '|', c0) FROM $source")
      spark.sql("ALTER TABLE t PARTITION (n = 0) SET SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'")
      spark.sql("ALTER TABLE t PARTITION (n = 2) SET SERDEPROPERTIES ('field.delim' = '|')")
    }
    same(spark.table("t"))
    assert(native(spark.table("t").where("n > 0")).metric("splitsReadBySpark") == 2)
    readsNatively("SELECT * FROM t WHERE n = 1")
  }

  test("a header, a byte order mark, Windows line ends, and too few or too many fields") {
    holding(
      "(id int, text string) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','",
      "\uFEFFid,text\r\n1,a\r\n\r\n2\r\n3,\\N,more\r\n4.9,\"b\"")
    spark.sql("ALTER TABLE t SET TBLPROPERTIES ('skip.header.line.count' = '1')")
    assert(native(spark.table("t"), ordered = true).metric("splitsReadBySpark") == 0)
  }

  test("an ORC table is read natively, whether or not Spark converts it") {
    val columns = Columns.replace("map<string, array<string>>", "array<string>").replace(" char(7)", " string")
    val query = s"SELECT c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, map_keys(c11), c12 FROM $source"
    withConf("spark.sql.hive.convertMetastoreOrc" -> false)(fill(s"($columns) STORED AS ORC", query))
    for (converts <- Seq(true, false)) withConf("spark.sql.hive.convertMetastoreOrc" -> converts) {
      readsNatively("TABLE t")
      readsNatively("SELECT sum(paid) FROM t WHERE day > '2002-01-01'")
    }
  }

  test("an insert into an ORC table is native") {
    val (_, written) = sameWrite(insert(s"($Columns) STORED AS ORC", s"TABLE $source"))
    assert(written.isNative, written.outcome)
    readsNatively("TABLE t")
  }

  for (format <- Seq("Orc", "Parquet"); round <- 0 until 4)
    test(s"random columns in a table of $format files that Spark does not convert, round $round") {
      val dice = new Dice(1, round.toLong)
      val columns = Iterator.continually(new RandomColumn(dice).sql()).filterNot(_.matches(".*(_interval|map_from).*"))
      val rows = spark.range(0, if (round == 0) 0 else 4321, 1, 1).selectExpr(columns.take(9).toSeq: _*)
      table("random", rows.toDF(Seq.tabulate(9)("c" + _): _*))
      val sizes = "'parquet.block.size' = '20000', 'orc.stripe.size' = '20000'"
      val definition = s"(${spark.table("random").schema.toDDL}) STORED AS $format TBLPROPERTIES ($sizes)"
      withConf(s"spark.sql.hive.convertMetastore$format" -> false, "mapreduce.job.maps" -> 5) {
        val written = Seq(false, true).map { enabled =>
          val work = Work.during(spark.sparkContext)(
            run({ insert(definition, "TABLE random")(newFolder()); spark.emptyDataFrame }, enabled))
          assert(work.writesNatively == enabled && work.result.error.isEmpty, work.result.error.map(Work.trace))
          native(spark.table("t"))
        }
        written.last.difference(written.head, ordered = false).foreach(fail(_))
      }
    }

  test("a Parquet table that Spark does not convert is read natively, with invalid UTF-8 as Hive has it") {
    val query = s"SELECT c0, concat(c1, string(x'eda080ff')), c2, c5, c6, c10, array(c12) FROM $source"
    val folder = newFolder()
    withConf(Settings.Enabled -> false) {
      val rows = spark.sql(query).toDF("ID", "text", "paid", "day", "moment", "list", "records")
      withConf("spark.sql.parquet.writeLegacyFormat" -> true)(
        rows.write.option("parquet.block.size", 9000L).parquet(folder))
    }
    val columns = "records array<struct<b: string, c: int>>, id bigint, absent int, text string, paid decimal(9, 2)"
    create(s"($columns, day date, moment timestamp, list array<int>) STORED AS PARQUET", folder)
    withConf("spark.sql.hive.convertMetastoreParquet" -> false, "mapreduce.job.maps" -> 9) {
      assert(readsNatively("SELECT * FROM t").rows.size == 9000)
      readsNatively("SELECT hex(text), list FROM t WHERE paid > 100")
    }
  }

  test("another SerDe is left to Hive, and is named") {
    holding("(id string) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'", "\"1\"")
    assert(same(spark.table("t")).nodes.flatMap(_.getTagValue(Reasons.Tag)).exists(_.contains("OpenCSVSerde")))
  }
}
