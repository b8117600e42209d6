package io.firesteel.testing

import java.nio.file.Files

import scala.annotation.nowarn
import scala.util.control.NonFatal

import org.apache.spark.SparkThrowable
import org.apache.spark.firesteel.Faults
import org.apache.spark.sql.execution.adaptive.{AdaptiveSparkPlanExec, QueryStageExec}
import org.apache.spark.sql.execution.{SparkPlan, WholeStageCodegenExec}
import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.scalatest.funsuite.AnyFunSuite

import io.firesteel.bridge.NativeCall
import io.firesteel.cache.CachedTable
import io.firesteel.operators.{NativeCacheScanExec, NativeStreamScanExec, NativeWatermarkExec}
import io.firesteel.plan.NativeSupports
import io.firesteel.runtime.NativeMetrics
import io.firesteel.state.{GroupedStreamJoinExec, StateNode}
import io.firesteel.{FiresteelExtension, Settings}

/** Runs queries with Firesteel on and off. Each suite has its own session of one context. */
abstract class Differential extends AnyFunSuite {
  protected lazy val spark: SparkSession = Differential.root.newSession()

  /** Compares rows, types and errors, and returns Firesteel's outcome. */
  protected def same(query: => DataFrame, ordered: Boolean = false): Outcome = {
    val (expected, actual) = (run(query, enabled = false), run(query, enabled = true))
    for (problem <- actual.difference(expected, ordered)) {
      val report = s"$problem\n${actual.plan.getOrElse("")}"
      actual.error.orElse(expected.error).fold(fail(report))(fail(report, _))
    }
    actual
  }

  /** As `same`, for a query that succeeds with native operators only. */
  protected def native(query: => DataFrame, ordered: Boolean = false): Outcome = {
    val outcome = same(query, ordered)
    outcome.error.foreach(error => fail("the query fails on both engines", error))
    assert(outcome.onSpark.isEmpty && outcome.usesNative, outcome.plan)
    outcome
  }

  /** As `native`, and each expression has a kernel, which may hand rows to its twin. */
  protected def withKernels(query: => DataFrame, ordered: Boolean = false): Outcome = {
    val outcome = native(query, ordered)
    assert(!outcome.usesJvm, outcome.plan)
    outcome
  }

  /** As `withKernels`, and no row is handed over, so the JVM evaluates nothing. */
  protected def inRust(query: => DataFrame, ordered: Boolean = false): Outcome = {
    val outcome = withKernels(query, ordered)
    assert(outcome.twinRows == 0, outcome.plan)
    outcome
  }

  protected def run(query: => DataFrame, enabled: Boolean): Outcome = {
    val outcome = withConf(Settings.Enabled -> enabled) {
      try {
        val df = query
        val rows = df.collect().toSeq
        Outcome(rows, df.schema.catalogString, None, Some(df.queryExecution.executedPlan))
      } catch { case NonFatal(error) => Outcome(Nil, "", Some(error), None) }
    }
    // A DataFrame keeps its first plan, so one that has run before would be its own reference.
    assert(enabled || !outcome.usesNative, "the plan for Spark alone has native nodes")
    outcome
  }

  protected def withConf[T](settings: (String, Any)*)(body: => T): T = {
    SparkSession.setActiveSession(spark)
    val before = settings.map { case (key, _) => key -> spark.conf.getAll.get(key) }
    settings.foreach { case (key, value) => spark.conf.set(key, value.toString) }
    try body
    finally
      before.foreach { case (key, value) =>
        value.fold(spark.conf.unset(key))(spark.conf.set(key, _))
      }
  }

  protected def newFolder(): String = Files.createTempDirectory(Differential.scratch, "data").resolve("t").toString

  /** Writes rows with Spark alone, and makes them a view over Parquet files. */
  protected def table(name: String, rows: => DataFrame): Unit =
    withConf(Settings.Enabled -> false) {
      val folder = newFolder()
      rows.write.parquet(folder)
      spark.read.parquet(folder).createOrReplaceTempView(name)
    }
}

object Differential {
  private[testing] val scratch = {
    val folder = Files.createTempDirectory("firesteel-test")
    sys.addShutdownHook(org.apache.commons.io.FileUtils.deleteQuietly(folder.toFile))
    folder
  }

  private[testing] lazy val root: SparkSession =
    ClassLoaders.using(ClassLoaders.rememberingMisses)(builder.config(ofLibraries).config(ofFaults).getOrCreate())

  private def ofFaults: Map[String, Any] = if (Faults.areOn) Faults.settings else Map.empty

  private def ofLibraries: Map[String, Any] =
    if (ClassLoaders.libraries.isEmpty) Map.empty else Lakehouse.settings

