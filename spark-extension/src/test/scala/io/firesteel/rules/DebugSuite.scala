package io.firesteel.rules

import java.io.ByteArrayOutputStream

import org.apache.spark.sql.execution.debug.DebugQuery
import org.apache.spark.sql.functions.broadcast

import io.firesteel.testing.Differential

class DebugSuite extends Differential {
  test("debug(), which puts a node above each other, runs over a broadcast and a cached table") {
    withConf("spark.sql.adaptive.enabled" -> false) {
      val cached = spark.range(0, 70, 7).cache()
      try {
        val printed = new ByteArrayOutputStream
        Console.withOut(printed)(cached.join(broadcast(spark.range(30)), "id").debug())
        for (text <- Seq("Results returned: 5", "NativeBroadcastHashJoin", "NativeCacheScan"))
          assert(printed.toString.contains(text))
      } finally cached.unpersist()
    }
  }
}
