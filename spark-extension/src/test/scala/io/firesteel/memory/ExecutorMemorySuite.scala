package io.firesteel.memory

import java.util.concurrent.atomic.{AtomicInteger, AtomicLong}

import scala.concurrent.duration.DurationInt

import org.apache.spark.TaskContext
import org.apache.spark.sql.DataFrame
import org.scalatest.concurrent.Eventually.{eventually, timeout}

import io.firesteel.bridge.{Container, NativeLimit, NativeTasks, NativeUsage}
import io.firesteel.testing.Differential

/** What an executor's tasks share. `tests/deployment/test_container.py` has what depends on the collector. */
class ExecutorMemorySuite extends Differential {
  import ExecutorMemorySuite._

  private val TableBytes: Long = 2000000L * 5 * 8

  private def withTable(sql: String): DataFrame =
    spark.sql(s"WITH t AS (SELECT id, id * 2 AS a, id * 3 AS b, id * 5 AS c, id * 7 AS d FROM range(2000000)) $sql")

  private def natively(query: => DataFrame): Unit = {
    val outcome = run(query, enabled = true)
    assert(outcome.error.isEmpty && outcome.onSpark.isEmpty)
  }

  private def isFreed(before: Long): Unit =
    eventually(timeout(2.minutes))(assert(NativeUsage.read().bytes < before + (1 << 20)))

  test("joins with one broadcast share its table, unless their keys differ") {
    def joined(keys: Seq[String]): DataFrame = {
      val joins = keys.zipWithIndex.map { case (key, n) => s"JOIN t t$n ON r.id + $n = t$n.$key" }
      val (hints, all) = keys.indices.map(n => (s"t$n", s"t$n.*")).unzip
      withTable(
        s"SELECT /*+ BROADCAST(${hints.mkString(", ")}) */ sum(hash(${all.mkString(", ")})) " +
          s"FROM range(30000) r ${joins.mkString(" ")}")
    }
    val before = NativeUsage.read().bytes
    natively(joined(Seq.fill(6)("id")))
    assert(NativeUsage.read().peakBytes - before < TableBytes * 7 / 4)
    isFreed(before)
    val small = "SELECT id, id + 1 AS next FROM range(100)"
    native(
      spark.sql(s"WITH s AS ($small) SELECT /*+ BROADCAST(a, b) */ * FROM range(50) r " +
        "JOIN s a ON r.id = a.id JOIN s b ON r.id = b.next"))
  }

  test("a table is kept while a task that has used it pauses") {
    val before = NativeUsage.read().bytes
    val joined = spark.range(0, 10, 1, 1).join(spark.range(200000).hint("broadcast"), "id")
    joined.rdd.foreachPartition { rows =>
      rows.foreach(_ => ())
      Thread.sleep(2500)
      heldAfterPause.set(NativeUsage.read().bytes)
    }
    assert(heldAfterPause.get > before + 200000 * 8)
    isFreed(before)
  }

  test("the default limit on a cluster is more than fits beside a full heap") {
    assert(Container.certainRoom(NativeLimit(288L << 20, Some(384L << 20))) <= (128L << 20))
    assert(Container.certainRoom(NativeLimit(288L << 20, None)) == (288L << 20))
  }

  test("tasks take turns where there is room for only one") {
    assert(spark.range(1).count() == 1)
    spark.sparkContext.parallelize(1 to 6, 6).foreach { _ =>
      NativeTasks.admitWithin(TaskContext.get(), Container.LeastRoom)
      mostAdmitted.accumulateAndGet(admitted.incrementAndGet(), math.max(_, _))
      Thread.sleep(50)
      admitted.decrementAndGet()
    }
    assert(mostAdmitted.get == 1)
  }
}

object ExecutorMemorySuite {
  private val heldAfterPause: AtomicLong = new AtomicLong
  private val admitted: AtomicInteger = new AtomicInteger
  private val mostAdmitted: AtomicInteger = new AtomicInteger
}
