package io.firesteel.bridge

import org.slf4j.event.Level
import org.slf4j.{Logger, LoggerFactory}

/** The native entry points. They can be called once [[NativeLibrary]] has loaded. */
private[bridge] object JniBridge {
  private val logger: Logger = LoggerFactory.getLogger("io.firesteel.native")

  /** In the order of Rust's levels, which count from 1. */
  private val levels: Seq[Level] = Seq(Level.ERROR, Level.WARN, Level.INFO, Level.DEBUG, Level.TRACE)

  /** Starts a `PhysicalPlanNode` for a `TaskDefinition`, and returns a handle. */
  @native def callNative(plan: Array[Byte], task: Array[Byte], callbacks: NativeCall): Long

  /** The address of an `ArrowArray` that lives until the handle's next use, or 0 at the end. */
  @native def nextBatch(handle: Long): Long

  /** Frees a call, and returns its metrics as triples of node, metric and amount. */
  @native def finalizeNative(handle: Long): Array[Long]

  /** Lets go of what the executor has kept for the sake of a task. */
  @native def endTask(task: Long): Unit

  /** The fields of [[NativeUsage]]. */
  @native def usage(): Array[Long]

  /** Gives freed native memory back to the system. */
  @native def purge(): Unit

  /** About how much of the process native code takes. */
  @native def resident(): Long

  /** Gives the pages of an array of zeros back to the system, unless that refuses. */
  @native def vacate(zeros: Array[Byte]): Boolean

  @native def startLogging(level: Int): Unit

  def enabledLevel: Int = levels.count(logger.isEnabledForLevel)

  /** Called from Rust. */
  def forward(level: Int, message: String): Unit = logger.atLevel(levels(level - 1)).log(message)
}
