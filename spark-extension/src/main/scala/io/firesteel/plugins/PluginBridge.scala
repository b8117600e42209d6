package io.firesteel.plugins

import io.firesteel.bridge.LiveTask

/** The native entry points for plug-ins. A [[Library]] must have loaded first. */
private[plugins] object PluginBridge {

  /** Opens a library, which plans then name by `key`, and returns its `PluginDescription`. */
  @native def load(key: String, path: String): Array[Byte]

  /** Takes a `PluginCall`, and returns a `BoundPluginCall`. */
  @native def bind(call: Array[Byte]): Array[Byte]

  /** Takes a row chunk of the arguments that are not constant, and returns one of results. */
  @native def evaluate(handle: Long, chunk: Array[Byte], task: LiveTask): Array[Byte]

  @native def release(handle: Long): Unit
}
