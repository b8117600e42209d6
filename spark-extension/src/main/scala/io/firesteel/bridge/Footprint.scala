package io.firesteel.bridge

import java.lang.management.ManagementFactory
import java.nio.file.{Files, Paths}
import java.util.concurrent.TimeUnit

import scala.jdk.CollectionConverters._
import scala.util.Try

import com.sun.management.HotSpotDiagnosticMXBean
import org.apache.spark.SparkEnv

/** What an executor takes of its container, apart from the heap and native code. */
private[firesteel] object Footprint {

  /** Listing processes is slow, so a measurement of the workers is reused for this long. */
  private val WorkersLast: Long = TimeUnit.SECONDS.toNanos(2)

  private var workersMeasured: Option[Long] = None
  private var workerBytes: Long = 0

  /**
   * The JVM's own memory: a fixed part for classes, compiled code and threads, and the collector's tables, which grow
   * with the heap.
   */
  val ofJvm: Long = {
    val collectors = ManagementFactory.getGarbageCollectorMXBeans.asScala.map(_.getName)
    val heap = Runtime.getRuntime.maxMemory
    val heapPerTableByte =
      if (collectors.contains("MarkSweepCompact")) 200
      else if (collectors.contains("PS MarkSweep")) 100
      else 25
    (296L << 20) + heap / heapPerTableByte
  }

  /** The largest size of the heap. `maxMemory` leaves out a survivor space under some collectors. */
  val ofHeap: Long = Try {
    val options = ManagementFactory.getPlatformMXBean(classOf[HotSpotDiagnosticMXBean])
    options.getVMOption("MaxHeapSize").getValue.toLong
  }.getOrElse(Runtime.getRuntime.maxMemory)

  /**
   * What the processes that the executor has started, such as Python's workers, take beyond their own part of the
   * container.
   */
  def ofWorkers: Long = synchronized {
    if (workersMeasured.forall(System.nanoTime() - _ > WorkersLast)) {
      val workers = ProcessHandle.current.descendants.iterator.asScala
      val ownPart = SparkEnv.get.conf.getSizeAsMb("spark.executor.pyspark.memory", "0") << 20
      workerBytes = math.max(workers.flatMap(worker => resident(worker.pid)).sum - ownPart, 0)
      workersMeasured = Some(System.nanoTime())
    }
    workerBytes
  }

  /** The resident size of this process, on Linux. */
  def ofProcess: Option[Long] = resident(ProcessHandle.current.pid)

  private def resident(process: Long): Option[Long] =
    Try(Files.readAllLines(Paths.get(s"/proc/$process/status")).asScala).toOption.flatMap(_.collectFirst {
      case line if line.startsWith("VmRSS:") => line.filter(_.isDigit).toLong << 10
    })
}
