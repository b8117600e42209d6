package io.firesteel.sources

import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.apache.hadoop.fs.{Path => HadoopPath}
import org.apache.parquet.example.data.Group
import org.apache.parquet.example.data.simple.SimpleGroup
import org.apache.parquet.hadoop.example.ExampleParquetWriter
import org.apache.parquet.schema.MessageTypeParser
import org.apache.spark.sql.types._
import org.apache.spark.sql.{DataFrame, Row}

import io.firesteel.Settings
import io.firesteel.testing.{Differential, Outcome}

/** Parquet files as they are found. */
class ParquetSuite extends Differential {
  private def mixed =
    spark
      .range(0, 20000, 1, 1)
      .selectExpr(
        "id",
        "if(id % 3 = 0, null, int(id % 1000)) AS few",
        "if(id < 9000, null, id * 0.37d) AS real",
        "float(id % 5) AS single",
        "id % 7 = 0 AS flag",
        "tinyint(id % 100) AS tiny",
        "if(id % 11 = 0, null, repeat(string(id), id % 6)) AS text",
        "string(id % 4) AS code",
        "cast(id / 7 AS decimal(8, 2)) AS narrow",
        "cast(-id / 7 AS decimal(30, 9)) AS wide",
        "date_add(date'2001-01-01', int(id % 900)) AS day",
        "timestamp_seconds(id * 10000000) AS moment",
        "if(id % 5 = 0, null, array(named_struct('a', id, 'b', map(id % 3, 'x')), null)) AS nested")

  private def written(rows: => DataFrame, settings: (String, Any)*): String = {
    val folder = newFolder()
    withConf(settings :+ (Settings.Enabled -> false): _*)(rows.write.parquet(folder))
    folder
  }

  private def readsNatively(query: => DataFrame): Outcome = {
    val outcome = native(query)
    assert(outcome.metric("splitsReadBySpark") == 0 && outcome.metric("bytesRead") > 0)
    outcome
  }

  private def files(folder: String): Seq[Path] =
    Using.resource(Files.list(Path.of(folder)))(_.iterator.asScala.toSeq.sorted)

  /** Hadoop's checksums go too, as they would give the damage away. */
  private def damage(folder: String)(change: Array[Byte] => Array[Byte]): Unit = {
    files(folder).filter(_.toString.endsWith(".crc")).foreach(Files.delete)
    val file = files(folder).filter(_.toString.endsWith(".parquet")).head
    Files.write(file, change(Files.readAllBytes(file)))
  }

  private val smallPages = Seq("parquet.page.row.count.limit" -> 700, "parquet.block.row.count.limit" -> 9000)

  for (settings <- Seq[Seq[(String, Any)]](
      Seq("parquet.writer.version" -> "v2"),
      Seq("parquet.writer.version" -> "v2", "parquet.enable.dictionary" -> false),
      Seq("parquet.enable.dictionary" -> false),
      Seq("parquet.dictionary.page.size" -> 4000),
      Seq("spark.sql.parquet.writeLegacyFormat" -> true),
      Seq("spark.sql.parquet.outputTimestampType" -> "TIMESTAMP_MILLIS"),
      Seq(
        "spark.sql.parquet.outputTimestampType" -> "TIMESTAMP_MICROS",
        "spark.sql.parquet.datetimeRebaseModeInWrite" -> "LEGACY")) ++ Seq("none", "gzip", "lz4", "lz4_raw", "zstd")
      .map(codec => Seq("spark.sql.parquet.compression.codec" -> codec)))
    test(s"written with ${settings.mkString(" ")}") {
      val folder = written(mixed, smallPages ++ settings: _*)
      readsNatively(spark.read.parquet(folder))
      for (filter <-
          Seq("few < 30 AND code = '1'", "id BETWEEN 8990 AND 9100 OR text = '19999'", "flag"))
        readsNatively(spark.read.parquet(folder).where(filter))
    }

