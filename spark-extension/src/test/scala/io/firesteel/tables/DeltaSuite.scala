package io.firesteel.tables

import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.apache.parquet.hadoop.ParquetFileReader
import org.apache.parquet.hadoop.util.HadoopInputFile
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.col
import org.scalatest.DoNotDiscover

import io.firesteel.Explanation
import io.firesteel.reflection.Foreign
import io.firesteel.tables.delta.TableFeatures
import io.firesteel.testing.{Lakehouse, Outcome, Streaming, Work}

@DoNotDiscover
class DeltaSuite extends Lakehouse with Streaming {
  private val Vectors = "'delta.enableDeletionVectors' = 'true'"
  private val Changes = "'delta.enableChangeDataFeed' = 'true'"

  private def created(clauses: String, size: Int = 3000): Twins = {
    val twins = new Twins("default")
    twins.write(s"CREATE TABLE $$T USING delta $clauses AS ${rows(0, size)}")
    twins
  }

  private def folder(table: String): Path =
    Path.of(new java.net.URI(onSpark(spark.sql(s"DESCRIBE DETAIL $table").select("location").head().getString(0))))

  private def log(table: String): DataFrame = spark.read.json(s"${folder(table)}/_delta_log/*.json")

  /** Delta puts an empty RDD among the scans of a change feed. */
  private def assertFeedIsNative(outcome: Outcome): Unit = {
    assert(outcome.error.isEmpty && outcome.onSpark.forall(_ == "Scan ExistingRDD") && !outcome.usesJvm, outcome.plan)
    assert(outcome.metric("bytesRead") > 0 && outcome.metric("splitsReadBySpark") == 0, outcome.plan)
  }

  private def fromFeed(sql: String): Outcome = {
    val outcome = same(spark.sql(sql))
    assertFeedIsNative(outcome)
    outcome
  }

  /** Times and sizes differ. */
  private def counts(table: String): DataFrame =
    spark
      .sql(s"DESCRIBE HISTORY $table")
      .selectExpr("version", "operation", "explode(operationMetrics)")
      .where("key LIKE '%Rows%' OR key LIKE '%DeletionVectors%'")

  for (shreds <- Seq(false, true))
    test(s"variants, shredded: $shreds") {
      assume(Lakehouse.isAtLeast(4, if (shreds) 1 else 0))
      val twins = new Twins("default")
      val properties = if (shreds) "TBLPROPERTIES ('delta.enableVariantShredding' = 'true')" else ""
      val variants = "SELECT id, parse_json(to_json(struct(id, string(id) AS text))) AS v FROM range(0, 5000, 1, 2)"
      twins.write(s"CREATE TABLE $$T USING delta $properties AS $variants")
      twins.agreeOn(log(_).where("add IS NOT NULL").select("add.stats"))
      twins.agree("SELECT id FROM $T WHERE variant_get(v, '$.id', 'bigint') BETWEEN 2400 AND 2600")
      twins.agree("SELECT id, to_json(v) FROM $T")
      scanned(
        s"SELECT variant_get(v, '$$.id', 'int'), try_cast(variant_get(v, '$$.text') AS double) FROM ${twins.ours}")
    }

  for (mapping <- Seq("none", "name", "id"))
    test(s"deletion vectors, with column mapping '$mapping'") {
      val table =
        created(s"PARTITIONED BY (part) TBLPROPERTIES ($Vectors, 'delta.columnMapping.mode' = '$mapping')").ours
      prepare(s"DELETE FROM $table WHERE id % 3 = 0", s"DELETE FROM $table WHERE id BETWEEN 100 AND 700")
      if (mapping != "none")
        prepare(
          s"ALTER TABLE $table RENAME COLUMN pair.b TO c",
          s"ALTER TABLE $table DROP COLUMN flag",
          s"ALTER TABLE $table ADD COLUMN flag BOOLEAN")
      assert(scanned(s"SELECT * FROM $table").rows.size == 1599)
      scanned(s"SELECT name, _metadata.row_index, input_file_name() FROM $table WHERE id > 2000 AND part < 3")
      scanned(s"SELECT part, count(*) FROM $table GROUP BY part")
      scanned(s"SELECT sum(id) FROM $table VERSION AS OF 1 WHERE pair.a < 900")
      withConf("spark.databricks.delta.deletionVectors.useMetadataRowIndex" -> false)(
        scanned(s"SELECT id FROM $table WHERE id > 2000"))
    }

