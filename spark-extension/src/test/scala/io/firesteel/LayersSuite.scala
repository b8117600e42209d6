package io.firesteel

import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.scalatest.funsuite.AnyFunSuite

/** The packages have no cycles: each imports only those before it. */
class LayersSuite extends AnyFunSuite {
  private val SparksPackage = "org.apache.spark.sql.execution.firesteel"

  private val layers: Seq[String] = Seq(
    SparksPackage,
    "io.firesteel.proto",
    "io.firesteel.reflection",
    "io.firesteel.bridge",
    "io.firesteel.plugins",
    "io.firesteel.plan",
    "io.firesteel.expressions",
    "io.firesteel.runtime",
    s"$SparksPackage.exchange",
    "io.firesteel.sources",
    "io.firesteel.sinks",
    "io.firesteel.cache",
    "io.firesteel.python",
    "io.firesteel.operators",
    "io.firesteel.rules",
    "io.firesteel"
  )

  /** Public names of the root package, which any layer may use, and which use none. */
  private val foundations: Set[String] = Set("Settings.scala", "NativeException.scala")

  private def layerOf(name: String): Option[Int] =
    layers.filter(layer => s"$name.".startsWith(s"$layer.")).sortBy(-_.length).headOption
      .map(layers.indexOf)

  test("each package imports only earlier ones") {
    val sources = Seq("spark-extension/src/main/scala", "spark-shims").flatMap { folder =>
      Using.resource(Files.walk(Path.of(folder)))(_.iterator.asScala.toList)
    }.filter(_.toString.endsWith(".scala"))
    val upwards = for {
      source <- sources
      text = Files.readString(source)
      declared = "(?m)^package ([\\w.]+)".r.findFirstMatchIn(text).get.group(1)
      own = if (foundations(source.getFileName.toString)) 0 else layers.indexOf(declared)
      imported <- "(?m)^import ([\\w.]+)".r.findAllMatchIn(text).map(_.group(1))
      if !imported.matches("""io\.firesteel\.(Settings|NativeException|)""")
      if layerOf(imported).exists(_ > own)
    } yield s"${source.getFileName} imports $imported"
    assert(sources.size > 50 && upwards.isEmpty)
  }
}
