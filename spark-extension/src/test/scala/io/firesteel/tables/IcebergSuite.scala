package io.firesteel.tables

import java.nio.file.{Files, Path}

import scala.util.Using

import org.apache.parquet.hadoop.ParquetFileReader
import org.apache.parquet.hadoop.util.HadoopInputFile
import org.apache.spark.sql.Row
import org.scalatest.DoNotDiscover

import io.firesteel.generated.columns.RandomColumn
import io.firesteel.generated.plans.Dice
import io.firesteel.reflection.Foreign
import io.firesteel.testing.Lakehouse.isAtLeast
import io.firesteel.testing.{Lakehouse, Orc, Streaming}

@DoNotDiscover
class IcebergSuite extends Lakehouse with Streaming {
  private val newestFormat: Int = if (isAtLeast(1, 8)) 3 else 2

  private def properties(version: Int, mode: String, more: String*): String =
    (Seq("delete", "update", "merge").map(of => s"'write.$of.mode' = '$mode'") ++ more)
      .mkString(s"TBLPROPERTIES ('format-version' = '$version', ", ", ", ")")

  private def created(clauses: String, size: Int = 3000): Twins = {
    val twins = new Twins("ice.db")
    twins.write(s"CREATE TABLE $$T USING iceberg $clauses AS ${rows(0, size)}")
    twins
  }

  private def iceberg(name: String): Foreign = Foreign.find(s"org.apache.iceberg.$name").get

  private def change(name: String)(action: Foreign => Any): Unit = {
    action(iceberg("spark.Spark3Util").loadIcebergTable(spark, name))
    prepare(s"REFRESH TABLE $name")
  }

  /** Spark writes no equality deletes, so this does it as Flink would. */
  private def deleteWhereEqual(name: String, columns: Seq[String], keys: Seq[Any]*): Unit =
    change(name) { table =>
      val schema = table.schema.select(java.util.Arrays.asList(columns: _*))
      val ids = schema.columns.elements.map(_.fieldId.as[Int]).toArray
      val file = iceberg("io.OutputFileFactory").builderFor(table, 1, 1L).build.newOutputFile
      val writer =
        if (isAtLeast(1, 12))
          iceberg("data.GenericFileWriterFactory$Builder")
            .construct(table)
            .equalityFieldIds(ids)
            .equalityDeleteRowSchema(schema)
            .build
            .newEqualityDeleteWriter(file, table.spec, null)
        else
          iceberg("data.GenericAppenderFactory")
            .construct(table.schema, table.spec, ids, schema, null)
            .newEqDeleteWriter(file, iceberg("FileFormat").read("PARQUET"), null)
      for (key <- keys) {
        val record = iceberg("data.GenericRecord").create(schema)
        columns.zip(key).foreach { case (column, value) => record.setField(column, value) }
        writer.write(record)
      }
      writer.close
      table.newRowDelta.addDeletes(writer.toDeleteFile).commit
    }

  /** Iceberg 1.9 to 1.11 leave the rows whose `pair` is null out of the counts for the float in it. */
  private def counted(counts: String): String =
    if (isAtLeast(1, 9) && !isAtLeast(1, 12)) s"map_filter($counts, (id, n) -> id <> 13)" else counts

  private def files(table: String) = {
    val all = spark.table(s"$table.files")
    val counts = Seq("record_count", counted("value_counts"), counted("null_value_counts"), "nan_value_counts")
    all.selectExpr(
      all.columns.toSeq.filter(_ == "partition") ++ counts ++ Seq("lower_bounds", "upper_bounds", "sort_order_id"): _*)
  }

  private def summaries(table: String) =
    spark.sql(s"SELECT operation, explode(summary) FROM $table.snapshots").where("key RLIKE 'records|deletes|rows'")