  test("the result of MERGE has the reasons of its queries") {
    spark.udf.register("twice", (n: Long) => 2 * n)
    prepare("CREATE TABLE reasoned USING delta AS SELECT id, id AS n FROM range(9)")
    val merged = spark.sql("""MERGE INTO reasoned t USING (SELECT id FROM range(5)) s ON t.id = s.id
      WHEN MATCHED THEN UPDATE SET n = twice(s.id)""")
    assert(Explanation.reasons(merged.queryExecution).exists(_.contains("a UDF runs in the JVM")))
  }

  test("a vector counts rows of the whole file, whatever is split or skipped") {
    val table = withConf("parquet.block.size" -> 20000)(created(s"TBLPROPERTIES ($Vectors)", 20000)).ours
    prepare(s"DELETE FROM $table WHERE id % 13 = 0")
    withConf("spark.sql.files.maxPartitionBytes" -> 90000) {
      assert(scanned(s"SELECT id, name FROM $table WHERE id BETWEEN 7000 AND 12000").metric("rowGroupsSkipped") > 0)
    }
  }

  test("a lost or damaged vector fails the query") {
    val table = created(s"TBLPROPERTIES ($Vectors)").ours
    prepare(s"DELETE FROM $table WHERE id % 2 = 0")
    val vectors =
      Using
        .resource(Files.list(folder(table)))(_.iterator.asScala.toList)
        .filter(_.getFileName.toString.startsWith("deletion_vector"))
    for (damage <- Seq[Path => Any](Files.write(_, new Array[Byte](9000)), Files.delete)) {
      vectors.foreach(damage)
      assert(run(spark.table(table), enabled = true).error.isDefined)
    }
  }

  test("partitions are pruned by a join") {
    val table = created("PARTITIONED BY (part)").ours
    this.table("wanted", spark.range(5).selectExpr("CAST(id AS INT) AS part", "id * 2 AS size"))
    val query = s"SELECT sum(id) FROM $table JOIN wanted USING (part) WHERE size = 4"
    def bytes = scanned(query).metric("bytesRead")
    assert(bytes < withConf("spark.sql.optimizer.dynamicPartitionPruning.enabled" -> false)(bytes) / 2)
    assert(scanned(query).metric("numFiles") == run(spark.sql(query), enabled = false).metric("numFiles"))
  }

  test("widened types and row tracking") {
    val twins = new Twins("default")
    twins.change(
      "CREATE TABLE $T (id INT, small SMALLINT) USING delta TBLPROPERTIES " +
        s"($Vectors, 'delta.enableTypeWidening' = 'true', 'delta.enableRowTracking' = 'true')")
    twins.write("INSERT INTO $T SELECT id, id FROM range(0, 500, 1, 1)")
    twins.change("ALTER TABLE $T ALTER COLUMN small TYPE INT")
    twins.write("UPDATE $T SET small = 100000 WHERE id % 4 = 0")
    val tracked = "SELECT *, _metadata.row_id, _metadata.row_commit_version FROM $T"
    twins.agree(tracked)
    scanned(tracked.replace("$T", twins.ours))
  }

