package io.firesteel.bridge

import org.apache.spark.memory.{MemoryConsumer, MemoryMode, TaskMemoryManager}

import io.firesteel.proto.CallbackRequest

/** The part of Spark's off-heap memory that one native call holds. */
private final class OffHeapGrant(manager: TaskMemoryManager)
    extends MemoryConsumer(manager, manager.pageSizeBytes, MemoryMode.OFF_HEAP)
    with JvmCallback {
  @volatile private var askedToSpill: Boolean = false

  /**
   * Spark calls this when another operator needs memory. The native call may be blocked on that operator's rows, so it
   * cannot spill now. Its next request for more is refused instead, which makes it spill then.
   */
  override def spill(size: Long, trigger: MemoryConsumer): Long = {
    if (trigger ne this) askedToSpill = true
    0L
  }

  override def answer(request: CallbackRequest, payload: Array[Byte]): Array[Byte] = {
    val more = Longs.read(payload).head - getUsed
    if (more < 0) freeMemory(-more) else if (!askedToSpill) acquireMemory(more)
    if (more < 0 || getUsed == 0) askedToSpill = false
    Longs.write(getUsed)
  }

  override def close(): Unit = freeMemory(getUsed)
}
