package io.firesteel.rules

import scala.util.control.NonFatal

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.rules.Rule

import io.firesteel.cache.NativeCacheSerializer

/** Changes no plan. Whatever is cached has been analysed before. */
final class CacheRule(session: SparkSession) extends Rule[LogicalPlan] {
  private lazy val offered: Unit =
    try NativeCacheSerializer.offer(session.sparkContext, session.sessionState.conf)
    catch {
      // A vendor's build of Spark may pick its serializer in another way.
      case NonFatal(error) => logWarning("Cached tables will be encoded by Spark", error)
    }

  override def apply(plan: LogicalPlan): LogicalPlan = {
    offered
    plan
  }
}
