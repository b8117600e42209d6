package io.firesteel.tables

import org.scalatest.DoNotDiscover

import io.firesteel.testing.{Lakehouse, Streaming}

/** Structured Streaming from and to Delta and Iceberg tables. */
@DoNotDiscover
class TableStreamsSuite extends Lakehouse with Streaming {
  private val appends = Seq(rows(0, 3000), rows(3000, 3500))

  test("from Delta to Delta") {
    val source = newFolder()
    appends.foreach(sql => onSpark(spark.sql(sql).write.format("delta").mode("append").save(source)))
    def changes = spark.readStream.format("delta").option("maxFilesPerTrigger", 2L).load(source)
    val work = streamed("delta")(changes.where("id % 3 > 0").writeStream.partitionBy("part"))
    assert(work.writesNatively && work.result.onSpark.isEmpty, work.result.plan)
    val totals = streamed("delta") {
      changes.withWatermark("at", "1 hour").groupBy("part").count().writeStream.outputMode("complete")
    }
    assert(totals.writesNatively && totals.result.usesNative)
  }

  test("a stream does not bring back rows that Delta's vectors mark") {
    prepare(
      s"CREATE TABLE marked USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') AS ${appends.head}",
      "DELETE FROM marked WHERE id % 10 = 0")
    assert(streamed("parquet")(spark.readStream.table("marked").writeStream).writesNatively)
  }

  test("from Iceberg") {
    prepare(
      s"CREATE TABLE ice.db.flow USING iceberg PARTITIONED BY (part) AS ${appends.head}",
      s"INSERT INTO ice.db.flow ${appends.last}")
    val work = streamed("parquet")(spark.readStream.table("ice.db.flow").where("id > 7").writeStream)
    assert(work.result.onSpark.isEmpty && work.result.metric("splitsReadBySpark") == 0, work.result.plan)
  }
}
