package org.apache.spark.sql.execution.firesteel

import org.apache.spark.TaskContext
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.streaming.state.{StateStore, StateStoreConf, StateStoreProviderId}
import org.apache.spark.sql.types.StructType
import org.apache.spark.util.SerializableConfiguration

/** Opens the state stores of a join of two streams, as Spark's own operator does. It is made on the driver. */
final class JoinStores(join: Shims.StreamJoin) extends Serializable {
  private val storeConf: StateStoreConf = new StateStoreConf(join.conf)

  private val hadoopConf: Broadcast[SerializableConfiguration] =
    join.session.sparkContext.broadcast(new SerializableConfiguration(join.session.sessionState.newHadoopConf()))

  /** Runs `task` for each partition, and if possible on the executor that has the named stores loaded. */
  def zipInputs(names: Seq[String])(
      task: (Int, Iterator[InternalRow], Iterator[InternalRow]) => Iterator[InternalRow]): RDD[InternalRow] = {
    val coordinator = join.session.sessionState.streamingQueryManager.stateStoreCoordinator
    new Shims.StreamJoins.StateStoreAwareZipPartitionsHelper(join.left.execute())
      .stateStoreAwareZipPartitions(join.right.execute(), join.stateInfo.get, names, coordinator)(task)
  }

  /** The store drops its changes if the task ends before they are committed. */
  def open(name: String, partition: Int, keys: StructType, values: StructType): StateStore = {
    val info = join.stateInfo.get
    val id = StateStoreProviderId(info, partition, name)
    val store = Shims.stateStore(id, keys, values, info.storeVersion, storeConf, hadoopConf.value.value)
    TaskContext.get().addTaskCompletionListener[Unit](_ => if (!store.hasCommitted) store.abort())
    store
  }
}
