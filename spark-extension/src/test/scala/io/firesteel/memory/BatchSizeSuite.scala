package io.firesteel.memory

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.udf
import org.scalatest.BeforeAndAfterAll

import io.firesteel.Settings
import io.firesteel.bridge.NativeUsage
import io.firesteel.testing.Differential

/** Each query would take hundreds of megabytes if a batch were cut by its rows alone. */
class BatchSizeSuite extends Differential with BeforeAndAfterAll {
  private val MaxPeak: Long = 100L << 20

  override def beforeAll(): Unit = {
    spark.conf.set("spark.sql.shuffle.partitions", 1L)
    spark.udf.register("echo", udf((text: String) => text))
    spark.udf.register("blown", udf((n: Long) => new Array[Byte](40000 + n.toInt % 7)))
    def rows(count: Int, columns: String*) = spark.range(0, count.toLong, 1, 1).selectExpr(columns: _*)
    table("ids", rows(8000, "id", "id % 2 AS k", "md5(string(id)) AS s"))
    table("vectors", rows(200, "id", "transform(sequence(1, 768), i -> float(hash(id, i))) AS a"))
    table(
      "lists",
      rows(
        2,
        "id AS k",
        "sequence(id, id + 7999) AS a",
        "named_struct('n', id, 'a', sequence(id, id + 7999)) AS boxed",
        "map_from_arrays(sequence(0L, 3999L), sequence(id, id + 3999)) AS m",
        "repeat(md5(string(id)), 1200) AS doc"))
  }

  private def bounded(name: String, sql: String): Unit = test(name)(isBounded(spark.sql(sql)))

  private def isBounded(query: => DataFrame): Unit = {
    NativeUsage.read()
    assert(native(query).metric("splitsReadBySpark") == 0)
    val peak = NativeUsage.read().peakBytes
    assert(peak < MaxPeak, s"${peak >> 20} MB")
  }

  private def written(format: String, rows: DataFrame): String = {
    val folder = newFolder()
    withConf(Settings.Enabled -> false)(rows.write.format(format).save(folder))
    folder
  }

  private val joined = "(SELECT /*+ BROADCAST(lists) */ * FROM ids LEFT JOIN lists USING (k))"

  bounded(
    "a lambda that reads its whole array",
    "SELECT max(array_max(transform(a, (x, i) -> x * a[i] + size(a)))) FROM vectors")
  bounded(
    "a lambda inside a lambda, for one long array",
    "SELECT transform(slice(a, 1, 3000), x -> size(filter(a, y -> y < x))) FROM lists WHERE k = 0")
  bounded(
    "a lambda that copies what it captures",
    "SELECT transform(a, x -> octet_length(concat(doc, string(x))))[7] FROM lists WHERE k = 0")
  bounded(
    "a generator that keeps arrays, structs and maps",
    "SELECT sum(x - get(a, p - 1) + size(boxed.a) + try_element_at(m, x)), min(boxed.n) " +
      "FROM lists LATERAL VIEW posexplode(a) AS p, x")
  bounded("a generator over large arrays", "SELECT sum(x) FROM ids LATERAL VIEW explode(sequence(id, id + 4000)) AS x")
  bounded("a join that repeats an array", s"SELECT count_if(array_contains(a, id)), max(hash(a, id)) FROM $joined")
  bounded(
    "a join whose condition reads an array",
    "SELECT /*+ BROADCAST(lists) */ count(*) FROM ids JOIN lists ON array_position(a, id) > 9")
  bounded("a join that repeats a string", s"SELECT max(octet_length(concat(doc, s))) FROM $joined")
  bounded(
    "repeated values on their way to a shuffle",
    s"SELECT max(size(a) + octet_length(doc) + id) FROM (SELECT /*+ REPARTITION(2, id) */ * FROM $joined WHERE id < 4000)")
  bounded("a constant array in each row", "SELECT max(hash(id, if(id > 1, (SELECT max(a) FROM lists), null))) FROM ids")
  bounded("a function that makes long strings", "SELECT sum(octet_length(repeat(s, 1500))) FROM ids")
  bounded("long strings after many short ones", "SELECT count_if(repeat(s, if(id < 3000, 1, 1500)) > '8') FROM ids")
  bounded(
    "long strings beside random numbers",
    "SELECT max(octet_length(repeat(s, 1500 + int(r)))) FROM (SELECT s, rand(1) AS r FROM ids)")
  bounded(
    "a function that takes a repeated string apart",
    "SELECT /*+ BROADCAST(d) */ max(octet_length(from_json(json, 'a STRING').a) + id) FROM ids " +
      "JOIN (SELECT k, max(to_json(named_struct('a', left(doc, 20000)))) AS json FROM lists GROUP BY k) d USING (k)")
  bounded("long strings to a UDF", s"SELECT sum(octet_length(echo(doc)) + id) FROM $joined")
  bounded("long strings from a UDF", "SELECT sum(length(blown(id))) FROM ids")
  bounded(
    "many distinct aggregates",
    (2 to 70).map(n => s"count(DISTINCT id % $n)").mkString("SELECT ", ", ", " FROM ids"))
  bounded(
    "a window over a whole partition",
    "SELECT max(element_at(l, 1 + int(id))) FROM (SELECT id, collect_list(id) OVER () AS l FROM ids)")
  bounded(
    "a running window",
    "SELECT sum(size(l)), max(size(set)) FROM (SELECT collect_list(id) OVER w AS l, " +
      "collect_set(id % 500) OVER w AS set FROM ids WINDOW w AS (ORDER BY id))")
  bounded(
    "a window that repeats a large value",
    "SELECT max(size(f) + octet_length(g)) FROM (SELECT nth_value(a, 1) OVER w AS f, max(doc) OVER w AS g " +
      "FROM ids LEFT JOIN lists ON id = lists.k WINDOW w AS (ORDER BY id))")

