package io.firesteel.bridge

import scala.collection.mutable.ArrayBuffer
import scala.jdk.CollectionConverters._

import org.apache.spark.sql.execution.firesteel.Internals

import io.firesteel.proto.{Metric, CallbackRequest, TaskDefinition}

/** One run of a native plan. In a task, it ends with the task at the latest. */
final class NativeCall(program: Program, partition: Int, inputs: Map[Long, () => JvmCallback])
    extends LiveTask
    with AutoCloseable {
  private val instances: ArrayBuffer[JvmCallback] = ArrayBuffer.empty
  private var closed: Boolean = false

  val handle: Long = {
    NativeLibrary.require()
    NativeUsage.started.increment()
    task.foreach(NativeTasks.admit(_, program.memoryLimit))
    program.callbacks.values.foreach(_.prepare())
    val definition =
      TaskDefinition
        .newBuilder()
        .setPartition(partition)
        .setMemoryLimit(program.memoryLimit.bytes)
        .addAllSpillFolders(Internals.localFolders.asJava)
        .setEncryptSpills(Internals.encryptsLocalFiles)
        .setTaskId(task.fold(-1L)(_.taskAttemptId()))
        .setSlots(Internals.taskSlots)
    if (task.isDefined) definition.setContainerCallback(NativeCall.ContainerCallback)
    if (task.isDefined && Internals.offHeapBytes.isDefined)
      definition.setMemoryCallback(NativeCall.MemoryCallback)
    JniBridge.callNative(program.plan, definition.build().toByteArray, this)
  }
  task.foreach(_.addTaskCompletionListener[Unit](_ => close()))

  /** Reads the next batch into `records`, or returns false at the end. */
  def nextBatch(records: Records): Boolean = synchronized {
    val address = if (closed) 0L else JniBridge.nextBatch(handle)
    if (address == 0L) close() else records.load(address)
    address != 0L
  }

  override def close(): Unit = synchronized {
    if (!closed) {
      closed = true
      JniBridge.finalizeNative(handle).grouped(3).foreach { triple =>
        val (node, metric, amount) = (triple(0), Metric.forNumber(triple(1).toInt), triple(2))
        program.metrics.get(node).foreach(_.add(metric, amount))
      }
      instances.foreach(_.close())
      instances.clear()
    }
  }

  /** Called from Rust. */
  def open(callback: Long): Int = {
    val opened =
      if (callback == NativeCall.MemoryCallback) new OffHeapGrant(Internals.memoryManager(task.get))
      else if (callback == NativeCall.ContainerCallback) container
      else inputs.get(callback).fold(program.callbacks(callback).open(partition))(_.apply())
    instances += opened
    instances.size - 1
  }

  private def container: JvmCallback = (_, wanted) => {
    task.foreach(NativeTasks.noteWork)
    Longs.write(Container.reserve(program.memoryLimit, Longs.read(wanted).head))
  }

  /** Called from Rust. */
  def send(instance: Int, request: Int, payload: Array[Byte]): Array[Byte] =
    instances(instance).answer(CallbackRequest.forNumber(request), payload)
}

private[firesteel] object NativeCall {

  /**
   * The ids of the callbacks that every call has. They are negative because a plan numbers its own from 1, and 0 is
   * what protobuf gives for a field that is not set.
   */
  val MemoryCallback: Long = -1L
  val ContainerCallback: Long = -2L
}
