package io.firesteel.plan

import java.util.concurrent.ExecutionException

import scala.util.control.NonFatal

import org.apache.spark.SparkThrowable
import org.apache.spark.internal.Logging
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.internal.SQLConf

import io.firesteel.Settings

/**
 * Leaves work to Spark if Firesteel's own code fails on the driver. Another patch release of Spark or of a library
 * shows as a `LinkageError`. With `forceNative`, the error is raised instead.
 */
object Fallback extends Logging {

  /** Leaves a node to Spark for a reason that is known only once its inputs have run. It does not mean a bug. */
  final class Declined(reason: String) extends RuntimeException(reason, null, false, false)

  /** For code that runs no job. `otherwise` is given the reason. */
  def whilePlanning[T](native: => T)(otherwise: String => T): T =
    try native
    catch { case error if isCovered(error) => otherwise(reported(error)) }

  /** For code that may also run the jobs of a node's inputs, whose errors are the query's own. */
  def whileBuilding[T](node: SparkPlan)(native: => T)(otherwise: => T): T =
    Internals.withActive(node.session)(whileRunning(native)(otherwise))

  def whileRunning[T](native: => T)(otherwise: => T): T =
    try native
    catch {
      case error if isCovered(error) && !isOfQuery(error) =>
        val reason = reported(error)
        CommandReasons.add(Seq(reason))
        try otherwise
        catch {
          case NonFatal(again) =>
            again.addSuppressed(new FailsOnSparkToo)
            throw again
        }
    }

  private def isCovered(error: Throwable): Boolean = error match {
    case _: Settings.Invalid => false
    case _: Declined => true
    case NonFatal(_) | _: LinkageError | _: StackOverflowError => !Settings.forcesNative(SQLConf.get)
    case _ => false
  }

  private def isOfQuery(error: Throwable): Boolean = error match {
    case _: SparkThrowable => !String.valueOf(error.getMessage).startsWith("[INTERNAL_ERROR")
    case _: ExecutionException => true
    case _ => error.getSuppressed.exists(_.isInstanceOf[FailsOnSparkToo])
  }

  private def reported(error: Throwable): String = error match {
    case _: Declined =>
      logWarning(s"Part of a query runs on Spark: ${error.getMessage}")
      error.getMessage
    case _ =>
      logWarning("Firesteel could not plan part of a query, which runs on Spark", error)
      s"planning it natively failed with $error"
  }

  /** Marks an error, so that each node above does not try its inputs once more. */
  private final class FailsOnSparkToo extends Exception("Spark's own operator fails too", null, false, false)
}
