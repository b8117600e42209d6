package io.firesteel.cache

import java.nio.{ByteBuffer, ByteOrder}

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.adaptive.QueryStageExec
import org.apache.spark.sql.execution.columnar._
import org.apache.spark.sql.execution.debug.DebugExec
import org.apache.spark.sql.internal.StaticSQLConf.SPARK_CACHE_SERIALIZER

import io.firesteel.bridge.Types

/** Reads Spark's own cached batches, whichever engine has filled them. */
object CachedTable {
  private val Serializers: Set[Class[_]] = Set(classOf[DefaultCachedBatchSerializer], classOf[NativeCacheSerializer])

  /** The scan that a node is, or that it has as its stage. */
  def scan(plan: SparkPlan): Option[InMemoryTableScanExec] = plan match {
    case scan: InMemoryTableScanExec => Some(scan)
    case stage: QueryStageExec => scan(stage.plan)
    case DebugExec(child) => scan(child)
    case _ => None
  }

  def isReadable(plan: SparkPlan): Boolean = scan(plan).exists(obstacle(_).isEmpty)

  def obstacle(scan: InMemoryTableScanExec): Option[String] = {
    val serializer = scan.relation.cacheBuilder.serializer.getClass
    if (!Serializers(serializer)) Some(s"spark.sql.cache.serializer is ${serializer.getName}")
    else
      scan.output
        .find(!isKnown(_))
        .map(column => s"the cached column ${column.name} has the type ${column.dataType.sql}")
  }

  /** A user's serializer may count on the batches that Spark gives it when a bare scan is cached. */
  def mayBeCachedAsBatches(plan: SparkPlan): Boolean =
    plan.children.isEmpty && plan.supportsColumnar &&
      !Serializers.exists(_.getName == plan.conf.getConf(SPARK_CACHE_SERIALIZER))

  /**
   * Whether native code knows a column's cached layout. Variants and calendar intervals have their own, unless they are
   * nested.
   */
  private[cache] def isKnown(column: Attribute): Boolean =
    Types.isSupported(column.dataType) && (Types.isNested(column.dataType) || Types.isTransparent(column.dataType))

  /** The wanted columns of the batches whose bounds the scan's conditions do not rule out. */
  def chunks(scan: InMemoryTableScanExec): RDD[Array[Byte]] = {
    val cache = scan.relation.cacheBuilder
    val predicates = if (scan.conf.inMemoryPartitionPruning) scan.predicates else Nil
    val prune = cache.serializer.buildFilter(predicates, scan.relation.output)
    val cached = scan.relation.output.map(_.exprId)
    val columns = scan.output.map(column => cached.indexOf(column.exprId)).toArray
    val rows = scan.metrics("numOutputRows")
    cache.cachedColumnBuffers.mapPartitionsWithIndex { (partition, batches) =>
      prune(partition, batches).map { batch =>
        rows += batch.numRows.toLong
        chunk(batch.asInstanceOf[DefaultCachedBatch], columns)
      }
    }
  }

  private def chunk(batch: DefaultCachedBatch, columns: Array[Int]): Array[Byte] = {
    val buffers = columns.map(batch.buffers(_))
    val chunk = ByteBuffer.allocate(4 + buffers.map(4 + _.length).sum)
    chunk.order(ByteOrder.LITTLE_ENDIAN).putInt(batch.numRows)
    buffers.foreach(buffer => chunk.putInt(buffer.length).put(buffer))
    chunk.array
  }
}
