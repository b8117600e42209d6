package io.firesteel.bridge

import java.io.InputStream
import java.nio.file.{Files, Path, StandardCopyOption}
import java.util.Locale

import scala.jdk.CollectionConverters._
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

  /** Copies a library to the temporary folder, for as long as `open` takes. */
  def withCopy[T](content: InputStream)(open: String => T): T = {
    val copy = Files.createTempFile("libfiresteel", ".so")
    try {
      Files.copy(content, copy, StandardCopyOption.REPLACE_EXISTING)
      if (!copy.toFile.setExecutable(true) || !Files.isExecutable(copy))
        throw new NativeException(
          s"the temporary folder ${copy.getParent} is mounted noexec; choose another with " +
            "-Djava.io.tmpdir in spark.driver.extraJavaOptions and spark.executor.extraJavaOptions")
      open(copy.toString)
    } finally {
      content.close()
      Files.delete(copy)
    }
  }

  private def load(): Unit = {
    val platform = s"${sys.props("os.name")}-${sys.props("os.arch")}".toLowerCase(Locale.ROOT)
    val resource = Option(getClass.getResource(s"/native/$platform/libfiresteel.so")).getOrElse {
      throw new NativeException(s"the jar has none for $platform; run on Linux on x86-64")
    }
    checkProcessor()
    withCopy(resource.openStream())(System.load)
    JniBridge.startLogging(JniBridge.enabledLevel)
  }

  private def checkProcessor(): Unit = {
    val flags = Files.readAllLines(Path.of("/proc/cpuinfo")).asScala.find(_.startsWith("flags"))
    val missing = instructions -- flags.toSeq.flatMap(_.split("\\s+"))
    if (missing.nonEmpty)
      throw new NativeException(
        s"the processor lacks ${missing.mkString(", ")}; run on one with AVX2")
  }
}
