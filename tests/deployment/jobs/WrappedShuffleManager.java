import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleBlockResolver;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleManager;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;

/** A manager that is not Spark's own class, and that keeps records as objects until it writes. */
public class WrappedShuffleManager implements ShuffleManager {
  private final SortShuffleManager inner;

  public WrappedShuffleManager(SparkConf conf) {
    inner = new SortShuffleManager(conf);
  }

  @Override
  public <K, V, C> ShuffleHandle registerShuffle(int id, ShuffleDependency<K, V, C> dependency) {
    return new BaseShuffleHandle<>(id, dependency);
  }

  @Override
  public <K, V> ShuffleWriter<K, V> getWriter(
      ShuffleHandle handle, long map, TaskContext task, ShuffleWriteMetricsReporter metrics) {
    return inner.getWriter(handle, map, task, metrics);
  }

  @Override
  public <K, C> ShuffleReader<K, C> getReader(
      ShuffleHandle handle,
      int firstMap,
      int endMap,
      int firstPartition,
      int endPartition,
      TaskContext task,
      ShuffleReadMetricsReporter metrics) {
    return inner.getReader(handle, firstMap, endMap, firstPartition, endPartition, task, metrics);
  }

  @Override
  public boolean unregisterShuffle(int id) {
    return inner.unregisterShuffle(id);
  }

  @Override
  public ShuffleBlockResolver shuffleBlockResolver() {
    return inner.shuffleBlockResolver();
  }

  @Override
  public void stop() {
    inner.stop();
  }
}
