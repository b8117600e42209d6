package io.firesteel.sources

import java.nio.charset.Charset
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{Files, Path}
import java.util.concurrent.ConcurrentLinkedQueue

import scala.jdk.CollectionConverters._

import org.apache.spark.SPARK_VERSION
import org.apache.spark.scheduler.{SparkListener, SparkListenerStageCompleted}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.{col, explode, from_csv, lit, typedLit}
import org.apache.spark.sql.types.StructType

import io.firesteel.Settings
import io.firesteel.bridge.NativeUsage
import io.firesteel.reflection.Foreign
import io.firesteel.rules.Reasons
import io.firesteel.testing.{Outcome, Writing, Written}

/** CSV, JSON, XML and text files: what runs natively, codecs, and hostile input. */
class TextFilesSuite extends Writing {
  private def rows: DataFrame =
    spark
      .range(0, 20000, 1, 1)
      .selectExpr(
        "id",
        "if(id % 7 = 0, null, concat(' \"é\", ', id)) AS text",
        "cast(id / 7 AS decimal(9, 2)) AS paid",
        "id / 3 AS real",
        "id % 2 = 0 AS flag",
        "date_add(date'2001-01-01', int(id % 900)) AS day",
        "timestamp_millis(id * 86399001) AS moment")

  private def file(text: String, charset: Charset = UTF_8): String = {
    val folder = Files.createDirectory(Path.of(newFolder()))
    Files.write(folder.resolve("data"), text.getBytes(charset))
    folder.toString
  }

  private def cutOff(written: Written): Unit = {
    val path = Path.of(written.dataFiles.head.toUri)
    Files.delete(path.resolveSibling(s".${path.getFileName}.crc"))
    Files.write(path, Files.readAllBytes(path).dropRight(9000))
  }

  /** The rows that each operator of each stage has output. JSON's inference is no query that a listener hears of. */
  private def rowCountsDuring(body: => Any): Seq[Long] = {
    val counts = new ConcurrentLinkedQueue[Long]
    val listener = new SparkListener {
      override def onStageCompleted(stage: SparkListenerStageCompleted): Unit =
        for (metric <- stage.stageInfo.accumulables.values if metric.name.contains("number of output rows"))
          metric.value.foreach(rows => counts.add(rows.toString.toLong))
    }
    Foreign(spark.sparkContext).listenerBus.waitUntilEmpty()
    spark.sparkContext.addSparkListener(listener)
    try {
      body
      Foreign(spark.sparkContext).listenerBus.waitUntilEmpty()
      counts.asScala.toSeq
    } finally spark.sparkContext.removeSparkListener(listener)
  }

  private def allInRust(query: => DataFrame): Outcome = {
    val outcome = inRust(query, ordered = true)
    assert(outcome.metric("splitsReadBySpark") == 0 && outcome.rows.nonEmpty)
    outcome
  }

  test("an option that is not known to be safe leaves the scan to Spark") {
    val folder = file("""{"id": 1234, "s": "abcdefghijklmnop", "n": {"a": {"b": 1}}}""")
    def read(option: (String, String)) = spark.read.schema("id INT, s STRING").options(Map(option)).json(folder)
    for (option <- Seq("maxStringLen", "maxNumLen", "maxNestingDepth", "ofAVendor"))
      assert(same(read(option -> "2")).onSpark.exists(_.startsWith("Scan")), option)
    for (option <- Seq("header", "recursiveFileLookup", "fs.some.setting"))
      allInRust(read(option -> "true"))
  }

  test("a value that holds the line separator is quoted") {
    val values = Seq("a|b", "|", "a\nb", "a\rb", "a\r\nb", "a;b", "plain")
    for (separator <- Seq("|", "\r", "\n", ";", "\r\n")) {
      val df = spark.range(0, 1, 1, 1).select(explode(typedLit(values)), lit("x"))
      sameText(df.write.option("lineSep", separator).csv)
    }
    assert(sameText(rows.write.option("lineSep", "|").csv).isNative)
  }

