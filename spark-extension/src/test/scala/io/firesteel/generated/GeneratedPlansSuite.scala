package io.firesteel.generated

import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.{Callable, Executors}

import scala.collection.mutable
import scala.jdk.CollectionConverters._

import org.apache.spark.firesteel.Faults

import io.firesteel.Settings
import io.firesteel.bridge.NativeUsage
import io.firesteel.generated.plans.Finding.{Differs, SameRows}
import io.firesteel.generated.plans.{Dice, Finding, Plan, Referee, Table}
import io.firesteel.testing.{ClassLoaders, Differential}

/**
 * Compares random queries with Spark under random settings: rows, errors and native memory.
 *
 * `FIRESTEEL_PLANS` sets how many are tried, `FIRESTEEL_FIRST_PLAN` the index of the first, and `FIRESTEEL_THREADS` how
 * many run at once. A plan depends only on its index and `FIRESTEEL_SEED`. With `-Dfiresteel.faults=true`, shuffle
 * files are lost and tasks fail at random points.
 */
class GeneratedPlansSuite extends Differential {
  private val count: Int = sys.env.getOrElse("FIRESTEEL_PLANS", "300").toInt
  private val first: Int = sys.env.getOrElse("FIRESTEEL_FIRST_PLAN", "0").toInt
  private val threads: Int = sys.env.getOrElse("FIRESTEEL_THREADS", "2").toInt
  private val seed: Long = sys.env.getOrElse("FIRESTEEL_SEED", "1").toLong

  /** No table or result is larger than a few megabytes. */
  private val MaxNativeBytes: Long = 64L << 20
  private val PlansPerRound: Int = 100
  private val PlansPerProgressLine: Int = 1000

  private val withLostFiles: AtomicInteger = new AtomicInteger
  private val withFailedTasks: AtomicInteger = new AtomicInteger

  private lazy val executorLoader: ClassLoader = ClassLoaders.ofLocalExecutor(spark.sparkContext)

  test("random plans give Spark's rows and errors in bounded memory") {
    val folder = newFolder()
    withConf(Settings.Enabled -> false)(Table.all.foreach(_.write(spark, folder)))
    val referees = Seq.fill(threads)(newReferee(folder))
    val counts = mutable.Map.empty[String, Int].withDefaultValue(0)
    val differing = mutable.Buffer.empty[Int]
    val start = System.nanoTime()
    def summary: String =
      counts.toSeq.sorted.map { case (label, plans) => s"$plans $label" }
        .mkString(s"Seed $seed, ${(System.nanoTime() - start) / 1000000000} s: ", ", ", "")

    withoutHadoopDefaults {
      for (indices <- (first until first + count).grouped(PlansPerRound)) {
        for ((plan, finding) <- round(referees, indices.map(Plan.generate(seed, _)))) {
          counts("plans") += 1
          counts(finding.label) += 1
          finding match {
            case SameRows(true) => counts("same rows and wholly native") += 1
            case Differs(how) =>
              differing += plan.index
              println(s"$plan\n-- DIFFERS ${plan.index}: $how\n")
            case _ =>
          }
        }
        // Otherwise both engines would agree on an error from here on.
        assert(!spark.sparkContext.isStopped, summary)
        if (counts("plans") % PlansPerProgressLine == 0) println(summary)
      }
    }
    info(summary)
    if (Faults.areOn) {
      info(s"$withLostFiles plans lost shuffle files, and $withFailedTasks had a task fail")
      if (count >= PlansPerRound)
        assert(withLostFiles.get > count / 10 && withFailedTasks.get > count / 3)
    }
    if (differing.nonEmpty)
      fail(s"${differing.size} plans differ: ${differing.take(100).mkString(" ")}")
    if (count >= PlansPerRound) assert(counts("same rows and wholly native") > count / 3)
  }

  private def newReferee(folder: String): Referee = {
    val session = spark.newSession()
    session.conf.set("spark.sql.codegen.aggregate.fastHashMap.capacityBit", 10L)
    // Past this many groups Spark sorts, which reorders a `collect_list`.
    session.conf.set("spark.sql.objectHashAggregate.sortBased.fallbackThreshold", 1000000L)
    // Spark's radix sort moves a row among its ties to make room for each null key.
    session.conf.set("spark.sql.sort.enableRadixSort", false)
    Table.all.foreach(_.register(session, folder))
    new Referee(session)
  }

  /** The peak is that of the process, so plans run again one by one if together they took much. */
  private def round(referees: Seq[Referee], plans: Seq[Plan]): Seq[(Plan, Finding)] = {
    val (findings, peak) = withPeak(inParallel(referees, plans))
    if (peak <= MaxNativeBytes) findings
    else
      findings.map { case (plan, finding) =>
        val (_, alone) = withPeak(referees.head.runNatively(plan))
        plan -> (if (alone <= MaxNativeBytes) finding else Differs(s"it took ${alone >> 20} MB"))
      }
  }

  private def inParallel(referees: Seq[Referee], plans: Seq[Plan]): Seq[(Plan, Finding)] = {
    val next = new AtomicInteger
    def share(referee: Referee): Callable[List[(Plan, Finding)]] = () => {
      val taken = Iterator.continually(next.getAndIncrement()).takeWhile(_ < plans.size).map(plans)
      ClassLoaders.using(executorLoader)(taken.map(plan => plan -> judge(referee, plan)).toList)
    }
    val pool = Executors.newFixedThreadPool(referees.size)
    try pool.invokeAll(referees.map(share).asJava).asScala.flatMap(_.get).sortBy(_._1.index).toSeq
    finally pool.shutdown()
  }

  private def judge(referee: Referee, plan: Plan): Finding = {
    val faults = Option.when(Faults.areOn)(new Faults(new Dice(-seed, plan.index.toLong)))
    val finding = referee.judge(plan, faults)
    if (faults.exists(_.lostFiles > 0)) withLostFiles.incrementAndGet()
    if (faults.exists(_.failedTasks > 0)) withFailedTasks.incrementAndGet()
    finding
  }

  private def withPeak[T](body: => T): (T, Long) = {
    val before = NativeUsage.read().bytes
    val result = body
    (result, NativeUsage.read().peakBytes - before)
  }

  /** Every scan copies and broadcasts these thousand settings, and local files need none. */
  private def withoutHadoopDefaults(body: => Unit): Unit = {
    val hadoop = spark.sparkContext.hadoopConfiguration
    val entries = hadoop.asScala.map(entry => entry.getKey -> entry.getValue).toList
    hadoop.clear()
    try body
    finally entries.foreach { case (key, value) => hadoop.set(key, value) }
  }
}