  for (vectors <- Seq(true, false))
    test(s"MERGE, UPDATE and DELETE, with deletion vectors $vectors") {
      val twins = created(s"PARTITIONED BY (part) TBLPROPERTIES ($Changes, 'delta.enableDeletionVectors' = '$vectors')")
      table("source", spark.sql(rows(2500, 3300)))
      val merge = twins.write("""MERGE INTO $T t USING source s ON t.id = s.id
      WHEN MATCHED AND s.id % 5 = 0 THEN DELETE
      WHEN MATCHED AND s.flag THEN UPDATE SET name = 'merged', part = 9
      WHEN NOT MATCHED AND s.id % 3 > 0 THEN INSERT *
      WHEN NOT MATCHED BY SOURCE AND t.id < 50 THEN UPDATE SET price = 0""")
      val overTable =
        merge.queries
          .filter(_.nodes.exists(_.nodeName.contains("Scan")))
          .filter(_.plan.get.toString.contains(twins.ours))
      assert(overTable.size > 1 && !overTable.flatMap(_.onSpark).exists(_.matches("Scan parquet.*|.*Join")))
      assert(!merge.queries.exists(_.nodes.exists(_.simpleString(1000).contains("jvm(increment"))))
      twins.write("UPDATE $T SET price = price + 1 WHERE id % 17 = 0")
      twins.change("DELETE FROM $T WHERE name LIKE '%77%'")
      twins.write("MERGE INTO $T t USING source s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *")
      twins.agreeOn(counts)
      val feed = "SELECT id, name, price, part, _change_type, _commit_version FROM table_changes('$T', 0)"
      twins.agree(feed)
      fromFeed(feed.replace("$T", twins.ours))
      if (vectors) assert(merge.computedNatively("bitmapaggregator"))

      val twice =
        twins.change(
          "MERGE INTO $T t USING (SELECT * FROM source UNION ALL SELECT * FROM source) s " +
            "ON t.id = s.id WHEN MATCHED THEN UPDATE SET *")
      assert(twice.result.error.isDefined)
    }

  test("statistics and partition values are Delta's") {
    val twins = new Twins("default")
    twins.write(s"""CREATE TABLE $$T USING delta PARTITIONED BY (odd, hour) AS
      SELECT *, elt(CAST(id % 4 + 1 AS INT), '', 'a b/%20=', NULL, 'é') AS odd,
        timestamp_micros(id % 2 * 3600000001) AS hour FROM (${rows(0, 2000)})""")
    twins.write("INSERT OVERWRITE $T SELECT * FROM $T WHERE id > 5")
    twins.agreeOn(log(_).where("add IS NOT NULL AND add.stats LIKE '%\"id\":1_,%'").select("add.stats"))
    twins.agreeOn(log(_).where("add IS NOT NULL").select("add.partitionValues").distinct())
    val single = created("")
    single.agreeOn(log(_).where("add IS NOT NULL").select("add.stats"))
  }

  test("a violated constraint gives Delta's error, and changes nothing") {
    val twins = new Twins("default")
    twins.change(
      "CREATE TABLE $T (id BIGINT NOT NULL, s STRUCT<a: INT NOT NULL>, p STRING NOT NULL) " +
        "USING delta PARTITIONED BY (p)")
    twins.change("ALTER TABLE $T ADD CONSTRAINT small CHECK (id < 5000)")
    def insert(id: String, a: String, p: String) =
      s"INSERT INTO $$T SELECT $id, named_struct('a', CAST($a AS INT)), $p FROM range(0, 4000, 1, 1)"
    twins.write(insert("id", "id", "'x'"))
    val tooLarge = twins.change(insert("id * 2", "id", "'x'"))
    assert(tooLarge.writesNatively && tooLarge.result.error.get.getMessage.contains("id : 5000"))
    for (bad <- Seq(
        insert("nullif(id, 9)", "id", "'x'"),
        insert("id", "nullif(id, 9)", "'x'"),
        insert("id", "id", "''")))
      assert(twins.change(bad).result.error.isDefined, bad)
    twins.change("ALTER TABLE $T ADD CONSTRAINT past CHECK (timestamp_seconds(id) < current_timestamp())")
    twins.write(insert("id", "id", "'y'"))
  }

