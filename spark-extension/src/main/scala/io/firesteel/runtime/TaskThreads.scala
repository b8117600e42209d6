package io.firesteel.runtime

import java.security.PrivilegedAction
import java.util.concurrent.{
  CompletableFuture,
  ExecutionException,
  Executor,
  SynchronousQueue,
  ThreadPoolExecutor,
  TimeUnit
}

import org.apache.hadoop.security.UserGroupInformation
import org.apache.spark.TaskContext
import org.apache.spark.sql.execution.firesteel.Internals

/**
 * Threads that wait for a file system on behalf of the current task, as its user and with its class loader. No other
 * task shares them, so a slow store holds up only those who read it. Every job starts at once, and callers bound how
 * many they submit.
 */
final class TaskThreads(name: String) extends Executor with AutoCloseable {
  private val task: TaskContext = TaskContext.get()
  private val user: UserGroupInformation = UserGroupInformation.getCurrentUser
  private val loader: ClassLoader = Thread.currentThread.getContextClassLoader

  private val pool: ThreadPoolExecutor =
    new ThreadPoolExecutor(0, Int.MaxValue, 1, TimeUnit.SECONDS, new SynchronousQueue, newThread(_))

  override def execute(job: Runnable): Unit = pool.execute(job)

  /** Running jobs go on to their end. Interrupting them could harm a client that others share. */
  override def close(): Unit = pool.shutdown()

  private def newThread(work: Runnable): Thread = {
    val asTask: PrivilegedAction[Unit] = () => {
      Internals.joinTask(task)
      work.run()
    }
    val thread = new Thread(() => user.doAs(asTask), name)
    thread.setContextClassLoader(loader)
    thread.setDaemon(true)
    thread
  }
}

object TaskThreads {

  /** A task's part of the heap for bytes that are on their way to or from a file system. */
  def bufferBytes: Long = Runtime.getRuntime.maxMemory / 8 / Internals.taskSlots

  /** Waits for a job, and throws its error as it is. */
  def await[T](job: CompletableFuture[T]): T =
    try job.get()
    catch { case failure: ExecutionException => throw failure.getCause }
}