  for (format <- Seq("csv", "json"); codec <- Seq("none", "gzip", "bzip2"))
    test(s"$format with $codec is written and read in Rust") {
      val options = Map("compression" -> codec, "header" -> "true")
      val written = sameText(rows.write.options(options).format(format).save)
      assert(written.isNative && written.outcome.twinRows == 0)
      for (v1 <- Seq(format, ""))
        withConf("spark.sql.sources.useV1SourceList" -> v1, "spark.sql.files.maxPartitionBytes" -> 100000) {
          def read = spark.read.schema(rows.schema).options(options).format(format).load(written.folder)
          allInRust(read)
          allInRust(read.where("paid > 100").selectExpr("input_file_name()"))
          allInRust(read.selectExpr("count(*)"))
        }
    }

  test("text is written and read in Rust, in partitions") {
    val written = sameText(rows.select("text", "flag").write.partitionBy("flag").text)
    assert(written.isNative)
    allInRust(spark.read.text(written.folder))
    allInRust(spark.read.text(written.folder).selectExpr("count(*)"))
  }

  test("a spreadsheet's export, with several lines in a cell") {
    val folder = file("\uFEFFid;body\r\n1;\"Dear all,\n\nsay \"\"hi\"\"\"\r\n\r\n2;\r\n")
    val options = Map("header" -> "true", "sep" -> ";", "escape" -> "\"", "multiLine" -> "true")
    assert(allInRust(spark.read.schema("id int, body string").options(options).csv(folder)).rows.size == 2)
  }

  test("exports with a long separator, a trailing one, spaces after it, or another number of columns") {
    def read(separator: String, text: String) =
      spark.read.schema("id bigint, name string, paid double, day date").option("sep", separator).csv(file(text))
    allInRust(read("|~|", "1|~|a|b|~|2.5|~|2021-03-14\n2|~|\"|~|\"|~||~|"))
    allInRust(read("|", "1|a|2.5|2021-03-14|\n2|b|3.5|2021-03-15|"))
    allInRust(read(",", "1, a, 2.5, 2021-03-14\n2, b, 3.5, 2021-03-15"))
    allInRust(read(",", "1,a\n2,b,3.5,2021-03-15,more,fields"))
  }

  test("a word in place of a number or a time is null, and one that Java reads is not") {
    val types = Seq("int", "float", "double", "decimal(9, 2)", "date", "timestamp", "timestamp_ntz")
    val schema = types.zipWithIndex.map { case (name, index) => s"c$index $name" }.mkString(", ")
    val ordinary = Seq("1", "2.5", "3.5", "4.5", "2021-03-14", "2021-03-14 09:08:07", "2021-03-14 09:08:07")
    def read(words: Seq[String], options: (String, String)*) = {
      val records = for (word <- words; column <- types.indices) yield ordinary.updated(column, word).mkString(";")
      spark.read.schema(schema).option("sep", ";").options(options.toMap).csv(file(records.mkString("\n")))
    }
    val placeholders = Seq("NA", "N/A", "null", "-", "+", ".", ",", "e", "T", "Z", " ", "now", "epoch", "nan", "Inf")
    for (format <- Seq(Nil, Seq("dateFormat" -> "yyyy-MM-dd", "timestampFormat" -> "yyyy-MM-dd HH:mm:ss"))) {
      allInRust(read(placeholders, format: _*))
      allInRust(read(placeholders, format: _*).where("c2 IS NULL OR c3 > 4").where("c4 IS NOT NULL"))
    }
    native(read(Seq("NaN", " NaN", "-NaN", "+Infinity", "Infinity ")), ordered = true)
    val months = spark.read.schema("month date").option("dateFormat", "MMM").csv(file("Mar\nmar\nNA"))
    assert(native(months.select("*"), ordered = true).rows.count(_.isNullAt(0)) == 1)
  }

  test("a last field without text is empty or null as on Spark, whose parser remembers an earlier quote") {
    for (separator <- Seq(",", ";,"); trims <- Seq(true, false)) {
      val random = new scala.util.Random(1)
      def field = Seq("", "", " ", "x", "\"y\"")(random.nextInt(5))
      val folder = file(Seq.fill(30000)(Seq.fill(3)(field).mkString(separator)).mkString("\n"))
      val options = Map("sep" -> separator, "ignoreLeadingWhiteSpace" -> trims.toString)
      val schema = "a string, b string, c string"
      for (columns <- Seq("*", "c"))
        native(spark.read.schema(schema).options(options).csv(folder).select(columns), ordered = true)
      native(
        spark.read.text(folder).select(from_csv(col("value"), StructType.fromDDL(schema), options)),
        ordered = true)
    }
  }

