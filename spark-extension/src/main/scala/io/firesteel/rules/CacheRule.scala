package io.firesteel.rules

import java.util.concurrent.atomic.AtomicBoolean

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.firesteel.cache.NativeCacheSerializer

/**
 * Installs the serializer that fills the cache natively, and changes no plan. Spark has no hook for caching, but it
 * analyses every DataFrame before it can be cached.
 */
final class CacheRule(session: SparkSession) {
  private val isFirstQuery: AtomicBoolean = new AtomicBoolean(true)

  def apply(plan: LogicalPlan): LogicalPlan = {
    if (isFirstQuery.getAndSet(false)) NativeCacheSerializer.install(session.sparkContext, session.sessionState.conf)
    plan
  }
}
