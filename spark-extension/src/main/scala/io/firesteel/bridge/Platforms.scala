package io.firesteel.bridge

import java.io.InputStream
import java.nio.file.{Files, Path}
import java.util.Locale

import scala.io.{Codec, Source}
import scala.jdk.CollectionConverters._
import scala.util.Using

import io.firesteel.NativeException

/** The jar's libraries for this machine. `platforms.csv` lists the platforms, for the build too. */
object Platforms {
  private val name: String =
    s"${sys.props("os.name")}-${sys.props("os.arch")}".toLowerCase(Locale.ROOT).replace(" ", "")

  /** What each platform's library needs of the processor, as Linux names it. */
  private lazy val instructions: Map[String, Set[String]] =
    Using.resource(Source.fromURL(getClass.getResource("/io/firesteel/platforms.csv"))(Codec.UTF8)) {
      _.getLines()
        .drop(1)
        .map(_.split(",", -1))
        .map { row =>
          row.head -> row.last.split(' ').filter(_.nonEmpty).toSet
        }
        .toMap
    }

  def library(stem: String): InputStream = {
    def on(platform: String) = s"/native/$platform/${System.mapLibraryName(stem)}"
    val resource = Option(getClass.getResource(on(name))).getOrElse {
      val built = instructions.keys.filter(other => getClass.getResource(on(other)) != null)
      val remedy =
        if (instructions.contains(name)) s"build it with dev/build --platform $name"
        else s"run on ${built.mkString(" or ")}"
      throw new NativeException(s"the jar has none for $name; $remedy")
    }
    checkProcessor(instructions(name))
    resource.openStream()
  }

  private def checkProcessor(needed: Set[String]): Unit = if (needed.nonEmpty) {
    val flags = Files.readAllLines(Path.of("/proc/cpuinfo")).asScala.find(_.startsWith("flags"))
    val missing = needed -- flags.toSeq.flatMap(_.split("\\s+"))
    if (missing.nonEmpty)
      throw new NativeException(s"the processor lacks ${missing.mkString(", ")}; run on a newer one")
  }
}