  test("a last field keeps or loses its trailing space as on Spark, whose parser remembers a stray quote") {
    for (separator <- Seq(",", "||"); multiLine <- Seq(true, false)) {
      val lasts = Seq("x ", "\"y\"z ", "x ", "\"y\"", "x ")
      val folder = file(lasts.map(last => s"a $separator$last").mkString("\n"))
      val trims = Seq("ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace").map(_ -> "true").toMap
      def reader = spark.read.schema("a string, b string").options(trims).option("multiLine", multiLine)
      assert(same(reader.option("sep", separator).csv(folder), ordered = true).usesNative == (separator == ","))
    }
  }

  test("a spreadsheet's export in UTF-16") {
    for (charset <- Seq("x-UTF-16LE-BOM", "UTF-16")) {
      val folder = file("id\tbody\r\n1\t\"é\n🔥\"\r\n2\t\r\n", Charset.forName(charset))
      val options = Map("header" -> "true", "sep" -> "\t", "encoding" -> "UTF-16", "multiLine" -> "true")
      assert(allInRust(spark.read.schema("id int, body string").options(options).csv(folder)).rows.size == 2)
    }
  }

  test("JSON documents: an array, an object, and one that is damaged at its end") {
    def read(text: String) = spark.read.schema("id int, text string").option("multiLine", true).json(file(text))
    val objects = (1 to 40000).map(id => s"""  {\r\n    "id": $id,\r\n    "text": "}\\"$id"\r\n  }""")
    val document = objects.mkString("\uFEFF[\r\n", ",\r\n", "\r\n]\r\n")
    assert(allInRust(read(document)).rows.size == objects.size)
    allInRust(read(objects.head))
    for (damaged <- Seq(document.dropRight(9), "\uFEFF", "", "[1]")) native(read(damaged), ordered = true)
  }

  test("XML files and from_xml") {
    assume(!SPARK_VERSION.startsWith("3."))
    val nested =
      rows.selectExpr("id AS _id", "* EXCEPT (id)", "array(struct(id, text), struct(-id AS id, text)) AS item")
    val folder = newFolder()
    nested.write.option("rowTag", "row").format("xml").save(folder)
    def read = spark.read.schema(nested.schema).option("rowTag", "row").format("xml").load(folder)
    assert(allInRust(read).rows.size == 20000)
    allInRust(read.where("paid > 100").select("item.text"))
    table("documents", nested.selectExpr("to_xml(struct(*)) AS xml"))
    inRust(spark.sql(s"SELECT from_xml(xml, '${nested.schema.toDDL}') FROM documents"))
  }

  for (format <- Seq("csv", "json"))
    test(s"a schema is inferred from the few lines of $format that widen it") {
      val folder = newFolder()
      val late =
        rows.selectExpr("*", "if(id = 19000, '0.5', string(id)) AS mixed", "bigint(if(id = 19001, 9e9, 1)) AS wide")
      late.write.option("header", true).format(format).save(folder)
      def read = spark.read.option("header", true).option("inferSchema", true).format(format).load(folder)
      withConf(Settings.ForceNative -> true) {
        same(read)
        val counts = rowCountsDuring(read)
        assert(counts.exists(count => count > 1 && count < 50), counts)
      }
    }

  test("with ignoreCorruptFiles, sound files are read in Rust, and a cut-off one gives the rows that Spark gets") {
    val written = sameText(rows.write.option("compression", "gzip").csv)
    def read = spark.read.schema(rows.schema).option("ignoreCorruptFiles", true).csv(written.folder)
    allInRust(read)
    cutOff(written)
    assert(native(read, ordered = true).rows.nonEmpty)
  }

  test("decimals and numeric dates in other locales") {
    def read(locale: String, amounts: String) =
      spark.read
        .schema("amount decimal(9, 2), day date")
        .options(Map("sep" -> ";", "locale" -> locale, "dateFormat" -> "d.M.yyyy"))
        .csv(file(amounts.split(' ').map(_ + ";1.12.2022").mkString("\n")))
    val german = allInRust(read("de-DE", "1.234,50 -0,07 12 -0,00 0,125 007"))
    assert(german.rows.head.get(0).toString == "1234.50")
    val odd = "1.5 1,5 1.2.3 1,2,3 1,234.5 1.234,5 ,5 5, 1..2 .1 1. +1 -,5 1E3 1e3 - 99999999"
    for (locale <- Seq("de-DE", "fr-FR", "en-GB", "pt-BR", "ru-RU"))
      assert(same(read(locale, odd), ordered = true).onSpark.isEmpty, locale)
  }

