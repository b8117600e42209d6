package io.firesteel.bridge

import java.lang.management.{ManagementFactory, MemoryPoolMXBean}
import java.lang.ref.SoftReference

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.execution.firesteel.Internals

/**
 * Lends part of the heap's memory to native code, so that the process stays within its container.
 *
 * A loan is made of arrays of zeros whose pages have been given back to the system. The JVM cannot put anything else
 * there, so the heap's resident size stays below its maximum by as much. The arrays are held softly, so the JVM takes
 * them back before it would run out of memory.
 *
 * Only the G1 collector leaves large arrays in place. The others would touch the pages again as they move the arrays,
 * so they lend nothing.
 */
private[firesteel] object HeapLoan {
  private final class LentArray(val zeros: SoftReference[Array[Byte]], val grant: Option[AutoCloseable])

  /** At least two regions of the G1 collector. */
  private val ArrayBytes: Long =
    math.min(math.max(java.lang.Long.highestOneBit(Runtime.getRuntime.maxMemory / 512), 4L << 20), 64L << 20)
  private val ArrayHeader: Int = 64

  /** The pool that holds the arrays. None under another collector, or once the system has refused. */
  private var oldGeneration: Option[MemoryPoolMXBean] =
    ManagementFactory.getMemoryPoolMXBeans.asScala.find(_.getName == "G1 Old Gen")

  private var lent: List[LentArray] = Nil

  def isOffered: Boolean = synchronized(oldGeneration.isDefined)

  def bytes: Long = synchronized {
    val (kept, takenBack) = lent.partition(_.zeros.get != null)
    takenBack.flatMap(_.grant).foreach(_.close())
    lent = kept
    lent.size * ArrayBytes
  }

  /** The loan ends where long-lived objects fill three quarters of the heap. */
  def furtherBytes: Long = synchronized {
    oldGeneration.map(_.getUsage).fold(0L)(old => math.max(old.getMax / 4 * 3 - old.getUsed, 0))
  }

  def extendTo(wanted: Long): Unit = synchronized {
    while (bytes < wanted && furtherBytes >= ArrayBytes) {
      val grant = Internals.acquireHeap(ArrayBytes, held = bytes)
      val zeros = new Array[Byte](ArrayBytes.toInt - ArrayHeader)
      if (JniBridge.vacate(zeros)) lent ::= new LentArray(new SoftReference(zeros), grant)
      else {
        grant.foreach(_.close())
        oldGeneration = None
      }
    }
  }

  def repayTo(needed: Long): Unit = synchronized {
    val spareBytes = bytes - math.max(needed, 0)
    val (spare, kept) = lent.splitAt((spareBytes / ArrayBytes).toInt)
    spare.foreach(_.zeros.clear())
    spare.flatMap(_.grant).foreach(_.close())
    lent = kept
  }
}
