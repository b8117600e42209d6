package io.firesteel.upstream

import org.scalatest.Args
import org.scalatest.funsuite.AnyFunSuite

class SuiteRecorderSuite extends AnyFunSuite {
  test("after a listed assert, only a check of rows gives a test another outcome") {
    // No line here is in Spark's test jar, so each failure's place is unknown.
    val recorder = new SuiteRecorder(listed = Set("unknown"))
    val suite = new AnyFunSuite {
      private def examinePlan(): Boolean = recorder.passesOver(new AssertionError)
      private def checkAnswer(): Unit = throw new ArithmeticException

      test("goes on to its end")(examinePlan())
      test("stumbles over the missing node")(if (examinePlan()) Nil.head)
      test("has wrong rows")(if (examinePlan()) checkAnswer())
      test("passes")(succeed)
    }
    suite.run(None, Args(recorder)).waitUntilCompleted()
    assert(
      recorder.outcomes.map(_.getOrDefault("error", "none")) ==
        Seq("AssertionError", "AssertionError", "ArithmeticException", "none"))
  }

  test("an assert that is not listed ends its test") {
    assert(!new SuiteRecorder(listed = Set("JoinSuite.scala:7")).passesOver(new AssertionError))
  }
}
