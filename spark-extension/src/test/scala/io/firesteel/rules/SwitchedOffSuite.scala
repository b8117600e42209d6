package io.firesteel.rules

import org.apache.spark.sql.execution.SimpleMode
import org.apache.spark.sql.execution.columnar.{DefaultCachedBatchSerializer, InMemoryRelation}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.streaming.Trigger

import io.firesteel.Settings
import io.firesteel.cache.NativeCacheSerializer
import io.firesteel.reflection.Foreign
import io.firesteel.reflection.PrivateMembers.CacheSerializers
import io.firesteel.testing.Differential

/** With `spark.firesteel.enabled=false`, Firesteel changes nothing in Spark. */
class SwitchedOffSuite extends Differential {
  test("the cache keeps Spark's serializer until Firesteel is switched on") {
    val session = spark.newSession()
    def serializer(enabled: Boolean): Class[_] = {
      session.conf.set(Settings.Enabled, enabled)
      val cached = session.range(7).toDF().cache()
      try cached.queryExecution.withCachedData.asInstanceOf[InMemoryRelation].cacheBuilder.serializer.getClass
      finally cached.unpersist()
    }
    // All suites share this JVM, so it is put back to where nothing has been cached.
    CacheSerializers.clear()
    assert(serializer(enabled = false) == classOf[DefaultCachedBatchSerializer])
    assert(serializer(enabled = true) == classOf[NativeCacheSerializer])
  }

  test("a stream keeps Spark's sink") {
    val input = newFolder()
    spark.range(5).write.parquet(input)
    def sink(enabled: Boolean): Class[_] = withConf(Settings.Enabled -> enabled) {
      val query =
        spark.readStream
          .schema("id BIGINT")
          .parquet(input)
          .writeStream
          .option("checkpointLocation", newFolder())
          .trigger(Trigger.AvailableNow())
          .start(newFolder())
      query.awaitTermination()
      Foreign(query).streamingQuery.sink.toClass
    }
    assert(sink(enabled = false) == classOf[Shims.FileSink])
    assert(sink(enabled = true) != classOf[Shims.FileSink])
  }

  test("planning and explaining leave no node, reason or setting") {
    withConf(Settings.Enabled -> false, Settings.KeyFilterMinSize -> 0) {
      val settings = spark.conf.getAll
      val sql =
        "SELECT /*+ MERGE(a) */ a.id, count(*) FROM range(99) a JOIN range(9) b ON a.id = b.id GROUP BY ROLLUP(a.id)"
      val explained = spark.sql(sql).queryExecution.explainString(SimpleMode)
      assert(spark.conf.getAll == settings)
      val statement = spark.sql(s"EXPLAIN $sql")
      assert(!(explained + statement.head()).contains("Firesteel"))
      assert(!statement.queryExecution.analyzed.getClass.getName.contains("firesteel"))
      val nodes = run(spark.sql(sql), enabled = false).nodes
      assert(nodes.nonEmpty && nodes.forall(node => !node.getClass.getName.contains("firesteel")))
      assert(nodes.forall(_.getTagValue(Reasons.Tag).isEmpty))
    }
  }
}
