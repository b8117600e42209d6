package io.firesteel.sinks

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.DataFrame

import io.firesteel.Settings
import io.firesteel.bridge.NativeUsage
import io.firesteel.rules.Reasons
import io.firesteel.testing.{Outcome, Writing}

/** Every way to write a Parquet table leaves what Spark's writer leaves. */
class WritesSuite extends Writing {
  private lazy val sales: String = {
    table(
      "sales",
      spark
        .range(0, 5000, 1, 2)
        .selectExpr(
          "id",
          "int(id % 7) AS shop",
          "element_at(array('a b', '', null, 'x/y=%#?', 'größer'), int(id % 5) + 1) AS kind",
          "date_add(date'2020-01-01', int(id % 3)) AS day",
          "cast(id / 7 AS decimal(10, 2)) AS paid",
          "timestamp_seconds(id * 100000) AS moment",
          "if(id % 5 = 0, null, array(named_struct('a', id, 'b', map(id % 3, 'x')), null)) AS nested"))
    "sales"
  }

  private def rows: DataFrame = spark.table(sales)

  private def withTable(folder: String, definition: String)(statements: String*): Unit = {
    spark.sql(s"CREATE TABLE target ${definition.replace("#location", s"LOCATION '$folder'")}")
    try statements.foreach(spark.sql(_))
    finally spark.sql("DROP TABLE target")
  }

  test("a write is wholly native, and nothing is left to explain") {
    val written = nativeWrite(rows.write.parquet)
    assert(written.outcome.onSpark == Seq("Execute InsertIntoHadoopFsRelationCommand"))
    assert(written.layout.contains("_SUCCESS") && written.counts == Seq(2, 5000, 0))
    assert(written.outcome.nodes.forall(_.getTagValue(Reasons.Tag).isEmpty))
  }

  for (mode <- Seq("append", "overwrite", "ignore", "error"))
    test(s"the mode $mode over existing files") {
      val (_, written) = sameWrite { folder =>
        rows.where("id < 10").write.parquet(folder)
        rows.write.mode(mode).parquet(folder)
      }
      val expected = Map("append" -> 5010, "overwrite" -> 5000).getOrElse(mode, 10)
      assert(written.isNative && spark.read.parquet(written.folder).count() == expected)
    }

  for (adaptive <- Seq(true, false); openFiles <- Seq(0, 3))
    test(s"partitions with odd values, adaptive=$adaptive, open files=$openFiles") {
      withConf("spark.sql.adaptive.enabled" -> adaptive, "spark.sql.maxConcurrentOutputFileWriters" -> openFiles) {
        nativeWrite(rows.repartition(2, rows("shop")).write.partitionBy("kind", "day").parquet)
      }
    }

  test("a join that supplies the order of the partitions") {
    withConf("spark.sql.autoBroadcastJoinThreshold" -> -1, "spark.sql.adaptive.enabled" -> false) {
      val shops = rows.select("shop").distinct()
      nativeWrite(rows.join(shops, "shop").write.partitionBy("shop").parquet)
    }
  }

  test("a limit on the rows of a file") {
    for (partitioning <-
        Seq(Nil, Seq("day"));
      limit <- Seq(700L, 1250L))
      nativeWrite(rows.write.option("maxRecordsPerFile", limit).partitionBy(partitioning: _*).parquet)
  }

  test("buckets, sorted or not, in Spark's way and in Hive's") {
    def paid(file: Path): Outcome = run(spark.read.parquet(file.toString).select("paid"), enabled = false)
    for (order <- Seq("", "SORTED BY (paid)"); hive <- Seq(false, true)) {
      val written = nativeWrite(
        withTable(
          _,
          s"""USING parquet OPTIONS (__hive_compatible_bucketed_table_insertion__ $hive) PARTITIONED BY (day)
           |CLUSTERED BY (id, kind) $order INTO 3 BUCKETS #location AS TABLE $sales""".stripMargin)())
      for ((ours, bySpark) <- written.dataFiles.zip(written.reference.get.dataFiles).take(3)) {
        assert(paid(ours).difference(paid(bySpark), ordered = order.nonEmpty).isEmpty)
      }
    }
  }

  for (mode <- Seq("static", "dynamic"))
    test(s"inserts into static and dynamic partitions, overwriting in the $mode way") {
      withConf("spark.sql.sources.partitionOverwriteMode" -> mode) {
        nativeWrite(
          withTable(
            _,
            "(id long NOT NULL, code char(3), shop int, day date) USING parquet PARTITIONED BY (shop, day) #location")(
            s"INSERT INTO target SELECT id, 'a', shop, day FROM $sales",
            s"INSERT INTO target PARTITION (shop = 9, day = '2021-01-01') SELECT id, 'b' FROM $sales",
            s"INSERT OVERWRITE target PARTITION (shop = 1, day) SELECT id, 'c', day FROM $sales WHERE id % 3 = 0"))
      }
    }

  test("saveAsTable and insertInto") {
    nativeWrite { folder =>
      rows.write.option("path", folder).saveAsTable("saved")
      try rows.where("shop = 1").write.insertInto("saved")
      finally spark.sql("DROP TABLE saved")
    }
  }

  test("results without rows, and without partitions") {
    for (empty <- Seq("id < 0", "false")) {
      assert(nativeWrite(rows.where(empty).write.parquet).dataFiles.size == 1)
      assert(nativeWrite(rows.where(empty).write.partitionBy("shop").parquet).dataFiles.isEmpty)
    }
  }

  test("old dates in each mode, and field ids") {
    val id = new org.apache.spark.sql.types.MetadataBuilder().putLong("parquet.field.id", 7).build()
    def old =
      rows
        .selectExpr("add_months(day, int(-id * 4)) AS day", "timestamp_seconds(-id * 9999999) AS moment")
        .withMetadata("day", id)
    for (mode <- Seq("LEGACY", "CORRECTED", "EXCEPTION");
      stored <- Seq("INT96", "TIMESTAMP_MILLIS"))
      withConf(
        "spark.sql.session.timeZone" -> "Asia/Kolkata",
        "spark.sql.parquet.outputTimestampType" -> stored,
        "spark.sql.parquet.datetimeRebaseModeInWrite" -> mode,
        "spark.sql.parquet.int96RebaseModeInWrite" -> mode) {
        if (mode != "EXCEPTION") nativeWrite(old.write.parquet)
        else assert(sameWrite(old.coalesce(1).write.parquet)._2.conditions.last.contains("WRITE_ANCIENT_DATETIME"))
      }
  }

  test("what is not implemented is left to Spark, with the reason") {
    val options = Seq("parquet.writer.version" -> "v2", "parquet.validation" -> "true", "parquet.block.size" -> "1000")
    for ((key, value) <- options) {
      val (_, written) = sameWrite(rows.write.option(key, value).parquet)
      val reasons = written.outcome.nodes.flatMap(_.getTagValue(Reasons.Tag))
      assert(!written.isNative && reasons == Seq(s"$key is set"))
    }
  }

  test("memory stays bounded with many columns, and with large values") {
    val wide = (0 until 400).map(index => s"id * ${index + 1} * 2654435761 AS c$index")
    val large = Seq("repeat(sha2(string(id), 256), 16000) AS text")
    for ((count, columns) <- Seq(30000L -> wide, 150L -> large)) {
      val folder = newFolder()
      val before = NativeUsage.read().bytes
      withConf(Settings.MemoryLimit -> "32m") {
        spark.range(0, count, 1, 1).selectExpr(columns: _*).write.option("compression", "none").parquet(folder)
      }
      assert(NativeUsage.read().peakBytes - before < (80L << 20))
      assert(spark.read.parquet(folder).count() == count)
    }
  }
}
