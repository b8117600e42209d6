package io.firesteel.operators

import java.nio.{ByteBuffer, ByteOrder}

import org.apache.spark.broadcast.Broadcast
import org.apache.spark.sql.catalyst.expressions.{Expression, XxHash64}
import org.apache.spark.sql.execution.adaptive.{AQEShuffleReadExec, ExchangeQueryStageExec, ShuffleQueryStageExec}
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.firesteel.exchange.NativeBroadcastExchangeExec
import org.apache.spark.sql.execution.{CoalescedPartitionSpec, ShufflePartitionSpec, SparkPlan}

import io.firesteel.bridge.{CallbackFactory, JvmCallback, Types}
import io.firesteel.plan.{Demand, KeyFilterExec}
import io.firesteel.runtime.{CallRDD, Fragment, FragmentBuilder, NativeRDD}

object KeyFilter extends Operator[KeyFilterExec] {
  private val MaxKeys: Long = 32L << 20
  private val BytesPerKey: Long = 8
  private val SetBytes: (Long, Long) = (128L << 10, 16L << 20)

  /** The large side waits while a shuffle is read for its keys, so that work is split into small tasks. */
  private val RowsPerTask: Long = 1L << 20
  private val BytesPerTask: Long = 8L << 20

  override def isLight(plan: KeyFilterExec): Boolean = true

  override def inputs(plan: KeyFilterExec, demand: Demand): Seq[(SparkPlan, Demand)] =
    Seq(plan.left -> demand.inexact, plan.right -> Demand.AnyOrder)

  override def execute(plan: KeyFilterExec, context: OperatorContext): Fragment = {
    val input = context.input()
    keySet(plan, context.node.children.last, context.builder).fold(input) { set =>
      val key = context.builder.over(plan.left.output)(asInteger(plan.key))
      val callback = context.builder.callback(KeySetCallback(context.builder.sparkContext.broadcast(set)))
      val isChecked = Shims.checksumsShuffledRows(plan.conf)
      context.builder.above(input)(_.getKeyFilterBuilder.setKey(key).setCallback(callback).setIsRepeatable(isChecked))
    }
  }

  private def asInteger(key: Expression): Expression =
    if (Types.isPlainString(key.dataType)) new XxHash64(Seq(key)) else key

  /** None if the source has too many rows, or is not native. */
  private def keySet(plan: KeyFilterExec, source: SparkPlan, builder: FragmentBuilder): Option[Array[Byte]] =
    source match {
      case read: AQEShuffleReadExec => keySet(plan, read.child, builder)
      case stage: ExchangeQueryStageExec =>
        stage.computeStats().flatMap(_.rowCount).filter(_ <= MaxKeys).flatMap { rows =>
          val wanted = java.lang.Long.highestOneBit(2 * BytesPerKey * rows.toLong)
          val bytes = math.min(math.max(wanted, SetBytes._1), SetBytes._2).toInt
          def root(input: Fragment): Fragment = {
            val key = builder.over(stage.output)(asInteger(plan.sourceKey))
            builder.above(input)(_.getKeySetBuilder.setKey(key).setBytes(bytes)).copy(metrics = Map.empty)
          }
          val records = stage match {
            case shuffle: ShuffleQueryStageExec => ofShuffle(shuffle, rows.toLong, root)
            case _ =>
              NativeBroadcastExchangeExec.behind(stage).map { broadcast =>
                CallRDD.onDriver(root(broadcast.read(builder)))(CallRDD.records(_).toArray)
              }
          }
          records.map(merge(_, bytes))
        }
      case _ => None
    }

  private def ofShuffle(
      stage: ShuffleQueryStageExec,
      rows: Long,
      root: Fragment => Fragment): Option[Array[Array[Byte]]] = {
    val partitions = stage.shuffle.numPartitions
    val bytes = stage.mapStats.fold(0L)(_.bytesByPartitionId.sum)
    val mostTasks = math.min(partitions, stage.session.sparkContext.defaultParallelism)
    val tasks = math.min(1 + math.max(rows / RowsPerTask, bytes / BytesPerTask), mostTasks.toLong)
    def firstPartition(task: Int): Int = (partitions.toLong * task / tasks).toInt
    val specs =
      Array.tabulate[ShufflePartitionSpec](tasks.toInt)(task =>
        CoalescedPartitionSpec(firstPartition(task), firstPartition(task + 1)))
    PartialFunction.condOpt(stage.shuffle.getShuffleRDD(specs)) { case native: NativeRDD =>
      CallRDD.collect(CallRDD.records(root(native.fragment)))
    }
  }

  /** Merges the key sets of several tasks. `KeySet` in `plan.proto` describes their two forms. */
  private[firesteel] def merge(records: Array[Array[Byte]], bytes: Int): Array[Byte] = {
    val set = new Array[Byte](bytes)
    def add(index: Int, bits: Int): Unit = set(index) = (set(index) | bits).toByte
    for (record <- records)
      if (record.length == bytes) record.indices.foreach(index => add(index, record(index).toInt))
      else {
        val positions = ByteBuffer.wrap(record).order(ByteOrder.LITTLE_ENDIAN).asIntBuffer
        while (positions.hasRemaining) {
          val position = positions.get
          add(position / 8, 1 << position % 8)
        }
      }
    set
  }
}

private final case class KeySetCallback(set: Broadcast[Array[Byte]]) extends CallbackFactory {
  override def open(partition: Int): JvmCallback = JvmCallback.of(Iterator.single(set.value))
}