  test("generated and identity columns") {
    assume(Lakehouse.isAtLeast(3, 3))
    val twins = new Twins("default")
    twins.changeBy { name =>
      val tables = Foreign.find("io.delta.tables.DeltaTable").get
      def column(name: String) = tables.columnBuilder(spark, name).dataType("BIGINT")
      tables
        .create(spark)
        .tableName(name)
        .addColumn(column("id").build)
        .addColumn(column("twice").generatedAlwaysAs("id * 2").build)
        .addColumn(column("serial").generatedAlwaysAsIdentity().build)
        .execute
    }
    for (_ <- 1 to 2)
      assert(
        twins.changeBy(spark.range(0, 300, 1, 1).write.format("delta").mode("append").saveAsTable(_)).writesNatively)
    assert(spark.table(twins.ours).select("serial").distinct().count() == 600)
    val wrong = spark.range(9).withColumn("twice", col("id"))
    assert(twins.changeBy(wrong.write.format("delta").mode("append").saveAsTable(_)).result.error.isDefined)
  }

  test("compaction, optimised writes, limits on rows, and writes of nothing") {
    val twins = created("PARTITIONED BY (part)")
    def files(table: String) = spark.sql(s"DESCRIBE DETAIL $table").select("numFiles")
    withConf("spark.sql.files.maxRecordsPerFile" -> 70)(twins.write(s"INSERT INTO $$T ${rows(3000, 4000)}"))
    twins.agreeOn(files)
    twins.write("OPTIMIZE $T WHERE part < 2")
    twins.write("OPTIMIZE $T ZORDER BY (id, price)")
    withConf("spark.databricks.delta.optimizeWrite.enabled" -> true)(
      twins.write(s"INSERT INTO $$T ${rows(4000, 4500)}"))
    twins.change("INSERT INTO $T SELECT * FROM $T WHERE name = 'nobody'")
    twins.agreeOn(files)
    assert(created("", size = 2).change("INSERT INTO $T SELECT * FROM $T WHERE id % 2 = 5").result.error.isEmpty)
  }

  test("a write that fails leaves the table as it was") {
    val twins = created("")
    val failed = twins.change("INSERT INTO $T SELECT * FROM $T WHERE assert_true(id < 2900) IS NULL")
    assert(failed.result.error.isDefined)
    twins.agreeOn(counts)
  }

  test("a commit that conflicts leaves the table as the other writer made it") {
    val table = created("", size = 100).ours
    val log = Foreign.find("org.apache.spark.sql.delta.DeltaLog").get.forTable(spark, folder(table).toString)
    val late = log.startTransaction(None, None)
    late.readWholeTable
    assert(late.className.endsWith("NativeTransaction"))
    val files = late.writeFiles(spark.sql(rows(100, 200)))
    prepare(s"DELETE FROM $table WHERE id < 10")
    val operation = log.module("org.apache.spark.sql.delta.DeltaOperations$ManualUpdate")
    assertThrows[java.util.ConcurrentModificationException](late.commit(files, operation))
    assert(scanned(s"SELECT id FROM $table").rows.size == 90)
  }

  test("what is unknown is left to Delta") {
    val twins = created("")
    val work = withConf("parquet.writer.version" -> "v2")(twins.change(s"INSERT INTO $$T ${rows(0, 9)}"))
    assert(!work.writesNatively && work.result.error.isEmpty)
    val features = Set("deletionVectors", "future")
    assert(TableFeatures.obstacleToReading(features).contains("the table has the feature future"))
  }

  test("a write's own Parquet options reach its files where Delta passes them on") {
    val twins = created("", size = 10)
    def append(option: (String, String)): Work =
      twins.changeBy(spark.sql(rows(10, 20)).write.format("delta").mode("append").options(Map(option)).saveAsTable)
    def layouts(table: String): Set[String] = onSpark(spark.table(table).inputFiles).map { file =>
      val input = HadoopInputFile.fromPath(new org.apache.hadoop.fs.Path(file), spark.sparkContext.hadoopConfiguration)
      val columns = Using.resource(ParquetFileReader.open(input))(_.getRowGroups.get(0).getColumns)
      columns.asScala.map(one => s"${one.getPrimitiveType} ${one.getEncodingStats.usesV2Pages}").mkString
    }.toSet
    assert(append("spark.sql.parquet.outputTimestampType" -> "TIMESTAMP_MILLIS").writesNatively)
    append("parquet.writer.version" -> "v2")
    assert(layouts(twins.ours) == layouts(twins.bySpark))
  }

