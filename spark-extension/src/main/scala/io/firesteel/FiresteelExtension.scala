package io.firesteel

import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.{ColumnarRule, SparkPlan}

import io.firesteel.plan.{KeyFilterRule, NativeRule}
import io.firesteel.plugins.Plugins

/** The value of `spark.sql.extensions` that turns Firesteel on. */
class FiresteelExtension extends (SparkSessionExtensions => Unit) {
  override def apply(extensions: SparkSessionExtensions): Unit = {
    extensions.injectQueryStagePrepRule(_ => KeyFilterRule)
    Plugins.register(extensions)
    extensions.injectColumnar { _ =>
      new ColumnarRule {
        override def preColumnarTransitions: Rule[SparkPlan] = NativeRule
      }
    }
  }
}
