package io.firesteel.upstream

import java.io.{PrintWriter, StringWriter}
import java.util.{LinkedHashMap => JsonObject}

import scala.collection.mutable
import scala.util.Try

import org.scalatest.Reporter
import org.scalatest.events._

import io.firesteel.bridge.NativeUsage

/**
 * Collects the outcomes of one of Spark's suites.
 *
 * Many tests examine the plan first and the rows after it. So a test goes on after an `assert` that is known to fail,
 * and only a check of its rows can then give it another outcome.
 *
 * @param listed the places that are known to fail
 */
final class SuiteRecorder(listed: Set[String]) extends Reporter {
  import SuiteRecorder._

  val outcomes: mutable.Buffer[JsonObject[String, Any]] = mutable.Buffer.empty
  private var callsBefore: Long = 0
  @volatile private var passedOver: Option[Throwable] = None

  /** Whether the current test goes on after this failure of an `assert`. */
  def passesOver(failure: Throwable): Boolean = {
    if (passedOver.isEmpty && listed(place(failure))) passedOver = Some(failure)
    passedOver.isDefined
  }

  override def apply(event: Event): Unit = event match {
    case start: TestStarting =>
      System.err.println(s"=== ${start.suiteName}: ${start.testName}")
      callsBefore = NativeUsage.started.sum
      passedOver = None
    case ended: TestSucceeded => record(ended.testName, passedOver)
    case ended: TestFailed =>
      val thrown = ended.throwable
      record(ended.testName, thrown.filter(isAboutRows).orElse(passedOver).orElse(thrown))
    case _ =>
  }

  private def record(test: String, failure: Option[Throwable]): Unit = {
    val outcome = new JsonObject[String, Any]
    outcome.put("test", test)
    outcome.put("native", NativeUsage.started.sum > callsBefore)
    failure.foreach { error =>
      val trace = new StringWriter
      error.printStackTrace(new PrintWriter(trace))
      outcome.put("place", place(error))
      outcome.put("error", error.getClass.getSimpleName)
      outcome.put("trace", trace.toString)
    }
    outcomes += outcome
  }
}

private object SuiteRecorder {

  /** The files whose checks all suites share. A failure in one of them says little. */
  private val SharedChecks: String =
    "(QueryTest|SparkFunSuite|SQLTestUtils|SQLHelper|PlanTest|TestUtils|SparkPlanTest)\\.scala"

  private val QuotedPlace = """org\.apache\.spark\.\S+\((\w+Suite\.scala:\d+)\)""".r

  private def isAboutRows(error: Throwable): Boolean =
    error.getStackTrace.exists(_.getMethodName.matches("check(Answer|Dataset).*")) ||
      String.valueOf(error.getMessage).contains("== Results ==")

  /** The innermost line of a test's own code. */
  private def place(error: Throwable): String = {
    val thrownAt = placeInStack(error)
    // A test of a stream throws every failure from one line, and has the stack of its cause in the message.
    val quoted = QuotedPlace.findFirstMatchIn(String.valueOf(error.getMessage)).map(_.group(1))
    quoted.filter(_ => thrownAt.startsWith("StreamTest.scala")).getOrElse(thrownAt)
  }

  private def placeInStack(error: Throwable): String =
    error.getStackTrace
      .find(caller => isInTestJar(caller) && !caller.getFileName.matches(SharedChecks))
      .fold("unknown")(caller => s"${caller.getFileName}:${caller.getLineNumber}")

  private def isInTestJar(caller: StackTraceElement): Boolean =
    caller.getClassName.startsWith("org.apache.spark.") && caller.getFileName != null &&
      Try(Class.forName(caller.getClassName).getProtectionDomain.getCodeSource.getLocation).toOption
        .exists(_.getPath.matches(".*-tests(\\.jar|/)"))
}
