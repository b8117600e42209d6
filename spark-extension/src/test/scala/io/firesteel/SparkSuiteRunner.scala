package io.firesteel

import java.io.{PrintWriter, StringWriter}
import java.util.{LinkedHashMap => JsonObject}

import scala.collection.mutable
import scala.io.Source
import scala.jdk.CollectionConverters._
import scala.util.Try

import com.fasterxml.jackson.databind.ObjectMapper
import org.scalatest.events._
import org.scalatest.{Args, DynaTags, Filter, Reporter, Suite}

import io.firesteel.bridge.NativeUsage

/**
 * Runs Spark's own suites for `dev/spark-suites`. Each line of input is a JSON request for one
 * suite, and each line of output has the outcomes of its tests.
 */
object SparkSuiteRunner {
  private val Switches: Map[String, String] = Map(
    "spark.sql.extensions" -> classOf[FiresteelExtension].getName,
    Settings.ForceNative -> "true")

  def main(arguments: Array[String]): Unit = {
    val (answers, json) = (System.out, new ObjectMapper)
    System.setOut(System.err)
    for (line <- Source.stdin.getLines()) {
      val request = json.readTree(line)
      if (request.get("firesteel").asBoolean) sys.props ++= Switches
      else sys.props --= Switches.keys
      val only = request.get("only").elements.asScala.map(_.asText).toSet
      answers.println(json.writeValueAsString(run(request.get("suite").asText, only).asJava))
      answers.flush()
    }
    // Suites leave threads behind.
    sys.exit(0)
  }

  /** What a suite throws outside its tests ends the JVM, whose state is then unknown. */
  private def run(name: String, only: Set[String]): Seq[JsonObject[String, Any]] = {
    val recorder = new Recorder
    try {
      val suite = Class.forName(name).getConstructor().newInstance().asInstanceOf[Suite]
      val tags = DynaTags(Map.empty, Map(suite.suiteId -> only.map(_ -> Set("chosen")).toMap))
      val filter = if (only.isEmpty) Filter() else Filter(Some(Set("chosen")), dynaTags = tags)
      suite.run(None, Args(recorder, filter = filter)).waitUntilCompleted()
    } catch {
      case error: Throwable =>
        error.printStackTrace()
        Runtime.getRuntime.halt(1)
    }
    recorder.outcomes.toSeq
  }
}

private final class Recorder extends Reporter {
  val outcomes: mutable.Buffer[JsonObject[String, Any]] = mutable.Buffer.empty
  private var callsBefore: Long = 0

  /** The files whose checks all suites share. A failure in one of them says little. */
  private val SharedChecks =
    "(QueryTest|SparkFunSuite|SQLTestUtils|SQLHelper|PlanTest|TestUtils|SparkPlanTest)\\.scala"

  override def apply(event: Event): Unit = event match {
    case start: TestStarting =>
      System.err.println(s"=== ${start.suiteName}: ${start.testName}")
      callsBefore = NativeUsage.started.sum
    case passed: TestSucceeded => record(passed.testName, None)
    case failed: TestFailed => record(failed.testName, failed.throwable)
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

  /** The innermost line of a test's own code. */
  private def place(error: Throwable): String =
    error.getStackTrace.find(frame =>
      isInTestJar(frame) && !frame.getFileName.matches(SharedChecks))
      .fold("unknown")(frame => s"${frame.getFileName}:${frame.getLineNumber}")

  private def isInTestJar(frame: StackTraceElement): Boolean =
    frame.getClassName.startsWith("org.apache.spark.") && frame.getFileName != null &&
      Try(Class.forName(frame.getClassName).getProtectionDomain.getCodeSource.getLocation)
        .toOption.exists(_.getPath.matches(".*-tests(\\.jar|/)"))
}
