package io.firesteel.faults

import java.util.concurrent.atomic.AtomicInteger

import org.apache.spark.SPARK_VERSION
import org.apache.spark.firesteel.Shuffles
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.{col, udf}

import io.firesteel.Settings
import io.firesteel.testing.Differential

/** Stages that run a second time, after their shuffle files were lost. */
class RetriesSuite extends Differential {
  import RetriesSuite._

  private def checked[T](isOn: Boolean, more: (String, Any)*)(body: => T): T = {
    assume(SPARK_VERSION >= "4.1")
    withConf(Seq(Checksums -> isOn, FullRetry -> isOn, Coalescing -> false) ++ more: _*)(body)
  }

  /** Its keys change whenever `epoch` does. */
  private def shifting: DataFrame = {
    val key = udf((id: Long) => id + 7919L * epoch.get)
    spark.range(0, 30000, 1, 2).select(key(col("id")).as("k"))
  }

  /** Runs all stages but the last, and gives the shuffles from the last to the first. */
  private def started(query: DataFrame): Seq[Int] = {
    val shuffles = Shuffles.below(query.queryExecution.toRdd)
    assert(query.queryExecution.executedPlan.toString.contains("NativeExchange"))
    shuffles
  }

  for ((name, shape) <- Seq[(String, DataFrame => DataFrame)](
      "a window" -> (_.repartition(3, col("k")).selectExpr("k", "rank() OVER (PARTITION BY k ORDER BY k)")),
      "an aggregate" -> (_.groupBy("k").count())))
    test(s"a retry below $name that gives other rows is noticed, and no row is lost") {
      def rowsAfterLoss(isChecked: Boolean, enabled: Boolean): Int =
        checked(isChecked, Settings.Enabled -> enabled, "spark.sql.adaptive.enabled" -> false) {
          val rows = shape(shifting).repartition(2, -col("k")).queryExecution.toRdd
          val shuffles = Shuffles.below(rows)
          val firstEpoch = epoch.get
          // The last stage's one task starts by losing the first shuffle, and a part of the second.
          val losing = spark.sparkContext.parallelize(Seq.empty[Long], 1).mapPartitions { none =>
            if (epoch.compareAndSet(firstEpoch, firstEpoch + 1)) {
              Shuffles.lose(shuffles.head)(_ == 0)
              Shuffles.lose(shuffles.last)(_ => true)
            }
            none
          }
          losing.union(rows.map(_.getLong(0))).coalesce(1).collect().count(_ >= 7919L * epoch.get)
        }
      for (enabled <- Seq(false, true)) {
        assert(rowsAfterLoss(isChecked = true, enabled) == 30000, enabled)
        assert(rowsAfterLoss(isChecked = false, enabled) < 30000, enabled)
      }
    }

  test("the checksum of an aggregate does not depend on how often memory ended its groups") {
    def checksums(memory: String): Seq[Long] = checked(true, Settings.MemoryLimit -> memory) {
      val rows = spark.range(0, 200000, 1, 2).selectExpr("id % 20000 AS k")
      Shuffles.checksums(started(rows.groupBy("k").count()).head)
    }
    val ample = checksums("256m")
    assert(ample.size == 2 && !ample.contains(0L) && checksums("1k") == ample)
  }

  test("there is no checksum unless Spark would compute one") {
    checked(false)(assert(Shuffles.checksums(started(shifting.repartition(2)).head).forall(_ == 0)))
  }

  test("a join finds its matches although its other side picks other rows the second time") {
    table("items", spark.range(0, 100000, 1, 2).selectExpr("id AS item", "id AS price"))
    withConf(Settings.KeyFilterMinSize -> 1, "spark.sql.autoBroadcastJoinThreshold" -> -1) {
      val visits = shifting.where("k % 100 = 1").selectExpr("k % 100000 AS item")
      val query = visits.join(spark.table("items"), Seq("item"), "left")
      val shuffles = started(query)
      epoch.incrementAndGet()
      shuffles.foreach(Shuffles.lose(_)(_ => true))
      val rows = query.collect()
      assert(rows.length == 300 && !rows.exists(_.anyNull))
    }
  }
}

private object RetriesSuite {
  private val Checksums: String = "spark.sql.shuffle.orderIndependentChecksum.enabled"
  private val FullRetry: String = "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch"
  private val Coalescing: String = "spark.sql.adaptive.coalescePartitions.enabled"

  private val epoch: AtomicInteger = new AtomicInteger
}