  for (version <- 1 to newestFormat) test(s"format version $version, with deletes and evolution") {
    val mode = if (version == 1) "copy-on-write" else "merge-on-read"
    val table = created(s"PARTITIONED BY (part) ${properties(version, mode)}").ours
    prepare(
      s"DELETE FROM $table WHERE id % 3 = 0",
      s"DELETE FROM $table WHERE id BETWEEN 100 AND 700",
      s"ALTER TABLE $table CREATE TAG before",
      s"ALTER TABLE $table RENAME COLUMN pair.b TO c",
      s"ALTER TABLE $table DROP COLUMN flag",
      s"ALTER TABLE $table ADD COLUMN flag BOOLEAN",
      s"ALTER TABLE $table ALTER COLUMN pair.a TYPE DOUBLE",
      s"ALTER TABLE $table ALTER COLUMN price TYPE DECIMAL(20, 2)",
      s"ALTER TABLE $table ADD PARTITION FIELD months(day)",
      s"INSERT INTO $table SELECT * FROM $table WHERE id > 2900")
    assert(scanned(s"SELECT * FROM $table").rows.size == 1665)
    scanned(s"SELECT _file, _pos, _spec_id, _partition, input_file_name(), name FROM $table WHERE id > 2000")
    scanned(s"SELECT part, count(*) FROM $table WHERE price > 20 AND flag IS NULL GROUP BY part")
    scanned(s"SELECT * FROM $table VERSION AS OF 'before' WHERE part <> 2 AND name IS NOT NULL")
    assert(reasons(spark.sql(s"SELECT id, _deleted FROM $table")).contains("asks for _deleted"))
  }

  test("equality deletes need no selected column, and null equals null") {
    val table = created(properties(2, "merge-on-read")).ours
    deleteWhereEqual(table, Seq("id"), Seq(5L), Seq(2999L))
    deleteWhereEqual(table, Seq("part", "name"), Seq(0, null), Seq(1, "é1"))
    deleteWhereEqual(table, Seq("day"), Seq(java.time.LocalDate.of(2020, 1, 4)))
    prepare(s"DELETE FROM $table WHERE id % 100 = 42", s"INSERT INTO $table ${rows(0, 10)}")
    assert(scanned(s"SELECT * FROM $table").rows.size == 2857)
    scanned(s"SELECT price, input_file_name() FROM $table WHERE id < 500")
    scanned(s"SELECT count(*) FROM $table")
    deleteWhereEqual(table, Seq("ratio"), Seq(1.0))
    assert(reasons(spark.table(table)).contains("deleted by the value of ratio"))
  }

  test("files pass through the table's own FileIO") {
    spark.conf.set("spark.sql.catalog.memory", "org.apache.iceberg.spark.SparkCatalog")
    spark.conf.set("spark.sql.catalog.memory.catalog-impl", "org.apache.iceberg.inmemory.InMemoryCatalog")
    prepare("CREATE NAMESPACE memory.db")
    val twins = new Twins("memory.db")
    twins.write(s"CREATE TABLE $$T USING iceberg ${properties(2, "merge-on-read")} AS ${rows(0, 900)}")
    twins.change("DELETE FROM $T WHERE id % 3 = 0")
    assert(scanned(s"SELECT * FROM ${twins.ours}").rows.size == 600)
  }

  for (shreds <- Seq(false, true)) test(s"variants, shredded: $shreds") {
    assume(isAtLeast(1, if (shreds) 12 else 10) && !isSpark3)
    val twins = new Twins("ice.db")
    val work = twins.change(s"""
      CREATE TABLE $$T USING iceberg TBLPROPERTIES ('format-version' = '3', 'write.parquet.shred-variants' = '$shreds')
      AS SELECT id, v, struct(v) AS nested FROM (SELECT id, CASE id % 9 WHEN 0 THEN null WHEN 1 THEN parse_json('[1.50]')
        ELSE parse_json(to_json(struct(id, string(id) AS text, id / 8 AS ratio, array(id) AS list))) END AS v
      FROM range(0, 500, 1, 2))""")
    assert(work.writesNatively == (!shreds && !org.apache.spark.SPARK_VERSION.startsWith("4.0")))
    twins.agreeOn(files)
    scanned(s"SELECT *, variant_get(v, '$$.text', 'int'), schema_of_variant(v) FROM ${twins.ours}")
  }

  private val InOrc: String = "'write.format.default' = 'orc', 'orc.row.index.stride' = '1000'"

