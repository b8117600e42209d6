package io.firesteel

import java.util.ResourceBundle

import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.SparkSessionExtensions
import org.slf4j.LoggerFactory

import io.firesteel.plugins.Plugins
import io.firesteel.reflection.PrivateMembers

/** The value of `spark.sql.extensions` that turns Firesteel on. */
class FiresteelExtension extends (SparkSessionExtensions => Unit) {

  /** The jar may be on the wrong Scala, so until the versions are checked this calls little but Java's library. */
  override def apply(extensions: SparkSessionExtensions): Unit = {
    val build = ResourceBundle.getBundle("io.firesteel.build")
    val built = s"${build.getString("spark")}_${build.getString("scala")}"
    val scalaVersion = scala.util.Properties.versionNumberString
    val running = s"${line(SPARK_VERSION)}_${line(scalaVersion)}"
    if (built == running) Injection(extensions)
    else
      LoggerFactory
        .getLogger("io.firesteel.Firesteel")
        .warn(
          s"Firesteel is off, and queries run on Spark. This jar is firesteel-spark$built, but " +
            s"Spark $SPARK_VERSION needs firesteel-spark$running-${build.getString("version")}.jar. " +
            "There are jars for Spark 3.5 with Scala 2.12, and for Spark 4.0 to 4.3.")
  }

  private def line(version: String): String = version.replaceFirst("^(\\d+\\.\\d+).*", "$1")
}

/** A class of its own, so that none of this is linked on a Spark that the jar was not built for. */
private object Injection {
  def apply(extensions: SparkSessionExtensions): Unit = {
    PrivateMembers.probe()
    Passes.inject(extensions)
    Plugins.register(extensions)
  }
}