  test("row groups are skipped by their statistics, and belong to one split each") {
    val folder = written(mixed, smallPages: _*)
    assert(readsNatively(spark.read.parquet(folder).where("id > 19000")).metric("rowGroupsSkipped") == 2)
    withConf("spark.sql.files.maxPartitionBytes" -> 100000)(readsNatively(spark.read.parquet(folder)))
  }

  private def rebasing(direction: String, mode: String): Seq[(String, Any)] =
    Seq("datetime", "int96").map(kind => s"spark.sql.parquet.${kind}RebaseModeIn$direction" -> mode)

  for (stored <- Seq("INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"))
    test(s"old dates and $stored in either calendar") {
      def old =
        spark
          .range(0, 3000, 1, 1)
          .selectExpr(
            "date_add(date'0001-01-01', int(id * 250)) AS day",
            "if(id % 9 = 0, null, timestamp_seconds(id * 21600001 - 62135500000)) AS moment",
            "array(date'1200-03-04', null) AS days")
      for (mode <- Seq("LEGACY", "CORRECTED")) {
        val folder =
          written(
            old,
            rebasing("Write", mode) ++ Seq(
              "spark.sql.parquet.outputTimestampType" -> stored,
              "spark.sql.session.timeZone" -> "America/Los_Angeles"): _*)
        readsNatively(spark.read.parquet(folder))
        for (filter <- Seq("day < date'0900-01-01'", "moment > timestamp'1950-01-01'"))
          assert(readsNatively(spark.read.parquet(folder).where(filter)).rows.nonEmpty)
        readsNatively(spark.read.schema("day timestamp_ntz").parquet(folder))
      }
    }

  test("a file that does not name its calendar") {
    val schema = MessageTypeParser.parseMessageType("message m { required int32 n; required int32 day (DATE); }")
    def file(days: Int*): String = {
      val path = newFolder()
      Using.resource(ExampleParquetWriter.builder(new HadoopPath(path)).withType(schema).build()) { writer =>
        days.foreach(day => writer.write(new SimpleGroup(schema).append("n", day).append("day", day)))
      }
      path
    }
    val (modern, mixed) = (file(0, 20000), file(-300000, 20000))
    for (mode <- Seq("LEGACY", "CORRECTED"))
      withConf(rebasing("Read", mode): _*)(readsNatively(spark.read.parquet(mixed)))
    withConf(rebasing("Read", "EXCEPTION"): _*) {
      readsNatively(spark.read.parquet(modern))
      assert(same(spark.read.parquet(mixed).where("n > 0")).error.isDefined)
    }
  }

  test("encodings that Spark's vectorised reader refuses") {
    val schema =
      MessageTypeParser.parseMessageType("message m { required double d; required binary n (DECIMAL(4, 2)); }")
    val file = newFolder()
    val builder = ExampleParquetWriter.builder(new HadoopPath(file)).withType(schema)
    Using.resource(builder.withDictionaryEncoding(false).withByteStreamSplitEncoding(true).build()) {
      _.write(new SimpleGroup(schema).append("d", 1.5).append("n", "7"))
    }
    for (column <- Seq("d", "n")) {
      def query = spark.read.parquet(file).select(column)
      same(query)
      withConf("spark.sql.parquet.enableVectorizedReader" -> false)(readsNatively(query))
    }
  }

  test("unsigned integers and two-level lists") {
    val schema = MessageTypeParser.parseMessageType("""message m {
        |  required int32 a (UINT_8); required int32 b (UINT_16); required int32 c (UINT_32);
        |  required int64 d (UINT_64); repeated int32 bare;
        |  optional group old (LIST) { repeated int32 array; }
        |}""".stripMargin)
    val file = newFolder()
    Using.resource(ExampleParquetWriter.builder(new HadoopPath(file)).withType(schema).build()) { writer =>
      for (n <- Seq(0, -1)) {
        val row: Group = new SimpleGroup(schema)
        row.append("a", n & 0xff).append("b", n & 0xffff).append("c", n).append("d", n.toLong)
        row.append("bare", n).addGroup("old").append("array", n).append("array", 2)
        writer.write(row)
      }
    }
    readsNatively(spark.read.parquet(file))
    readsNatively(spark.read.parquet(file).where("c > 5 AND d > 5"))
  }

