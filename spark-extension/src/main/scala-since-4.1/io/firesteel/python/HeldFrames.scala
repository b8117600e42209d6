package io.firesteel.python

import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.execution.python.HybridRowQueue
import org.apache.spark.unsafe.Platform

import io.firesteel.proto.PythonRecordKind

/**
 * The columns that wait while a Python function computes more. It may read all of its input first, so they wait in
 * Spark's own queue, which can spill. To that queue a frame is a row without fields.
 */
final class HeldFrames(task: TaskContext) {
  private val queue: HybridRowQueue = HybridRowQueue(Internals.memoryManager(task), 0)

  /** How many rows of results have been output without their held columns so far. */
  private var unmatched: Long = 0

  task.addTaskCompletionListener[Unit](_ => queue.close())

  /** Keeps the frames as they come, and passes on the rest. */
  def takenFrom(records: Iterator[PythonRecord]): Iterator[Array[Byte]] = records.flatMap { record =>
    if (record.kind != PythonRecordKind.HELD_FRAME) Some(record.bytes)
    else {
      val frame = new UnsafeRow(0)
      frame.pointTo(record.bytes, record.bytes.length)
      queue.add(frame)
      None
    }
  }

  /** Outputs each result, followed by the frames that hold the other columns of its rows. */
  def after(results: Iterator[Result]): Iterator[Array[Byte]] = results.flatMap { result =>
    unmatched += result.rows
    val frames = Iterator.continually(unmatched).takeWhile(_ > 0).map(_ => nextFrame())
    Iterator.single(result.record) ++ frames
  }

  private def nextFrame(): Array[Byte] = {
    val frame = queue.remove()
    unmatched -= Platform.getInt(frame.getBaseObject, frame.getBaseOffset)
    PythonRecord.encode(PythonRecordKind.HELD_FRAME, frame.getSizeInBytes)(
      frame.writeToMemory(_, Platform.BYTE_ARRAY_OFFSET.toLong))
  }
}
