package io.firesteel.rules

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.rules.Rule

import io.firesteel.cache.NativeCacheSerializer

/** Changes no plan. Whatever is cached has been analysed before. */
final class CacheRule(session: SparkSession) extends Rule[LogicalPlan] {
  private lazy val offered: Unit =
    NativeCacheSerializer.offer(session.sparkContext, session.sessionState.conf)

  override def apply(plan: LogicalPlan): LogicalPlan = {
    offered
    plan
  }
}
