package io.firesteel.upstream

import java.util.{LinkedHashMap => JsonObject}

import scala.io.Source
import scala.jdk.CollectionConverters._

import com.fasterxml.jackson.databind.ObjectMapper
import org.scalactic.source.Position
import org.scalactic.{Bool, Prettifier}
import org.scalatest.exceptions.TestFailedException
import org.scalatest.{Args, Assertion, Assertions, DynaTags, Filter, Succeeded, Suite}
import sun.misc.Unsafe

import io.firesteel.{FiresteelExtension, Settings}

/**
 * Runs Spark's own suites for `dev/spark-suites`. Each line of input is a JSON request for one suite, and each line of
 * output has the outcomes of its tests.
 */
object SparkSuiteRunner {
  private val Switches: Map[String, String] =
    Map("spark.sql.extensions" -> classOf[FiresteelExtension].getName, Settings.ForceNative -> "true")

  @volatile private var recorder: SuiteRecorder = new SuiteRecorder(Set.empty)

  def main(arguments: Array[String]): Unit = {
    interceptAsserts()
    val (answers, json) = (System.out, new ObjectMapper)
    System.setOut(System.err)
    for (line <- Source.stdin.getLines()) {
      val request = json.readTree(line)
      if (request.get("firesteel").asBoolean) sys.props ++= Switches
      else sys.props --= Switches.keys
      def names(field: String) = request.get(field).elements.asScala.map(_.asText).toSet
      recorder = new SuiteRecorder(names("listed"))
      val outcomes = run(request.get("suite").asText, names("only"))
      answers.println(json.writeValueAsString(outcomes.asJava))
      answers.flush()
    }
    // Suites leave threads behind.
    sys.exit(0)
  }

  /** What a suite throws outside its tests ends the JVM, whose state is then unknown. */
  private def run(name: String, only: Set[String]): Seq[JsonObject[String, Any]] = {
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

  /** ScalaTest's `assert` is a macro that calls one helper, which a final field holds. */
  private def interceptAsserts(): Unit = {
    val helper = new Assertions.AssertionsHelper {
      override def macroAssert(test: Bool, clue: Any, show: Prettifier, at: Position): Assertion =
        try super.macroAssert(test, clue, show, at)
        catch { case failure: TestFailedException if recorder.passesOver(failure) => Succeeded }
    }
    val instance = classOf[Unsafe].getDeclaredField("theUnsafe")
    instance.setAccessible(true)
    val unsafe = instance.get(null).asInstanceOf[Unsafe]
    val field = Assertions.getClass.getDeclaredField("assertionsHelper")
    unsafe.putObject(unsafe.staticFieldBase(field), unsafe.staticFieldOffset(field), helper)
  }
}
