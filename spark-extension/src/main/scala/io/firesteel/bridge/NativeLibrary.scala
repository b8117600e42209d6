package io.firesteel.bridge

import java.nio.file.{Files, Path, StandardCopyOption}
import java.util.Locale

import scala.jdk.CollectionConverters._
import scala.util.Using
import scala.util.control.NonFatal

import org.slf4j.LoggerFactory

import io.firesteel.NativeException

/** Loads the library inside the jar, once for all sessions of a JVM. */
object NativeLibrary {

  /** The part of x86-64-v3 that tells it from older levels, as Linux names it. */
  private val instructions: Set[String] = Set("avx2", "bmi1", "bmi2", "fma", "movbe")

  private lazy val failure: Option[String] =
    try {
      load()
      None
    } catch {
      case error @ (NonFatal(_) | _: LinkageError) => Some(error.getMessage)
    }

  /** The first call warns if the library cannot be used. */
  lazy val isAvailable: Boolean = {
    failure.foreach { reason =>
      LoggerFactory
        .getLogger("io.firesteel.Firesteel")
        .warn(s"Firesteel is off, and queries run on Spark. Its library did not load: $reason")
    }
    failure.isEmpty
  }

  def require(): Unit = failure.foreach { reason =>
    throw new NativeException(s"Firesteel's library loaded on the driver but not here: $reason")
  }

  private def load(): Unit = {
    val platform = s"${sys.props("os.name")}-${sys.props("os.arch")}".toLowerCase(Locale.ROOT)
    val resource = Option(getClass.getResource(s"/native/$platform/libfiresteel.so"))
      .getOrElse(throw new NativeException(s"the jar has none for $platform"))
    checkProcessor()
    val copy = Files.createTempFile("libfiresteel", ".so")
    try {
      Using.resource(resource.openStream())(Files.copy(
        _,
        copy,
        StandardCopyOption.REPLACE_EXISTING))
      System.load(copy.toString)
    } finally Files.delete(copy)
    JniBridge.startLogging(JniBridge.enabledLevel)
  }

  private def checkProcessor(): Unit = {
    val flags = Files.readAllLines(Path.of("/proc/cpuinfo")).asScala.find(_.startsWith("flags"))
    val missing = instructions -- flags.toSeq.flatMap(_.split("\\s+"))
    if (missing.nonEmpty)
      throw new NativeException(s"the processor lacks ${missing.mkString(", ")}")
  }
}
