package io.firesteel.bridge

/**
 * What the native library holds in this JVM.
 *
 * @param bytes allocated now, as the allocator counts them
 * @param peakBytes the most that was allocated since the last reading
 * @param calls native plans that have started and not ended
 */
final case class NativeUsage(bytes: Long, peakBytes: Long, calls: Long)

object NativeUsage {
  def read(): NativeUsage = {
    NativeLibrary.require()
    val fields = JniBridge.usage()
    NativeUsage(fields(0), fields(1), fields(2))
  }
}
