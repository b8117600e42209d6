package io.firesteel.expressions.general

import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}

import io.firesteel.expressions.kernel.{Family, Kernel, Translation}
import io.firesteel.plugins.PluginCall

/** Calls of plug-ins. The kernel's twin gets no rows, and exists only to carry the library to the executors. */
object PluginCalls extends Family {
  override val translations: PartialFunction[Expression, Translation] = { case call: PluginCall =>
    val name = if (call.function.deterministic) "plugin" else "volatile_plugin"
    val address = Seq(Literal(call.function.library.key), Literal(call.function.name))
    Kernel.withTwin(name, call).copy(arguments = address ++ call.arguments).eager
  }
}
