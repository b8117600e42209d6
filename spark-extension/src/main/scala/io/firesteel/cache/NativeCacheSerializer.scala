package io.firesteel.cache

import scala.jdk.CollectionConverters._

import org.apache.spark.SparkContext
import org.apache.spark.rdd.RDD
import org.apache.spark.scheduler.{SparkListener, SparkListenerApplicationEnd}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, GenericInternalRow}
import org.apache.spark.sql.columnar.{CachedBatch, CachedBatchSerializer}
import org.apache.spark.sql.execution.columnar._
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.internal.{SQLConf, StaticSQLConf}
import org.apache.spark.sql.types.{DataType, StringType}
import org.apache.spark.storage.StorageLevel

import io.firesteel.bridge.{Records, RowChunks, Types}
import io.firesteel.proto.{CacheFill, CachedColumns}
import io.firesteel.reflection.PrivateMembers.CacheSerializers
import io.firesteel.runtime.{CallRDD, NativeRDD}

/** Spark's serializer, except that native code encodes the batches of a native plan. */
final class NativeCacheSerializer extends DefaultCachedBatchSerializer {
  import NativeCacheSerializer._

  override def convertInternalRowToCachedBatch(
      input: RDD[InternalRow],
      schema: Seq[Attribute],
      storageLevel: StorageLevel,
      conf: SQLConf): RDD[CachedBatch] = input match {
    case native: NativeRDD if schema.forall(canFill) && conf.columnBatchSize > 0 =>
      val fill = CacheFill.newBuilder().setMaxRows(conf.columnBatchSize).setCompresses(conf.useCompression)
      val types = Types.of(schema).map(Internals.storedType)
      CallRDD.of(native.fragment.withRoot(_.setCacheFill(fill))) { call =>
        new Records(call).iterator[CachedBatch] { (bytes, start, size) =>
          toBatch(CachedColumns.parser().parseFrom(bytes, start, size), types)
        }
      }
    case _ => super.convertInternalRowToCachedBatch(input, schema, storageLevel, conf)
  }
}

object NativeCacheSerializer {

  /** Whether this serializer has been installed for the running application. */
  private var isInstalled: Boolean = false

  /**
   * Makes this the serializer of an application whose user has chosen none.
   *
   * Spark makes one serializer for the whole JVM when it first caches, with the class loader of that thread, which may
   * lack this class. So it is installed now, and removed when the application ends. It replaces Spark's default if a
   * session has cached with Firesteel off, since both write the same bytes.
   */
  def install(context: SparkContext, conf: SQLConf): Unit = InMemoryRelation.synchronized {
    if (CacheSerializers.obstacle.isEmpty && !conf.contains(StaticSQLConf.SPARK_CACHE_SERIALIZER.key)) {
      if (currentOrOurs().getClass == classOf[DefaultCachedBatchSerializer]) CacheSerializers.clear()
      if (currentOrOurs().isInstanceOf[NativeCacheSerializer] && !isInstalled) {
        isInstalled = true
        context.addSparkListener(new SparkListener {
          override def onApplicationEnd(end: SparkListenerApplicationEnd): Unit = uninstall()
        })
      }
    }
  }

  /** Gives the JVM's serializer, which becomes this one if there is none. */
  private def currentOrOurs(): CachedBatchSerializer = {
    val ours = new SQLConf
    ours.setConfString(StaticSQLConf.SPARK_CACHE_SERIALIZER.key, classOf[NativeCacheSerializer].getName)
    Internals.withClassLoader(getClass.getClassLoader)(CacheSerializers.getOrCreate(ours))
  }

  private def uninstall(): Unit = InMemoryRelation.synchronized {
    isInstalled = false
    CacheSerializers.clear()
  }

  /** Spark must cache a collated string, since the least and greatest value of each batch follow the collation. */
  private def canFill(column: Attribute): Boolean = Internals.storedType(column.dataType) match {
    case string: StringType => Types.isPlainString(string)
    case _ => CachedTable.isKnown(column)
  }

  private def toBatch(cached: CachedColumns, types: Seq[DataType]): DefaultCachedBatch = {
    val bounds = RowChunks.read(cached.getBounds.toByteArray, types.size).toVector
    val columns = cached.getColumnsList.asScala.toArray
    val statistics = columns.indices.flatMap { index =>
      bounds.map(row => InternalRow.copyValue(row.get(index, types(index)))) ++
        Seq[Any](columns(index).getNulls, cached.getRows, columns(index).getSize)
    }
    val buffers = columns.map(_.getData.toByteArray)
    DefaultCachedBatch(cached.getRows, buffers, new GenericInternalRow(statistics.toArray[Any]))
  }
}