  test("binary values in JSON") {
    def read(values: String*) =
      spark.read.schema("b binary").json(file(values.map(v => s"""{"b":$v}""").mkString("\n")))
    allInRust(read("\"AP8=\"", "\"YWJj\"", "\"\"", "null"))
    val odd = Seq("AP8", "AP9=", "YW Jj", "YQ==YQ==", "_-_-", "\\/\\/8=").map("\"" + _ + "\"")
    assert(same(read(odd ++ Seq("1234", "true", "[1]"): _*), ordered = true).onSpark.isEmpty)
  }

  test("a header that does not fit the schema") {
    def read(header: String) =
      spark.read.schema("a int, b int").option("header", true).option("enforceSchema", false).csv(file(s"$header\n1,2"))
    allInRust(read("A,b"))
    assert(same(read("b,a")).error.isDefined)
  }

  test("a record past a limit does not fail, and one that a pushed filter drops fails no other filter") {
    val folder = file((1 to 30000).map(n => s"$n,${n % 5}\n").mkString + "oops,1\n")
    def read(mode: String) = spark.read.schema("id int, n int").option("mode", mode).csv(folder)
    assert(native(read("FAILFAST").limit(29990)).rows.size == 29990)
    assert(same(read("FAILFAST")).condition.exists(_.startsWith("MALFORMED")))
    withConf("spark.sql.ansi.enabled" -> true)(native(read("PERMISSIVE").where("id div n > 7 AND n > 0")))
  }

  test("a cut-off gzip file gives Spark's error") {
    val written = sameText(rows.write.option("compression", "gzip").csv)
    cutOff(written)
    assert(same(spark.read.schema(rows.schema).csv(written.folder)).error.isDefined)
  }

  test("the functions need no twin for ordinary values") {
    table("texts", rows.selectExpr("struct(*) AS row", "to_csv(struct(*)) AS csv", "to_json(struct(*)) AS json"))
    val schema = rows.schema.toDDL
    allInRust(spark.sql(s"SELECT to_csv(row), from_csv(csv, '$schema'), from_csv(csv, '$schema').day FROM texts"))
    allInRust(spark.sql("SELECT json_tuple(json, 'text', 'id', 'absent') FROM texts"))
  }

  test("a huge line, thousands of columns and deep nesting take bounded memory") {
    val huge = "x" * (100 << 20)
    val wide = (0 until 10000).map(index => s"c$index int").mkString(", ")
    val before = NativeUsage.read().bytes
    for ((format, schema, text) <- Seq(
        ("csv", "c0 int, c1 string", s"""1,a\n2,"$huge"\n3,b"""),
        ("json", "c0 int, c1 string", s"""{"c0":1}\n{"c1":"$huge"}\n{"c0":3}"""),
        ("json", "c0 int, c1 string", s"""{"c0":1,"c1":${"[" * 10000}${"]" * 10000}}\n{"c0":2}"""),
        ("csv", "c0 int, c1 string", Seq.fill(30000)("1").mkString(",")),
        ("csv", wide, Seq.fill(20)((0 until 10000).mkString(",")).mkString("\n")),
        ("json", wide, "{}\n" * 9000))) {
      val folder = file(text)
      same(spark.read.schema(schema).format(format).load(folder).selectExpr("sum(c0)", "max(length(c1))"))
    }
    assert(NativeUsage.read().peakBytes - before < (500L << 20))
  }

  test("an option that is not implemented leaves the scan to Spark, and is named") {
    val outcome = same(spark.read.schema("n int").option("charToEscapeQuoteEscaping", "^").csv(file("1")))
    val reasons = outcome.nodes.flatMap(_.getTagValue(Reasons.Tag))
    assert(reasons.exists(_.equalsIgnoreCase("the option charToEscapeQuoteEscaping is set")))
  }
}