  test("queries over the log stay on Spark") {
    val work = created("").write(s"INSERT INTO $$T SELECT * FROM $$T WHERE id > 2990")
    val overLog = work.queries.filter(_.nodes.exists(_.nodeName.contains("Delta Table State")))
    assert(overLog.nonEmpty && !overLog.exists(_.usesNative))
  }

  test("the change feed's values are those of Delta's external rows") {
    val table = new Twins("default").ours
    for (kind <- Seq("datetime", "int96")) spark.conf.set(s"spark.sql.parquet.${kind}RebaseModeInWrite", "CORRECTED")
    val odd = """SELECT id, IF(id % 3 = 0, string(X'61ff'), string(id)) AS text,
      date_add(DATE '1582-10-01', CAST(id AS INT)) AS day, timestamp_seconds(-12219292800 - id * 86400) AS at
      FROM range(30)"""
    prepare(
      s"""CREATE TABLE $table USING delta TBLPROPERTIES ($Changes, $Vectors) AS
      SELECT *, array(named_struct('t', text, 'm', map(id, day))) AS nested FROM ($odd)""",
      s"DELETE FROM $table WHERE id % 4 = 0")
    val feed = s"table_changes('$table', 0)"
    val changed = fromFeed(s"""SELECT hex(text), unix_date(day), unix_micros(at), hex(nested[0].t),
      unix_date(nested[0].m[id]), _change_type FROM $feed""")
    assert(changed.rows.size == 38 && changed.twinRows > 0)
    val invalid = "text = string(X'61ff')"
    // By their statistics, Delta may skip all files for this condition alone.
    assert(same(spark.sql(s"SELECT id FROM $feed WHERE $invalid")).usesNative)
    for (condition <- Seq(s"$invalid OR id = 1", "hex(text) = '61FF'", "day = DATE '1582-10-15'", "id % 2 = 0"))
      fromFeed(s"SELECT id FROM $feed WHERE $condition")
    assert(fromFeed(s"SELECT _change_type, count(*), sum(id) FROM $feed GROUP BY 1").twinRows == 0)
    same(spark.sql(s"SELECT count(*) FROM $feed WHERE id > (SELECT min(id) + 3 FROM $feed)"))
  }

  test("a stream from Delta to Delta") {
    val source = newFolder()
    for (sql <- Seq(rows(0, 3000), rows(3000, 3500)))
      onSpark(spark.sql(sql).write.format("delta").mode("append").save(source))
    def changes = spark.readStream.format("delta").option("maxFilesPerTrigger", 2L).load(source)
    val work = streamed("delta")(changes.where("id % 3 > 0").writeStream.partitionBy("part"))
    assert(work.writesNatively && work.result.onSpark.isEmpty, work.result.plan)
    val totals = streamed("delta") {
      changes.withWatermark("at", "1 hour").groupBy("part").count().writeStream.outputMode("complete")
    }
    assert(totals.writesNatively && totals.result.usesNative)
  }

  test("a stream leaves out the rows that vectors mark, and counts them as Delta does") {
    prepare(
      s"CREATE TABLE marked USING delta TBLPROPERTIES ($Vectors, $Changes) AS ${rows(0, 3000)}",
      "DELETE FROM marked WHERE id % 10 = 0",
      "DELETE FROM marked WHERE id % 7 = 0")
    def feed = spark.readStream.option("readChangeFeed", true).option("startingVersion", 0L).table("marked")
    for (source <- Seq(() => spark.readStream.table("marked").where("id > 20"), () => feed)) {
      val work = streamed("parquet")(source().writeStream)
      assert(work.writesNatively)
      assertFeedIsNative(work.result)
    }
  }
}