  for (mode <- Seq("copy-on-write", "merge-on-read")) test(s"ORC files, with changes by $mode") {
    val twins = created(s"PARTITIONED BY (flag) ${properties(2, mode, InOrc)}", size = 9000)
    val table = twins.ours
    twins.agreeOn(files)
    assert(scanned(s"SELECT * FROM $table WHERE id > 8000 AND at > '1970-01-02'").metric("rowGroupsSkipped") > 0)
    twins.write("UPDATE $T SET name = 'new' WHERE id % 50 = 0")
    twins.change("DELETE FROM $T WHERE id % 3 = 0")
    prepare(
      s"ALTER TABLE $table RENAME COLUMN pair.b TO c",
      s"ALTER TABLE $table DROP COLUMN day",
      s"ALTER TABLE $table ADD COLUMN day DATE",
      s"ALTER TABLE $table ALTER COLUMN part TYPE BIGINT",
      s"ALTER TABLE $table ALTER COLUMN price TYPE DECIMAL(20, 2)")
    assert(scanned(s"SELECT * FROM $table").rows.size == 6000)
    scanned(s"SELECT _file, _pos, pair.c FROM $table WHERE price > 20 AND day IS NULL")
    scanned(s"SELECT count(*) FROM $table WHERE flag OR id < 9")
    prepare(s"ALTER TABLE $table SET TBLPROPERTIES ('write.format.default' = 'avro')")
    prepare(s"INSERT INTO $table SELECT * FROM $table WHERE id = 1")
    assert(native(spark.table(table)).metric("splitsReadBySpark") == 1)
  }

  for (round <- 0 until 6) test(s"ORC files with random columns, round $round") {
    val dice = new Dice(1, round.toLong)
    val columns = Iterator.continually(new RandomColumn(dice).sql()).filterNot(_.contains("make_ym_interval"))
    val query = s"SELECT id, ${columns.take(9).zipWithIndex.map(it => s"${it._1} c${it._2}").mkString(", ")}"
    val codec = s"'write.orc.compression-codec' = '${dice.pick("zlib", "zstd", "snappy", "none")}'"
    val stripes = s"'write.orc.stripe-size-bytes' = '${dice.pick(60000, 9999999)}'"
    val twins = new Twins("ice.db")
    Orc.inZone(dice.pick("UTC", "America/Los_Angeles", "Asia/Kolkata")) {
      twins.write(
        s"CREATE TABLE $$T USING iceberg TBLPROPERTIES ($InOrc, $codec, $stripes) AS $query FROM range(0, 4321, 1, 1)")
      twins.agreeOn(files)
      for (table <- Seq(twins.ours, twins.bySpark)) {
        val outcome = native(spark.sql(s"SELECT * FROM $table WHERE id NOT BETWEEN 900 AND 2100"))
        // ORC's library may give a zero the sign of the one before it, so it reads such a split itself.
        assert(outcome.metric("splitsReadBySpark") == 0 || query.contains("-0d"), outcome.plan)
      }
    }
  }

  test("a lost delete file fails the query") {
    val table = created(properties(2, "merge-on-read")).ours
    prepare(s"DELETE FROM $table WHERE id % 2 = 0")
    onSpark(spark.sql(s"SELECT file_path FROM $table.delete_files").collect()).foreach(row =>
      Files.delete(Path.of(row.getString(0))))
    assert(run(spark.table(table), enabled = true).error.isDefined)
  }