  private val manyFields = (1 to 1000).map(n => s"c$n STRING").mkString(", ")

  for (format <- Seq("parquet", "json", "avro")) {
    test(s"columns that a file of $format lacks") {
      val folder = written(format, spark.table("ids").select("id"))
      isBounded(spark.read.schema(s"id LONG, $manyFields").format(format).load(folder).offset(7999))
    }

    test(s"arrays of structs whose fields a file of $format lacks") {
      val rows = spark.range(0, 1000, 1, 1).selectExpr("array_repeat(named_struct('id', id), 20) a")
      val (folder, schema) = (written(format, rows), s"a ARRAY<STRUCT<id LONG, $manyFields>>")
      isBounded(spark.read.schema(schema).format(format).load(folder).offset(999))
    }
  }

  bounded(
    "sparse structs from JSON in a column",
    s"SELECT max(hash(from_json(concat('[', repeat('{},', 19 + int(k)), '{}]'), 'ARRAY<STRUCT<$manyFields>>')[3])) " +
      "FROM ids WHERE id < 1000")

  test("a join that repeats a wide row") {
    val wide = spark.read.schema(s"k LONG, $manyFields").parquet(written("parquet", spark.table("lists").select("k")))
    isBounded(spark.table("ids").select("k").join(wide.hint("broadcast"), "k").offset(7999))
  }

  test("one large value does not make an aggregate spill, nor a scan lose rows") {
    val doc = "if(id = 5, repeat('x', 40000000), string(id)) AS doc"
    table("outlier", spark.range(0, 100000, 1, 1).selectExpr("id", doc))
    withConf(Settings.MemoryLimit -> "512m") {
      val longest = "SELECT sum(length(doc)) FROM (SELECT max(doc) AS doc FROM outlier GROUP BY id)"
      assert(inRust(spark.sql(longest)).metric("spillSize") == 0)
    }
  }

  test("a running set has the order of Spark's") {
    inRust(
      spark.sql("SELECT id, collect_set(hash(id % 300)) OVER (ORDER BY id), collect_set(s) OVER (ORDER BY id) " +
        "FROM ids WHERE id < 400"))
  }

  test("running window frames on disk go on from the blocks before them") {
    val running =
      "SELECT id, collect_set(id div 300) OVER w AS s, max_by(id, id % 9001) OVER w AS m, " +
        "first(if(id > 17000, array(id), null), true) OVER w AS f " +
        "FROM range(0, 30000, 1, 1) WINDOW w AS (ORDER BY id)"
    withConf(Settings.MemoryLimit -> "1k") {
      val summed = s"SELECT sum(hash(id, sort_array(s), m, f)) FROM ($running)"
      assert(inRust(spark.sql(summed)).metric("spillSize") > 0)
    }
  }

  test("a window on disk repeats a large value") {
    withConf(Settings.MemoryLimit -> "1k") {
      val all = "SELECT id, collect_set(id % 9000) OVER () AS l FROM range(0, 30000, 1, 1)"
      NativeUsage.read()
      assert(inRust(spark.sql(s"SELECT sum(size(l) + id) FROM ($all)")).metric("spillSize") > 0)
      assert(NativeUsage.read().peakBytes < MaxPeak)
    }
  }
}