  private def builder = SparkSession
    .builder()
    .master("local[2]")
    .config("spark.sql.extensions", classOf[FiresteelExtension].getName)
    .config("spark.sql.shuffle.partitions", 3L)
    .config("spark.sql.warehouse.dir", scratch.resolve("warehouse").toString)
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", false)
    .config("spark.hadoop.fs.AbstractFileSystem.file.impl", classOf[CheckpointFileSystem].getName)
    // Spark's defaults would clear megabytes for each broadcast and each task.
    .config("spark.broadcast.blockSize", "64k")
    .config("spark.buffer.pageSize", "256k")
    .config("spark.sql.codegen.cache.maxEntries", 1000L)
    .config("spark.ui.retainedJobs", 100L)
    .config("spark.ui.retainedStages", 100L)
    .config("spark.sql.ui.retainedExecutions", 20L)
    // Or else each session would compile the same code anew, and ask the driver for each class.
    .config("spark.sql.artifact.isolation.enabled", false)
}

final case class Outcome(rows: Seq[Row], types: String, error: Option[Throwable], plan: Option[SparkPlan]) {

  /** All nodes of the final plan, with those of its stages and subqueries. */
  lazy val nodes: Seq[SparkPlan] = {
    def walk(node: SparkPlan): Seq[SparkPlan] = node +: (node match {
      case adaptive: AdaptiveSparkPlanExec => Seq(adaptive.executedPlan)
      case stage: QueryStageExec => Seq(stage.plan)
      case _ => node.children ++ node.subqueries
    }).flatMap(walk)
    plan.toSeq.flatMap(walk)
  }

  def onSpark: Seq[String] = nodes.filter {
    case _: NativeSupports | _: StateNode | _: QueryStageExec | _: WholeStageCodegenExec => false
    case node if stoodFor.exists(_ eq node) => false
    case node => !Outcome.Plumbing(node.nodeName)
  }.map(_.nodeName.trim)

  /** Spark's nodes that stay in the plan, but do no work. */
  private lazy val stoodFor: Seq[SparkPlan] = nodes.flatMap {
    case cache: NativeCacheScanExec => CachedTable.scan(cache.child)
    case stream @ (_: NativeStreamScanExec | _: NativeWatermarkExec) => stream.children
    case join: GroupedStreamJoinExec => join.children
    case _ => Nil
  }

  def usesNative: Boolean = nodes.exists(_.isInstanceOf[NativeSupports])

  def usesJvm: Boolean = nodes.exists(_.simpleString(Int.MaxValue).contains("jvm("))

  def metric(key: String): Long = nodes.flatMap(_.metrics.get(key)).map(_.value).sum

  def twinRows: Long = metric(NativeMetrics.TwinRows)

  /** Whether native code had called the JVM when the error was thrown. Failed tasks count nothing. */
  def failedInCallback: Boolean = causes.exists(_.getStackTrace.exists { caller =>
    caller.getClassName == classOf[NativeCall].getName && caller.getMethodName == "send"
  })

  private def causes: Seq[Throwable] = Iterator.iterate(error.orNull)(_.getCause).takeWhile(_ != null).toSeq

  /** From the outermost error to the innermost. */
  @nowarn("cat=deprecation") // Spark 3.5 has only the older name.
  def conditions: Seq[String] = causes.collect {
    case spark: SparkThrowable if spark.getErrorClass != null => spark.getErrorClass
  }

  /** The condition of the innermost error that has one, or else the class of the root cause. */
  def condition: Option[String] = conditions.lastOption.orElse(causes.lastOption.map(_.getClass.getName))

  def difference(expected: Outcome, ordered: Boolean): Option[String] = {
    def texts(outcome: Outcome) = if (ordered) outcome.rows.map(Outcome.text) else outcome.rows.map(Outcome.text).sorted
    lazy val (wanted, got) = (texts(expected), texts(this))
    if (condition != expected.condition) {
      Some(s"Spark gives ${expected.condition.getOrElse("rows")}, not ${error.getOrElse("rows")}")
    } else if (types != expected.types) Some(s"Spark gives ${expected.types}, not $types")
    else {
      Option.when(wanted != got) {
        val first = wanted.zipAll(got, "no row", "no row").find { case (a, b) => a != b }.get
        s"Spark gives ${first._1} among ${wanted.size} rows, not ${first._2} among ${got.size}"
      }
    }
  }
}

object Outcome {
  private val Plumbing = Set(
    "AdaptiveSparkPlan",
    "AQEShuffleRead",
    "EmptyRelation",
    "InputAdapter",
    "LocalTableScan",
    "ReusedExchange",
    "ReusedSubquery",
    "Subquery",
    "SubqueryBroadcast")

  /** Floats keep 12 digits, since the last bits of sums and transcendental functions may differ. */
  private def text(value: Any): String = value match {
    case row: Row => row.toSeq.map(text).mkString("(", ", ", ")")
    case bytes: Array[Byte] => bytes.mkString("bytes(", " ", ")")
    case map: collection.Map[_, _] =>
      map.toSeq.map { case (k, v) =>
        s"${text(k)}: ${text(v)}"
      }.sorted.mkString("{", ", ", "}")
    case items: collection.Seq[_] => items.map(text).mkString("[", ", ", "]")
    case string: String => s"'$string'"
    case number: Double => f"$number%.11e"
    case other => String.valueOf(other)
  }
}