  for (mode <- Seq("copy-on-write", "merge-on-read")) test(s"defaults and row lineage, by $mode") {
    assume(isAtLeast(1, 10))
    val twins = created(properties(3, mode), size = 600)
    twins.write("UPDATE $T SET name = 'new' WHERE id % 50 = 0")
    twins.write(
      s"MERGE INTO $$T t USING (${rows(590, 610)}) s ON t.id = s.id " +
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *")
    twins.agree("SELECT id, IF(id < 600, _row_id, 0), _last_updated_sequence_number FROM $T")
    val text = iceberg("types.Types$StringType").get
    change(twins.ours)(_.updateSchema.addColumn("extra", text, iceberg("expressions.Expressions").lit("old")).commit)
    val query = s"SELECT extra, _row_id, _last_updated_sequence_number FROM ${twins.ours}"
    assert(scanned(query).rows.count(_.getString(0) == "old") == 610)
    if (isAtLeast(1, 12)) assert(scanned(s"$query WHERE extra = 'old'").rows.size == 610)
    else assert(reasons(spark.sql(s"$query WHERE extra = 'old'")).contains("which has a default"))
  }

  test("imported files have no ids, no partition columns, and INT96") {
    val folder = newFolder()
    onSpark(spark.sql(rows(0, 900)).write.partitionBy("part").parquet(folder))
    prepare(
      s"CREATE TABLE ice.db.imported USING iceberg PARTITIONED BY (part) AS ${rows(0, 0)}",
      s"CALL ice.system.add_files('db.imported', '`parquet`.`$folder`')",
      "ALTER TABLE ice.db.imported RENAME COLUMN name TO title")
    assert(scanned("SELECT * FROM ice.db.imported WHERE part > 1 OR id < 10").rows.size == 544)
  }

  test("row groups are skipped, and belong to one split") {
    val sizes = Seq("'write.parquet.row-group-size-bytes' = '20000'", "'read.split.target-size' = '50000'")
    val table = created(properties(newestFormat, "merge-on-read", sizes: _*), 20000).ours
    prepare(s"DELETE FROM $table WHERE id % 13 = 0")
    for (condition <-
        Seq("id BETWEEN 7000 AND 12000", "id IN (5, 6) OR at > '1970-08-01'", "NOT (price >= 3)"))
      assert(scanned(s"SELECT id, name FROM $table WHERE $condition").metric("rowGroupsSkipped") > 0)
  }

  test("runtime filters, and joins of tables that are partitioned alike") {
    val (left, right) = (created("PARTITIONED BY (part)").ours, created("PARTITIONED BY (part)", 3).ours)
    table("wanted", spark.range(5).selectExpr("CAST(id AS INT) AS part", "id * 2 AS size"))
    for (adaptive <- Seq(true, false)) withConf("spark.sql.adaptive.enabled" -> adaptive) {
      val pruned = scanned(s"SELECT sum(id) FROM $left JOIN wanted USING (part) WHERE size = 4")
      assert(pruned.nodes.find(_.nodeName == "NativeBatchScan").get.metrics("numOutputRows").value == 600)
    }
    withConf(
      "spark.sql.sources.v2.bucketing.enabled" -> true,
      "spark.sql.sources.v2.bucketing.pushPartValues.enabled" -> true,
      "spark.sql.iceberg.planning.preserve-data-grouping" -> true,
      "spark.sql.autoBroadcastJoinThreshold" -> -1) {
      val joined = scanned(s"SELECT l.id, r.id FROM $left l LEFT JOIN $right r ON l.part = r.part")
      assert(!joined.nodes.exists(_.nodeName.contains("Exchange")), joined.plan)
    }
  }

  test("two versions of a table share no exchange") {
    val table = created("", size = 50).ours
    prepare(s"ALTER TABLE $table CREATE TAG old", s"DELETE FROM $table WHERE id > 9")
    val grouped = s"SELECT part, count(*) FROM $table %s GROUP BY part"
    scanned(grouped.format("") + " UNION ALL " + grouped.format("VERSION AS OF 'old'"))
  }

  for (partitions <-
      Seq("part, flag", "bucket(3, name), months(day)", "truncate(1000, price), years(at)"))
    test(s"files and their metrics are Iceberg's, partitioned by $partitions") {
      val twins = created(s"PARTITIONED BY ($partitions)")
      twins.agreeOn(files)
      twins.change("ALTER TABLE $T WRITE ORDERED BY name")
      twins.write(s"INSERT OVERWRITE $$T ${rows(5, 900)}")
      twins.agree("SELECT DISTINCT partition, sort_order_id FROM $T.files")
      twins.agree("SELECT id FROM $T WHERE name > 'é5' AND ratio < 80")
    }

  test("rows that are not clustered are refused, unless a fanout is allowed") {
    val twins = created("PARTITIONED BY (part)", size = 10)
    def append(fanout: Boolean) =
      twins.changeBy(
        spark
          .sql(rows(0, 100))
          .writeTo(_)
          .option("use-table-distribution-and-ordering", "false")
          .option("fanout-enabled", fanout.toString)
          .append())
    assert(append(fanout = false).result.error.isDefined)
    assert(append(fanout = true).writesNatively)
    twins.agreeOn(files)
  }

  test("files end at their target size, and compaction joins them") {
    val twins = created(properties(2, "merge-on-read", "'write.target-file-size-bytes' = '200000'"), 40000)
    val sizes = onSpark(spark.sql(s"SELECT file_size_in_bytes FROM ${twins.ours}.files").collect())
    assert(sizes.length > 3 && sizes.forall(_.getLong(0) < 300000), sizes.toSeq)
    twins.change("DELETE FROM $T WHERE id % 10 = 1")
    twins.write(
      "CALL ice.system.rewrite_data_files(table => '$T', " +
        "options => map('target-file-size-bytes', '100000000', 'rewrite-all', 'true'))")
    assert(onSpark(spark.sql(s"SELECT count(*) FROM ${twins.ours}.data_files").head()) == Row(1))
  }

  for ((mode, version) <- Seq("copy-on-write" -> 2, "merge-on-read" -> 2, "merge-on-read" -> newestFormat).distinct;
    partitions <- Seq("", "PARTITIONED BY (part)"))
    test(s"MERGE, UPDATE and DELETE by $mode in version $version $partitions") {
      val twins = created(s"$partitions ${properties(version, mode)}")
      table("source", spark.sql(rows(2500, 3300)))
      val statements = Seq(
        """MERGE INTO $T t USING source s ON t.id = s.id
          WHEN MATCHED AND s.id % 5 = 0 THEN DELETE
          WHEN MATCHED AND s.ratio > 330 THEN UPDATE SET name = 'merged', part = 9
          WHEN NOT MATCHED AND s.id % 3 > 0 THEN INSERT *
          WHEN NOT MATCHED BY SOURCE AND t.id < 50 THEN UPDATE SET price = 0""",
        "UPDATE $T SET price = price + 1 WHERE id % 17 = 0",
        "DELETE FROM $T WHERE name LIKE '%77%'")
      for (statement <- statements) {
        val work = twins.write(statement)
        assert(work.result.error.isEmpty && work.nodeNames.contains("NativeBatchScan"))
        assert(!work.nodeNames.exists(name => name == "MergeRows" || name.startsWith("BatchScan")))
      }
      twins.agreeOn(summaries)
      val twice =
        twins.change(
          "MERGE INTO $T t USING (SELECT * FROM source UNION ALL SELECT * FROM source) s " +
            "ON t.id = s.id WHEN MATCHED THEN UPDATE SET *")
      assert(twice.result.condition.contains("MERGE_CARDINALITY_VIOLATION"))
    }

  test("a write that fails leaves no file") {
    val twins = created("PARTITIONED BY (part)", size = 10)
    val folder = Path.of(iceberg("spark.Spark3Util").loadIcebergTable(spark, twins.ours).location.as[String])
    def count = Files.walk(folder).filter(_.toString.endsWith(".parquet")).count()
    val before = count
    val late =
      spark
        .sql(rows(0, 60000))
        .coalesce(1)
        .where("assert_true(id < 59000) IS NULL")
        .selectExpr("*")
        .withColumn("part", org.apache.spark.sql.functions.expr("CAST(id DIV 9000 AS INT)"))
    val failed =
      twins.changeBy(
        late
          .writeTo(_)
          .option("use-table-distribution-and-ordering", "false")
          .option("fanout-enabled", "false")
          .append())
    assert(failed.writesNatively && failed.result.error.isDefined && count == before)
  }

  test("a truncated decimal that outgrows its type is refused") {
    val twins = new Twins("ice.db")
    twins.change("CREATE TABLE $T (d DECIMAL(4, 2)) USING iceberg PARTITIONED BY (truncate(1000, d))")
    twins.write("INSERT INTO $T VALUES (5.00), (-15.00), (NULL)")
    twins.agreeOn(files)
    assert(twins.change("INSERT INTO $T VALUES (-95.00), (5.00)").result.error.isDefined)
  }

  test("columns that Iceberg spells alike are refused") {
    for (columns <-
        Seq("id AS `a-b`, id AS a_x2Db", "named_struct('a-b', id, 'a_x2Db', id) AS s")) {
      val work = new Twins("ice.db").change(s"CREATE TABLE $$T USING iceberg AS SELECT $columns FROM range(3)")
      assert(work.result.error.isDefined && !work.writesNatively)
    }
  }

  test("full bounds are not cut") {
    val twins = new Twins("ice.db")
    twins.write("""CREATE TABLE $T USING iceberg TBLPROPERTIES ('write.metadata.metrics.default' = 'full')
      AS SELECT if(id = 1, NULL, concat(repeat('z', 9000), id)) AS s, binary(repeat('y', 2100)) AS b
      FROM range(0, 3, 1, 1)""")
    twins.agree("SELECT null_value_counts, lower_bounds, upper_bounds FROM $T.files")
  }

  test("parquet.compression is ignored, and a property may change during a write") {
    val twins = created("PARTITIONED BY (part) TBLPROPERTIES ('parquet.compression' = 'snappy')", 10)
    def codecs(table: String) =
      onSpark(spark.sql(s"SELECT file_path FROM $table.files").collect())
        .map(row => new org.apache.hadoop.fs.Path(row.getString(0)))
        .map(HadoopInputFile.fromPath(_, spark.sparkContext.hadoopConfiguration))
        .map(file => Using.resource(ParquetFileReader.open(file))(_.getRowGroups.get(0).getColumns.get(0).getCodec))
        .toSet
    assert(codecs(twins.ours) == codecs(twins.bySpark))

    val table = iceberg("spark.Spark3Util").loadIcebergTable(spark, twins.ours)
    IcebergSuite.meanwhile =
      () => table.updateProperties.set("write.parquet.compression-codec", "gzip").remove("parquet.compression").commit
    spark.udf.register("altering", (id: Long) => { if (id == 20) IcebergSuite.meanwhile(); id })
    twins.write(s"INSERT INTO $$T SELECT * FROM (${rows(10, 40)}) WHERE altering(id) >= 0")
  }

  test("imported timestamps in milliseconds are not skipped by a finer bound") {
    val folder = newFolder()
    withConf("spark.sql.parquet.outputTimestampType" -> "TIMESTAMP_MILLIS")(
      onSpark(
        spark
          .sql("SELECT id, timestamp_millis(1000) AS at FROM range(0, 3, 1, 1)")
          .write
          .option("parquet.enable.dictionary", false)
          .parquet(folder)))
    prepare(
      "CREATE TABLE ice.db.millis (id BIGINT, at TIMESTAMP) USING iceberg",
      s"CALL ice.system.add_files('db.millis', '`parquet`.`$folder`')")
    def query = spark.sql("SELECT id FROM ice.db.millis WHERE at < timestamp_micros(1000500)")
    assert(run(query, enabled = true).rows.size == 3)
    // In older releases, Iceberg's own reader fails on such a file with a ClassCastException.
    if (Lakehouse.isAtLeast(1, 11)) same(query)
  }

  test("a stream from Iceberg") {
    prepare(
      s"CREATE TABLE ice.db.flow USING iceberg PARTITIONED BY (part) AS ${rows(0, 3000)}",
      s"INSERT INTO ice.db.flow ${rows(3000, 3500)}")
    val work = streamed("parquet")(spark.readStream.table("ice.db.flow").where("id > 7").writeStream)
    assert(work.result.onSpark.isEmpty && work.result.metric("splitsReadBySpark") == 0, work.result.plan)
  }

  test("what is unknown is left to Iceberg") {
    val twins = created("", size = 10)
    twins.change("ALTER TABLE $T SET TBLPROPERTIES ('write.parquet.future' = '1')")
    assert(!twins.change(s"INSERT INTO $$T ${rows(0, 9)}").writesNatively)
    twins.change("ALTER TABLE $T SET TBLPROPERTIES ('write.format.default' = 'avro')")
    assert(!twins.change(s"INSERT INTO $$T ${rows(0, 9)}").writesNatively)
    assert(same(spark.table(twins.ours)).metric("splitsReadBySpark") > 0)
    twins.change(s"INSERT INTO $$T ${rows(0, 9000)}")
    assert(reasons(spark.table(twins.ours)).contains("has AVRO files"))
    assert(reasons(spark.sql(s"SELECT record_count FROM ${twins.ours}.files")).contains("metadata table"))
  }
}

private object IcebergSuite {
  @volatile var meanwhile: () => Any = () => ()
}
