package io.firesteel.bridge

import java.util.concurrent.{ScheduledExecutorService, TimeUnit}

import org.apache.spark.sql.execution.firesteel.Internals

/**
 * How much native memory an executor has room for, so that its cluster manager does not end it.
 *
 * The room that is certain is what the JVM leaves of the overhead, which by default is little. Under the G1 collector
 * the heap lends more. Under the others, native code may use a part of the heap's memory that the JVM has not touched
 * yet, and gives way as the heap grows. Those figures are estimates, so the measured size of the process overrides
 * them.
 */
private[firesteel] object Container {

  /** Native code cannot work in less. */
  val LeastRoom: Long = 32L << 20

  /** This much of the container stays free, for what is allocated between two measurements. */
  private val Margin: Long = 32L << 20

  /**
   * Native code uses at most one part in this many of the untouched heap, since operators cannot spill at once when the
   * heap grows.
   */
  private val UntouchedShare: Int = 4

  /** If the process outgrows the estimate, at most one part in this many of the heap is borrowed to cover that. */
  private val UnforeseenShare: Int = 4

  private val TickMillis: Long = 50

  /** A loan is repaid after this many ticks without need, since the next task may want it again. */
  private val TicksToRepay: Int = 20

  private lazy val timer: ScheduledExecutorService = Internals.daemonTimer("firesteel-container")

  /** The limit of the latest call. The timer watches it for as long as memory is short. */
  private var watched: Option[NativeLimit] = None
  private var ticks: Int = 0

  /** The peaks since the last repayment: of all native memory wanted, and of the part borrowed from the heap. */
  private var mostWanted: Long = 0
  private var mostBorrowed: Long = 0

  /** Makes room for `wanted` bytes in all as far as it can, and returns the capacity. */
  def reserve(limit: NativeLimit, wanted: Long): Long = synchronized {
    borrowFor(limit, wanted)
    if (isShort(limit)) {
      if (watched.isEmpty) scheduleTick()
      watched = Some(limit)
    }
    capacity(limit)
  }

  /** The most that native code may plan to hold. */
  def capacity(limit: NativeLimit): Long = {
    val certain = certainRoom(limit)
    if (HeapLoan.isOffered) certain + HeapLoan.bytes + HeapLoan.furtherBytes
    else
      presentRoom(limit).fold(certain) { present =>
        if (present > certain) certain + (present - certain) / UntouchedShare
        else if (Internals.hasContainers) math.max(present, LeastRoom)
        else certain
      }
  }

  /** What native code could take at this moment, if the container's size is known. */
  def presentRoom(limit: NativeLimit): Option[Long] =
    for (overhead <- limit.sharedOverhead; process <- Footprint.ofProcess) yield {
      val others = process - JniBridge.resident() + Footprint.ofWorkers
      Footprint.ofHeap + overhead - others - Margin
    }

  /** Broadcast tables cannot spill, so they get only room that the JVM will not take back, and not all of it. */
  def roomForTables(limit: NativeLimit): Long =
    certainRoom(limit) / 3 * 2 + (if (HeapLoan.isOffered) Footprint.ofHeap / 2 else 0)

  /** What native code may take while the heap is full. */
  def certainRoom(limit: NativeLimit): Long = {
    val left = limit.sharedOverhead.map(_ - Footprint.ofJvm - Footprint.ofWorkers)
    math.max(left.getOrElse(limit.bytes), LeastRoom)
  }

  private def borrowFor(limit: NativeLimit, wanted: Long): Unit = {
    mostWanted = math.max(mostWanted, wanted)
    if (HeapLoan.isOffered) {
      val estimated = wanted - certainRoom(limit)
      val present = presentRoom(limit).filter(_ => Internals.hasContainers)
      val measured = present.fold(estimated)(HeapLoan.bytes + wanted - _)
      val mostUnforeseen = Footprint.ofHeap / UnforeseenShare
      val needed = math.min(math.max(estimated, measured), estimated + mostUnforeseen)
      mostBorrowed = math.max(mostBorrowed, needed)
      HeapLoan.extendTo(needed)
    }
  }

  /**
   * Without a loan, memory counts as short from half of the room on, since freed pages stay resident until they are
   * purged.
   */
  private def isShort(limit: NativeLimit): Boolean =
    if (HeapLoan.isOffered) mostBorrowed > 0 || HeapLoan.bytes > 0
    else mostWanted > certainRoom(limit) / 2

  private def scheduleTick(): Unit = timer.schedule((() => tick()): Runnable, TickMillis, TimeUnit.MILLISECONDS)

  /** While memory is short, what native code has freed goes back to the system promptly. */
  private def tick(): Unit = {
    JniBridge.purge()
    synchronized {
      ticks = (ticks + 1) % TicksToRepay
      if (ticks == 0) {
        HeapLoan.repayTo(mostBorrowed)
        mostWanted = 0
        mostBorrowed = 0
      }
      val held = JniBridge.resident()
      if (NativeTasks.areRunning || held > LeastRoom) watched.foreach(borrowFor(_, held))
      watched = watched.filter(ticks > 0 || isShort(_))
      if (watched.isDefined) scheduleTick()
    }
  }
}
