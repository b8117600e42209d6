package io.firesteel.sinks

import java.util.concurrent.atomic.AtomicReference
import java.util.concurrent.{CompletableFuture, LinkedBlockingQueue, Semaphore}

import scala.collection.mutable
import scala.util.matching.Regex

import org.apache.spark.TaskContext

import io.firesteel.proto.FileSegment
import io.firesteel.runtime.TaskThreads

/**
 * Writes and closes a task's remote files in the background, so that native code encodes the next segments while a
 * store takes the earlier ones. A failure is raised at the task's next step.
 *
 * @param explain makes the task's error from the location of a file and its failure
 */
private[firesteel] final class Uploads(explain: (String, Throwable) => Throwable) {
  import Uploads._

  private val bufferBytes: Int = math.min(TaskThreads.bufferBytes, MostBufferBytes).toInt
  private val buffer: Semaphore = new Semaphore(bufferBytes)
  private val failure: AtomicReference[Throwable] = new AtomicReference

  /** The files that may not be closed yet, and what is to be done once each is. */
  private val unfinished: mutable.Queue[Upload] = mutable.Queue.empty

  private lazy val threads: TaskThreads = {
    // Spark tells its listeners of a failure before it has the committer delete the task's files.
    TaskContext.get().addTaskFailureListener((_, _) => abandon())
    TaskContext.get().addTaskCompletionListener[Unit] { _ =>
      abandon()
      threads.close()
    }
    new TaskThreads("firesteel-write")
  }

  /** Wraps a remote file so that it is written and closed in the background. A local file is returned as it is. */
  def start(location: String, file: OutputFile): OutputFile =
    if (Scheme.findPrefixOf(location).forall(_ == "file:/")) file
    else {
      unfinished += new Upload(location, file)
      unfinished.last
    }

  /** Runs `step` on the task's thread once the latest file is closed, and after the earlier steps. */
  def afterClosing(step: => Unit): Unit = unfinished.lastOption.fold(step)(_.steps += (() => step))

  /** Before another file is started, waits until few are open. The latest one is never waited for. */
  def makeRoom(): Unit =
    finishFirst(unfinished.size >= MostOpenFiles || unfinished.size > 1 && unfinished.head.closed.isDone)

  /** Closes the files, and returns once all are whole. */
  def finish(): Unit = {
    unfinished.foreach(_.close())
    finishFirst(true)
    raiseFailure()
  }

  /** Returns once no file is being written any more. Waiting segments are dropped, so no commit may follow. */
  def abandon(): Unit = {
    failure.compareAndSet(null, new IllegalStateException("the task's files were abandoned"))
    unfinished.foreach(_.close())
    unfinished.foreach(_.closed.join())
    unfinished.clear()
  }

  private def finishFirst(isDue: => Boolean): Unit =
    while (unfinished.nonEmpty && isDue) {
      TaskThreads.await(unfinished.head.closed)
      raiseFailure()
      unfinished.dequeue().steps.foreach(_.apply())
    }

  private def raiseFailure(): Unit = Option(failure.get).foreach(throw _)

  private def weight(segment: FileSegment): Int =
    math.min(segment.getSerializedSize.toLong + SegmentOverhead, bufferBytes.toLong).toInt

  private final class Upload(location: String, file: OutputFile) extends OutputFile {
    private val segments: LinkedBlockingQueue[Option[FileSegment]] = new LinkedBlockingQueue

    val steps: mutable.Buffer[() => Unit] = mutable.Buffer.empty
    val closed: CompletableFuture[Void] = CompletableFuture.runAsync(() => writeAll(), threads)

    override def append(segment: FileSegment): Unit = {
      raiseFailure()
      buffer.acquire(weight(segment))
      segments.add(Some(segment))
    }

    override def close(): Unit = segments.add(None)

    private def writeAll(): Unit = {
      for (segment <- Iterator.continually(segments.take()).takeWhile(_.isDefined).flatten) {
        if (failure.get == null) notingFailure(file.append(segment))
        buffer.release(weight(segment))
      }
      notingFailure(file.close())
    }

    private def notingFailure(step: => Unit): Unit =
      try step
      catch { case error: Throwable => failure.compareAndSet(null, explain(location, error)) }
  }
}

private[firesteel] object Uploads {
  private val MostOpenFiles: Int = 4
  private val MostBufferBytes: Long = 64L << 20
  private val SegmentOverhead: Int = 256

  private val Scheme: Regex = "[A-Za-z][A-Za-z0-9+.-]*:/".r
}
