package io.firesteel.sinks

import java.util.Date

import scala.util.control.NonFatal

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.mapreduce.TaskAttemptContext
import org.apache.spark.SparkContext
import org.apache.spark.internal.io.FileCommitProtocol
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.AttributeReference
import org.apache.spark.sql.connector.write.WriterCommitMessage
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.execution.firesteel.{Internals, Shims}
import org.apache.spark.sql.types.{IntegerType, StructType}

import io.firesteel.bridge.{NativeCall, Records, RowChunks}
import io.firesteel.proto.FileSegment
import io.firesteel.runtime.{CallRDD, Fragment}

/**
 * Runs Spark's own writing task, which names the files, and reports each file to the job's trackers. Delta has a
 * subclass.
 */
private[firesteel] class TaskRunner extends Serializable {
  def run(
      job: WriteJobDescription,
      trackerId: String,
      committer: FileCommitProtocol,
      rows: Iterator[InternalRow]): WriterCommitMessage =
    Internals.runWriteTask(job, trackerId, committer, rows)

  /** @param index the tracker's place among those of the job */
  def report(tracker: WriteTaskStatsTracker, index: Int, file: WrittenFile, job: Configuration): Unit = {
    var unreported = file.rows
    while (unreported > 0) {
      tracker.newRow(file.path, InternalRow.empty)
      unreported -= 1
    }
  }
}

/** @param summary see `FileSegment.summary`. A file without rows has none. */
private[firesteel] final case class WrittenFile(path: String, rows: Long, summary: Option[Array[Byte]])

/** Runs Spark's own writing task over the segments of natively encoded files. */
private[firesteel] final case class WriteTask(
    job: WriteJobDescription,
    committer: FileCommitProtocol,
    creator: FileCreator,
    runner: TaskRunner = new TaskRunner)
    extends (NativeCall => Iterator[WriterCommitMessage]) {

  private val trackerId: String = Internals.jobTrackerId(new Date)

  override def apply(call: NativeCall): Iterator[WriterCommitMessage] = {
    val segments = new Records(call).iterator(FileSegment.parser().parseFrom(_: Array[Byte], _: Int, _: Int))
    Iterator.single(run(segments))
  }

  /** Even a write without rows leaves a file, which holds the schema. */
  def over(segments: Fragment, context: SparkContext): RDD[WriterCommitMessage] = {
    val written = CallRDD.of(segments)(this)
    if (written.getNumPartitions > 0) written
    else context.parallelize(Seq(this), 1).map(_.run(Iterator.empty))
  }

  private def run(segments: Iterator[FileSegment]): WriterCommitMessage = {
    val files = new FileRelay(segments, job, creator, runner)
    runner.run(files.description, trackerId, committer, files)
  }
}

/**
 * Gives Spark's task one row for each file, with nothing but its partition values and bucket.
 *
 * Told that a file holds one row, Spark asks the committer for a path, has the file created, and reports it to the
 * trackers. The file is filled while Spark asks for the next row.
 */
private final class FileRelay(
    segments: Iterator[FileSegment],
    job: WriteJobDescription,
    creator: FileCreator,
    runner: TaskRunner)
    extends Iterator[InternalRow] {

  private val bucket: Option[AttributeReference] =
    job.bucketSpec.map(_ => AttributeReference("bucket", IntegerType, nullable = false)())

  private val uploads: Uploads = new Uploads({
    case (path, NonFatal(error)) => new WriterError(error, Some(path))
    case (_, fatal) => fatal
  })
  private var current: Option[Writer] = None
  private var upcoming: Option[InternalRow] = None

  val description: WriteJobDescription =
    new WriteJobDescription(
      uuid = job.uuid,
      serializableHadoopConf = job.serializableHadoopConf,
      outputWriterFactory = new WriterFactory,
      allColumns = job.partitionColumns ++ bucket,
      dataColumns = bucket.toSeq,
      partitionColumns = job.partitionColumns,
      bucketSpec = job.bucketSpec.map(_.copy(bucketIdExpression = bucket.get)),
      path = job.path,
      customPartitionLocations = job.customPartitionLocations,
      maxRecordsPerFile = 1,
      timeZoneId = job.timeZoneId,
      statsTrackers = job.statsTrackers.indices.map(new FileReporter(_)))

  override def hasNext: Boolean = {
    try {
      while (upcoming.isEmpty && segments.hasNext) take(segments.next())
      // Spark commits the task as soon as the rows end.
      if (upcoming.isEmpty) uploads.finish() else uploads.makeRoom()
    } catch {
      case error: WriterError =>
        val path = error.path.orElse(current.map(_.path())).getOrElse(job.path)
        throw Shims.writeError(path, error.getCause)
    }
    upcoming.isDefined
  }

  override def next(): InternalRow = {
    if (!hasNext) throw new NoSuchElementException
    val keys = upcoming.get
    upcoming = None
    keys
  }

  private def take(segment: FileSegment): Unit =
    if (segment.hasNextFile)
      upcoming = RowChunks.read(segment.getNextFile.toByteArray, description.allColumns.size).nextOption()
    else current.get.append(segment)

  private final class WriterFactory extends OutputWriterFactory {
    override def getFileExtension(context: TaskAttemptContext): String =
      job.outputWriterFactory.getFileExtension(context)

    override def newInstance(path: String, unused: StructType, context: TaskAttemptContext): OutputWriter = {
      current = Some(new Writer(path, uploads.start(path, creator.create(path, context))))
      current.get
    }
  }

  private final class Writer(location: String, file: OutputFile) extends OutputWriter {
    var written: WrittenFile = WrittenFile(location, 0, None)

    def append(segment: FileSegment): Unit =
      if (segment.hasSummary) written = written.copy(summary = Some(segment.getSummary.toByteArray))
      else {
        try file.append(segment)
        catch {
          case ofUpload: WriterError => throw ofUpload
          case NonFatal(error) => throw new WriterError(error)
        }
        written = written.copy(rows = written.rows + segment.getRows)
      }

    override def path(): String = location

    override def write(keys: InternalRow): Unit = ()

    override def close(): Unit = file.close()
  }

  /** Tells a tracker of a file's true rows, and then that the file is closed, once it really is. */
  private final class FileReporter(index: Int) extends WriteJobStatsTracker {
    private val tracker: WriteJobStatsTracker = job.statsTrackers(index)

    override def newTaskInstance(): WriteTaskStatsTracker = new WriteTaskStatsTracker {
      private val inner: WriteTaskStatsTracker = tracker.newTaskInstance()

      override def newPartition(values: InternalRow): Unit = inner.newPartition(values)

      override def newFile(path: String): Unit = inner.newFile(path)

      override def newRow(path: String, keys: InternalRow): Unit = ()

      override def closeFile(path: String): Unit = {
        val written = current.get.written
        uploads.afterClosing {
          runner.report(inner, index, written, job.serializableHadoopConf.value)
          inner.closeFile(path)
        }
      }

      override def getFinalStats(commitTime: Long): WriteTaskStats = inner.getFinalStats(commitTime)
    }

    override def processStats(stats: Seq[WriteTaskStats], commitTime: Long): Unit =
      tracker.processStats(stats, commitTime)
  }
}
