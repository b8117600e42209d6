package io.firesteel.generated.plans

import scala.util.control.NonFatal
import scala.util.{Failure, Success, Try}

import org.apache.spark.firesteel.Faults
import org.apache.spark.sql.catalyst.CatalystTypeConverters
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.{QueryExecution, SQLExecution}
import org.apache.spark.sql.{Row, SparkSession}

import io.firesteel.Settings
import io.firesteel.testing.Outcome

/** How a plan's two runs compare. */
sealed abstract class Finding(val label: String)

object Finding {
  final case class SameRows(whollyNative: Boolean) extends Finding("same rows")
  case object SameError extends Finding("same error")
  case object OtherError extends Finding("another of several errors")
  case object LookedAhead extends Finding("Spark failed past a limit")
  case object Unsteady extends Finding("Spark's outcome varies between runs")
  final case class Differs(how: String) extends Finding("differing")
}

/** Runs plans on both engines, in a session of its own. */
final class Referee(spark: SparkSession) {
  import Finding._
  import Referee._

  spark.udf.register("halved", Halved)

  def runNatively(plan: Plan): Unit = analyse(plan).foreach(run(_, enabled = true))

  /** Only Firesteel's run meets the faults. */
  def judge(plan: Plan, faults: Option[Faults]): Finding =
    analyse(plan) match {
      case Failure(error) => Differs(s"the query is not valid: ${error.getMessage.take(400)}")
      case Success(query) =>
        def natively: Outcome = run(query, enabled = true)
        val actual = faults.fold(natively)(_.during(spark.sparkContext)(natively))
        val expected = run(query, enabled = false)
        def agreeOnAnotherRun: Boolean = !compare(plan, run(query, enabled = false), actual).isInstanceOf[Differs]
        compare(plan, expected, actual) match {
          case _: Differs if Iterator.fill(Retries)(agreeOnAnotherRun).contains(true) => Unsteady
          case finding => finding
        }
    }

  private def analyse(plan: Plan): Try[QueryExecution] = {
    SparkSession.setActiveSession(spark)
    plan.settings.foreach { case (key, value) => spark.conf.set(key, value.toString) }
    Try(spark.sql(plan.sql).queryExecution)
  }

  private def compare(plan: Plan, expected: Outcome, actual: Outcome): Finding = {
    def comparable(outcome: Outcome): Outcome =
      if (plan.countOnly) outcome.copy(rows = outcome.rows.map(_ => Row.empty)) else outcome
    def failsOnData(outcome: Outcome): Boolean =
      outcome.condition.exists(condition => DataErrors.exists(condition.contains))
    comparable(actual).difference(comparable(expected), plan.isSorted) match {
      case None if actual.error.isDefined => SameError
      case None => SameRows(actual.usesNative && actual.onSpark.isEmpty)
      case _ if plan.hazards > 1 && failsOnData(expected) && failsOnData(actual) => OtherError
      case _ if plan.stopsEarly && failsOnData(expected) && actual.error.isEmpty => LookedAhead
      case Some(_) if expected.condition != actual.condition =>
        def name(outcome: Outcome): String = outcome.condition.getOrElse("rows")
        val detail = actual.error.filterNot(_ => failsOnData(actual)).fold("")(error => s": $error")
        Differs(s"Spark gives ${name(expected)}, not ${name(actual)}${detail.take(600)}")
      case Some(difference) => Differs(difference.take(600))
    }
  }

  /** Skips what `collect` spends on listeners and encoders, which is much for so small a query. */
  private def run(query: QueryExecution, enabled: Boolean): Outcome =
    try {
      spark.conf.set(Settings.Enabled, enabled)
      // Firesteel has no logical rules, so one optimised plan serves both engines.
      val physical = new QueryExecution(query.sparkSession, query.analyzed) {
        override lazy val optimizedPlan: LogicalPlan = query.optimizedPlan
      }.executedPlan
      val rows = SQLExecution.withSQLConfPropagated(query.sparkSession)(physical.executeCollect())
      val convert = CatalystTypeConverters.createToScalaConverter(physical.schema)
      val converted = rows.map(row => withoutSignedZeros(convert(row).asInstanceOf[Row])).toSeq
      Outcome(converted, physical.schema.catalogString, None, Some(physical))
    } catch { case NonFatal(error) => Outcome(Nil, "", Some(error), None) }
}

private[firesteel] object Referee {
  private val Retries: Int = 4

  private val Halved: Int => Int = _ / 2

  /** Parts of the conditions that the hazardous forms raise. */
  private val DataErrors: Seq[String] = Seq(
    "_BY_ZERO",
    "CAST_INVALID_INPUT",
    "_OVERFLOW",
    "INVALID_ARRAY_INDEX",
    "INVALID_INDEX_OF_ZERO",
    "INVALID_PARAMETER_VALUE.START",
    "NUMERIC_VALUE_OUT_OF_RANGE",
    "USER_RAISED_EXCEPTION")

  private def withoutSignedZeros(row: Row): Row = Row.fromSeq(row.toSeq.map {
    case number: Double => number + 0.0
    case other => other
  })
}