  test("a schema that has evolved") {
    val folder = written(mixed.limit(50))
    def as(schema: String) = spark.read.schema(schema).parquet(folder)
    readsNatively(as("TEXT string, absent int, Id long, tiny int, nested array<struct<z: int, a: long>>"))
    assert(same(as("text int")).error.isDefined)
    assert(same(as("narrow decimal(8, 3)")).error.isDefined)
    spark.sql(s"CREATE TABLE evolved (id long) USING parquet LOCATION '$folder'")
    spark.sql("ALTER TABLE evolved ADD COLUMNS (added int DEFAULT 7, tags array<string> DEFAULT array('a'))")
    assert(readsNatively(spark.table("evolved").where("added = 7")).rows.size == 50)
  }

  for (vectorised <- Seq(true, false))
    test(s"widened types, vectorised=$vectorised") {
      val folder = written(mixed, smallPages: _*)
      def as(schema: String) = spark.read.schema(schema).parquet(folder)
      withConf("spark.sql.parquet.enableVectorizedReader" -> vectorised) {
        readsNatively(as("few long, single double, tiny double, narrow decimal(22, 4), wide decimal(38, 10)"))
        readsNatively(as("few long, narrow decimal(12, 2)").where("few < 30 AND narrow > 2000"))
        readsNatively(as("few long").where("few < 5000000000"))
        readsNatively(as("few double, narrow decimal(12, 4)").where("few < 30 AND narrow > 2000"))
        same(as("few decimal(12, 2), id decimal(20, 0), moment timestamp_ntz"))
      }
    }

  for (legacy <- Seq(true, false))
    test(s"a struct without any wanted field, legacy=$legacy") {
      val folder =
        written(spark
          .range(0, 9, 1, 1)
          .selectExpr("if(id % 2 = 0, null, named_struct('m', map(1, 2), 's', if(id = 3, null, struct(id)))) AS outer"))
      withConf("spark.sql.legacy.parquet.returnNullStructIfAllFieldsMissing" -> legacy) {
        for (schema <- Seq("struct<other: int>", "struct<s: struct<other: int>>"))
          assert(native(spark.read.schema(s"outer $schema").parquet(folder)).metric("splitsReadBySpark") == 0)
      }
    }

  test("field ids at every depth") {
    def field(name: String, of: DataType, id: Long): StructField =
      StructField(name, of, metadata = new MetadataBuilder().putLong("parquet.field.id", id).build())
    def schema(first: String, second: String, innerId: Long): StructType = {
      val inner = StructType(Seq(field(first, LongType, innerId), field(second, LongType, 4)))
      StructType(
        Seq(
          field(first, LongType, 1),
          field(second, ArrayType(inner), 2),
          StructField("plain", MapType(StringType, inner))))
    }
    val row = Row(1L, Seq(Row(2L, 3L)), Map("k" -> Row(4L, 5L)))
    val folder = written(spark.createDataFrame(Seq(row).asJava, schema("a", "b", 3)))
    val withoutIds = written(spark.range(3).toDF("x"))
    withConf("spark.sql.parquet.fieldId.read.enabled" -> true) {
      val renamed = spark.read.schema(schema("x", "y", 3))
      assert(readsNatively(renamed.parquet(folder).where("x = 1")).rows == Seq(row))
      val dropped = readsNatively(spark.read.schema(schema("a", "b", 9)).parquet(folder))
      assert(dropped.rows.head.getSeq[Row](1) == Seq(Row(null, 3L)))
      // Delta's extension turns the setting on for all tables.
      readsNatively(spark.read.schema("a long").parquet(folder))

      assert(same(renamed.parquet(withoutIds)).error.isDefined)
      withConf("spark.sql.parquet.fieldId.read.ignoreMissing" -> true) {
        assert(native(renamed.parquet(withoutIds)).metric("splitsReadBySpark") == 0)
      }
    }
  }

