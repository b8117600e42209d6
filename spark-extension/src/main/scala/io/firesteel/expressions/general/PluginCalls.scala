package io.firesteel.expressions.general

import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}

import io.firesteel.expressions.kernel.{Family, Kernel, Translation}
import io.firesteel.plugins.PluginCall

/** The kernel never asks its twin, which is there to take the library to the executors. */
object PluginCalls extends Family {
  override val translations: PartialFunction[Expression, Translation] = { case call: PluginCall =>
    val name = if (call.function.deterministic) "plugin" else "volatile_plugin"
    val address = Seq(Literal(call.function.library.key), Literal(call.function.name))
    Kernel.asking(name, call).copy(arguments = address ++ call.arguments).eager
  }
}
