package io.firesteel.operators

import java.util.WeakHashMap

import scala.collection.concurrent.TrieMap

import org.apache.spark.SparkContext
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.exchange.Exchange
import org.apache.spark.sql.execution.firesteel.exchange.NativeBroadcastExchangeExec

import io.firesteel.bridge.{Container, NativeLimit}

/** A broadcast table cannot spill. One that the executors have no room for stays on Spark's heap. */
private object BroadcastRoom {
  private val known: WeakHashMap[SparkContext, TrieMap[NativeLimit, Long]] = new WeakHashMap

  /** Counts the join's table and the known ones below it in its stage, since a task holds them all at once. */
  def obstacle(join: SparkPlan): Option[String] = {
    val own = tables(join.children.flatMap(NativeBroadcastExchangeExec.behind))
    val ownBytes = own.values.sum
    val below = (tables(broadcastsIn(join)) -- own.keys).values
    if (ownBytes + below.sum <= Container.LeastRoom / 2) None
    else {
      val room = onExecutors(join)
      // A join below whose table is too large by itself is left to Spark.
      val needed = ownBytes + below.filter(_ <= room).sum
      Option.when(needed > room)(
        s"broadcast tables would take ${needed >> 20} MB, and an executor has room for " +
          s"${room >> 20} MB beside its heap")
    }
  }

  /** The size of each table, by the id of its exchange. */
  private def tables(exchanges: Seq[NativeBroadcastExchangeExec]): Map[Int, Long] =
    exchanges.flatMap(exchange => exchange.tableBytes.map(exchange.id -> _)).toMap

  private def broadcastsIn(plan: SparkPlan): Seq[NativeBroadcastExchangeExec] =
    NativeBroadcastExchangeExec.behind(plan) match {
      case Some(broadcast) => Seq(broadcast)
      case None => if (plan.isInstanceOf[Exchange]) Nil else plan.children.flatMap(broadcastsIn)
    }

  /** Only an executor knows which collector it has, so one is asked, once for each application. */
  private def onExecutors(join: SparkPlan): Long = {
    val context = join.session.sparkContext
    val limit = NativeLimit.of(join.conf, context)
    def ask = context.parallelize(Seq(limit), 1).map(Container.roomForTables).collect().head
    if (context.isLocal) Container.roomForTables(limit)
    else
      synchronized(known.computeIfAbsent(context, _ => TrieMap.empty)).getOrElseUpdate(limit, ask)
  }
}
