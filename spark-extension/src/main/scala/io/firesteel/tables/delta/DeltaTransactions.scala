package io.firesteel.tables.delta

import java.util.function.{Function => JavaFunction}

import org.apache.spark.internal.Logging
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.internal.SQLConf
import org.codehaus.janino.SimpleCompiler

import io.firesteel.Settings
import io.firesteel.plan.{CommandReasons, Fallback}
import io.firesteel.reflection.Foreign
import io.firesteel.tables.Libraries

/**
 * Gives Delta's commands transactions that write their files natively, and commit as always.
 *
 * Delta plans and writes within `writeFiles`, where no rule of Spark's reaches. But it lets an observer of each thread
 * choose the transaction.
 *
 * @param observers Delta's `TransactionExecutionObserver`
 */
final class DeltaTransactions private (observers: Foreign, isWanted: Dataset[_] => Boolean) extends Logging {
  import DeltaTransactions._

  private val idle: Foreign = observers.module(s"$Package.NoOpTransactionExecutionObserver")

  private val observer: Foreign =
    observers.sibling(Observer).implement(idle) { case ("startingTransaction", Seq(start)) =>
      val plain = Foreign(start.as[() => Any]())
      def native = Libraries.unknownDeltaWriter(plain).toLeft(replace(plain))
      if (Settings.enabled(SQLConf.get)) orReported(native).getOrElse(plain) else plain
    }

  /** Installs the observer on this thread, unless it has one already, such as that of another accelerator. */
  def observeThread(): Unit = if (observers.getObserver.as[AnyRef] eq idle.as[AnyRef]) observers.setObserver(observer)

  private def orReported[T](attempt: => Either[String, T]): Option[T] = {
    val outcome = Fallback.whilePlanning(attempt)(Left(_))
    for (reason <- outcome.left) {
      logInfo(s"Delta's write runs on Spark: $reason")
      CommandReasons.add(Seq(s"Delta's write: $reason"))
    }
    outcome.toOption
  }

  private def replace(plain: Foreign): Foreign = {
    val write: JavaFunction[Array[AnyRef], AnyRef] = { call =>
      // The transaction, and then the arguments of `writeFiles`.
      val (transaction, options, constraints) = (Foreign(call(0)), Foreign(call(2)), Foreign(call(4)))
      val data = call(1).asInstanceOf[Dataset[_]]
      val isOptimize = call(3).asInstanceOf[Boolean]
      def possible: Option[DeltaWrite] = orReported {
        val native = new DeltaWrite(transaction, data, options, isOptimize)
        native.obstacle.toLeft(native)
      }
      // Files count only once their actions are committed, so Delta may start over.
      def actions = possible.map(_.run(constraints.elements))
      (if (isWanted(data)) Fallback.whileRunning(actions)(None) else None).orNull
    }
    subclasses.get(plain.toClass).construct(plain.deltaLog, plain.catalogTable, plain.snapshot, write)
  }
}

object DeltaTransactions {
  private val Package: String = "org.apache.spark.sql.delta"
  private val Observer: String = s"$Package.TransactionExecutionObserver"

  /**
   * Gives none unless a known Delta is there.
   *
   * @param isWanted whether Firesteel is to run a query. A thread may serve several sessions.
   */
  def find(isWanted: Dataset[_] => Boolean): Option[DeltaTransactions] =
    Foreign
      .find(Observer)
      .filter(Libraries.unknownDelta(_).isEmpty)
      .map(found => new DeltaTransactions(found.module(Observer), isWanted))

  /**
   * The subclass of each class of transaction. It is compiled at run time, since the jar is built without Delta. If
   * `write` returns null, Delta's own method writes the files.
   */
  private val subclasses = new ClassValue[Foreign] {
    override def computeValue(transaction: Class[_]): Foreign = {
      val seq = classOf[Seq[_]].getName
      val compiler = new SimpleCompiler
      compiler.setParentClassLoader(transaction.getClassLoader)
      compiler.cook(s"""
        public class FiresteelTransaction extends ${transaction.getName} {
          private final java.util.function.Function write;

          public FiresteelTransaction($Package.DeltaLog log, scala.Option table,
              $Package.Snapshot snapshot, java.util.function.Function write) {
            super(log, table, snapshot);
            this.write = write;
          }

          public $seq writeFiles(org.apache.spark.sql.Dataset data, scala.Option options,
              boolean isOptimize, $seq constraints) {
            Object files = write.apply(new Object[] {this, data, options, isOptimize, constraints});
            return files != null
              ? ($seq) files : super.writeFiles(data, options, isOptimize, constraints);
          }
        }""")
      Foreign.load("FiresteelTransaction", compiler.getClassLoader)
    }
  }
}
