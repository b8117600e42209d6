package io.firesteel.sinks

import java.nio.file.{Files, Path}

import org.apache.spark.sql.DataFrame

import io.firesteel.testing.{Footer, Writing}

/** Each column chunk has the encodings, statistics, index and Bloom filter that Spark gives it. */
class WrittenFilesSuite extends Writing {
  private val Values: Seq[String] = Seq(
    "id % 3 = 0",
    "tinyint(id % 100 - 50)",
    "smallint(-id)",
    "int(id % 9)",
    "xxhash64(id)",
    "float(id / 3)",
    "element_at(array(-0d, 0d), int(id % 2) + 1)",
    "if(id = 2501, double('NaN'), id % 5 * 0.37d)",
    "if(id % 900 = 1, float('NaN'), float('-Infinity'))",
    "cast(-id / 7 AS decimal(8, 2))",
    "cast(id * 1001 / 7 AS decimal(17, 4))",
    "cast((id - 500) * 1e15 AS decimal(30, 9))",
    "repeat(string(id % 40), id % 6 * 3)",
    "concat(repeat('語', 40), sha1(string(id)))",
    "string(unhex(hex(id * 77)))",
    "unhex(repeat('FF', 70 + id % 2))",
    "date_add(date'2001-01-01', int(id))",
    "timestamp_micros(id % 50 * 123456789012 - 999999999)",
    "timestamp_ntz'1500-01-01' + make_dt_interval(int(id))",
    "make_ym_interval(int(id % 4))",
    "make_dt_interval(int(-id))",
    "int(null)",
    "slice(array(id, null, -id), 1, int(id % 4))",
    "array(named_struct('a', id, 'b', map(id % 3, array('x', null))), null)",
    "named_struct('always', id, 'list', sequence(1, int(id % 3) + 1))")

  private lazy val everyType: String = {
    val columns = Values.zipWithIndex.map { case (value, index) =>
      s"if(id % 29 = $index OR id BETWEEN 1000 AND 2099, null, $value) AS c$index"
    }
    table("every_type", spark.range(0, 4000, 1, 1).selectExpr(columns: _*))
    "every_type"
  }

  private def rows: DataFrame = spark.table(everyType).selectExpr("*", "array(7) AS required")

  for (settings <- Seq[Seq[(String, Any)]](
      Nil,
      Seq("parquet.enable.dictionary" -> false, "parquet.enable.dictionary#c3" -> true),
      Seq("parquet.bloom.filter.enabled" -> true, "parquet.bloom.filter.max.bytes" -> 5000),
      Seq("parquet.bloom.filter.expected.ndv#c4" -> 3000, "parquet.bloom.filter.fpp#c4" -> 0.1),
      Seq("parquet.columnindex.truncate.length" -> 5, "parquet.statistics.truncate.length" -> 7),
      Seq("spark.sql.parquet.writeLegacyFormat" -> true),
      Seq("spark.sql.parquet.outputTimestampType" -> "TIMESTAMP_MILLIS"),
      Seq("spark.sql.parquet.outputTimestampType" -> "TIMESTAMP_MICROS")) ++ Seq(
      "none",
      "gzip",
      "lz4",
      "lz4_raw",
      "zstd").map(codec => Seq("spark.sql.parquet.compression.codec" -> codec)))
    test(s"every type with ${settings.mkString(" ")}") {
      val verifying = Seq("parquet.page.row.count.limit" -> 1000, "parquet.page.verify-checksum.enabled" -> true)
      withConf(verifying ++ settings: _*) {
        val written = nativeWrite(rows.write.parquet)
        val (ours, bySpark) = (written.dataFiles.head, written.reference.get.dataFiles.head)
        for ((actual, expected) <- Footer.chunks(ours).zip(Footer.chunks(bySpark)))
          assert(actual == expected)
        assert(native(spark.read.parquet(written.folder)).metric("splitsReadBySpark") == 0)
      }
    }

  test("small row groups, pages and dictionaries") {
    withConf("parquet.block.size" -> 100000, "parquet.page.size" -> 900, "parquet.dictionary.page.size" -> 700) {
      val written = nativeWrite(rows.write.parquet)
      val groups =
        Seq(written, written.reference.get).map(files => Footer.open(files.dataFiles.head)(_.getRowGroups.size))
      assert(groups.head > 2 && groups.max <= 2 * groups.min, groups)
      for (filter <- Seq("c2 = -2500", "c7 > 5", "c12 = '393939'", "c11 < 0", "c16 IS NULL"))
        sameRows(written.reference.get, written, filter)
    }
  }

  test("a damaged page fails its checksum") {
    val written = nativeWrite(spark.range(0, 999, 1, 1).write.option("compression", "none").parquet)
    val file = Path.of(written.dataFiles.head.toUri)
    Files.delete(file.resolveSibling(s".${file.getFileName}.crc"))
    Files.write(file, Files.readAllBytes(file).updated(500, 9.toByte))
    withConf("parquet.page.verify-checksum.enabled" -> true) {
      assert(run(spark.read.parquet(written.folder), enabled = false).error.isDefined)
    }
  }
}
