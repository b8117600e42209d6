package io.firesteel

import java.util.ResourceBundle

import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.{ColumnarRule, SparkPlan}
import org.slf4j.LoggerFactory

import io.firesteel.plan.Fallback
import io.firesteel.plugins.Plugins
import io.firesteel.rules._

/** The value of `spark.sql.extensions` that turns Firesteel on. */
class FiresteelExtension extends (SparkSessionExtensions => Unit) {

  /** This may run on another Scala than it was built for, so it keeps to Java's library. */
  override def apply(extensions: SparkSessionExtensions): Unit = {
    val build = ResourceBundle.getBundle("io.firesteel.build")
    val built = s"${build.getString("spark")}_${build.getString("scala")}"
    val scalaVersion = scala.util.Properties.versionNumberString
    val running = s"${line(SPARK_VERSION)}_${line(scalaVersion)}"
    if (built == running) Injection(extensions)
    else LoggerFactory.getLogger("io.firesteel.Firesteel").warn(
      s"Firesteel is off, and queries run on Spark. This jar is firesteel-spark$built, but " +
        s"Spark $SPARK_VERSION needs firesteel-spark$running-${build.getString("version")}.jar. " +
        "There are jars for Spark 3.5 with Scala 2.12, and for Spark 4.0 to 4.3.")
  }

  private def line(version: String): String = version.replaceFirst("^(\\d+\\.\\d+).*", "$1")
}

private object Injection {
  def apply(extensions: SparkSessionExtensions): Unit = {
    extensions.injectPostHocResolutionRule(_ => new Guarded("ExplainRule", ExplainRule))
    extensions.injectPostHocResolutionRule(_ => new Guarded("DeltaWriteRule", new DeltaWriteRule))
    extensions.injectPostHocResolutionRule(spark => new Guarded("CacheRule", new CacheRule(spark)))
    extensions.injectPostHocResolutionRule(_ => new Guarded("FileSinkRule", FileSinkRule))
    extensions.injectQueryStagePrepRule(_ => new Guarded("SeededRandomness", SeededRandomness))
    extensions.injectQueryStagePrepRule(_ => new Guarded("KeyFilterRule", KeyFilterRule))
    Plugins.register(extensions)
    extensions.injectColumnar { _ =>
      new ColumnarRule {
        override val preColumnarTransitions: Rule[SparkPlan] = new Guarded("NativeRule", NativeRule)

        override val postColumnarTransitions: Rule[SparkPlan] =
          new Guarded("ColumnarInputRule", AfterTransitions)
      }
    }
  }

  private object AfterTransitions extends Rule[SparkPlan] {
    override def apply(plan: SparkPlan): SparkPlan = {
      Fallback.whilePlanning(ExplainHook.update(plan))(_ => ())
      ColumnarInputRule(plan)
    }
  }
}