  test("every field of _metadata, in split files of which rows are skipped") {
    val folder = written(mixed, smallPages: _*)
    withConf("spark.sql.files.maxPartitionBytes" -> 100000) {
      for (filter <- Seq("true", "id > 9500 AND few < 30", "_metadata.row_index % 1000 = 7")) {
        val outcome = readsNatively(spark.read.parquet(folder).where(filter).select("id", "_metadata"))
        assert(outcome.rows.forall(row => row.getStruct(1).getAs[Long]("row_index") == row.getLong(0)))
      }
    }
  }

  for (v1 <- Seq("parquet", ""))
    test(s"input_file_name and its kin through ${if (v1.isEmpty) "V2" else "V1"}") {
      val folder = newFolder() + " 100%"
      spark.range(0, 60, 1, 2).selectExpr("id", "id % 3 AS part").write.partitionBy("part").parquet(folder)
      withConf("spark.sql.sources.useV1SourceList" -> v1) {
        spark.read.parquet(folder).createOrReplaceTempView("named")
        for (sql <- Seq(
            "SELECT *, input_file_name(), input_file_block_start(), input_file_block_length() FROM named",
            "SELECT input_file_name(), count(*) FROM named WHERE id > 7 GROUP BY 1",
            "SELECT id, input_file_block_length() FROM named WHERE input_file_name() LIKE '%part=1%'",
            "SELECT input_file_name(), n FROM named LATERAL VIEW explode(array(id, part)) AS n",
            "SELECT input_file_name(), n FROM named JOIN VALUES (3L), (44L) AS t(n) ON id = n",
            "SELECT input_file_name(), id FROM (SELECT id FROM named UNION ALL SELECT part FROM named)",
            "SELECT input_file_name(), total FROM (SELECT sum(id) AS total FROM named GROUP BY part)"))
          assert(!readsNatively(spark.sql(sql)).usesJvm)
      }
    }

  test("odd paths and empty files") {
    val folder = newFolder() + " 100% größer"
    spark.sql("SELECT 1 AS n, 'a b/ü%20' AS part").write.partitionBy("part").parquet(folder)
    assert(readsNatively(spark.read.parquet(folder)).rows.size == 1)
    val empty = written(mixed.where("id < 0"))
    assert(native(spark.read.parquet(empty)).rows.isEmpty)
  }

  test("damaged and missing files give Spark's error, or are ignored on request") {
    for (change <- Seq[Array[Byte] => Array[Byte]](_.take(5000), bytes => bytes.patch(4, new Array[Byte](300), 300))) {
      val folder = written(mixed.repartition(2))
      damage(folder)(change)
      def read = spark.read.schema(mixed.schema).parquet(folder)
      assert(same(read).condition.exists(_.startsWith("FAILED_READ_FILE")))
      withConf("spark.sql.files.ignoreCorruptFiles" -> true) {
        assert(readsNatively(read).rows.size == 10000)
      }
    }
    val folder = written(mixed.repartition(2))
    val listed = spark.read.parquet(folder)
    Files.delete(files(folder).last)
    assert(same(listed.select("id")).condition.contains("FAILED_READ_FILE.FILE_NOT_EXIST"))
    withConf("spark.sql.files.ignoreMissingFiles" -> true)(
      assert(readsNatively(listed.select("id")).rows.size == 10000))
  }

  test("of a file that is damaged further on, Spark's rows are kept") {
    val folder = written(mixed, smallPages: _*)
    damage(folder)(bytes => bytes.patch(bytes.length * 3 / 5, Array.fill[Byte](9000)(-1), 9000))
    withConf("spark.sql.files.ignoreCorruptFiles" -> true) {
      val kept = native(spark.read.parquet(folder)).rows.size
      assert(kept >= 9000 && kept < 20000)
      native(spark.read.parquet(folder).where("few = 7"))
    }
  }
}
