package io.firesteel.bridge

import java.util.concurrent.atomic.LongAdder

/**
 * What the native library holds in this JVM.
 *
 * @param bytes allocated now, as the allocator counts them
 * @param peakBytes the most that was allocated since the last reading
 * @param calls native plans that have started and not ended
 */
final case class NativeUsage(bytes: Long, peakBytes: Long, calls: Long)

object NativeUsage {

  /** Counts every native plan that has started in this JVM. */
  private[firesteel] val started: LongAdder = new LongAdder

  def read(): NativeUsage = {
    NativeLibrary.require()
    val fields = JniBridge.usage()
    NativeUsage(fields(0), fields(1), fields(2))
  }
}
