package io.firesteel.rules

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.firesteel.cache.NativeCacheSerializer
import io.firesteel.plan.Fallback

/** Changes no plan. Whatever is cached has been analysed before. */
final class CacheRule(session: SparkSession) {

  /** A vendor's build of Spark may pick its serializer in another way. That is reported once. */
  private lazy val offered: Unit = Fallback.whilePlanning(
    NativeCacheSerializer.offer(session.sparkContext, session.sessionState.conf))(_ => ())

  def apply(plan: LogicalPlan): LogicalPlan = {
    offered
    plan
  }
}
