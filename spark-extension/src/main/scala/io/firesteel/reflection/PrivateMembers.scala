package io.firesteel.reflection

import org.apache.avro.file.DataFileWriter
import org.apache.hadoop.fs.ChecksumFileSystem
import org.apache.parquet.column.values.bloomfilter.BloomFilter
import org.apache.parquet.hadoop.ParquetFileWriter
import org.apache.spark.RangePartitioner
import org.apache.spark.sql.catalyst.expressions.{Attribute, ScalaUDF}
import org.apache.spark.sql.columnar.CachedBatchSerializer
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.execution.columnar.InMemoryRelation
import org.apache.spark.sql.execution.datasources.FileFormat
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.execution.streaming.Sink
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.sources.Filter
import org.slf4j.LoggerFactory

/**
 * Every private member of Spark, Hadoop and parquet-java that Firesteel reaches by reflection, under the feature that
 * needs it. Members that are private only to Spark's packages need no reflection: `Internals` calls those, and the
 * compiler checks them.
 */
object PrivateMembers {
  def features: Seq[Feature] =
    Seq(
      FileScans,
      LocalChecksums,
      WrittenChecksums,
      BloomFilters,
      FileSinks,
      CacheSerializers,
      PythonGroups,
      RangePartitioners) ++ Option.when(HiveSinks.isPresent)(HiveSinks) ++ Option.when(AvroWriters.isPresent)(
      AvroWriters)

  /** Looks up all members, and warns of each feature that is off. Only a JVM's first session does the work. */
  def probe(): Unit = probed

  private lazy val probed: Unit = features.flatMap(_.obstacle).foreach { reason =>
    LoggerFactory.getLogger("io.firesteel.Firesteel").warn(s"Part of Firesteel is off: $reason")
  }

  /** The Java function that a UDF calls, if Spark has wrapped one in a lambda of its own. */
  def javaFunctionOf(udf: ScalaUDF): Option[AnyRef] =
    if (udf.function.getClass.getName.startsWith("org.apache.spark.")) Foreign(udf.function).captured.headOption
    else None

  object FileScans extends Feature("read files") {
    private val pushedDownFilters =
      new PrivateMethod[Seq[Filter]]("FileSourceScanExec", "pushedDownFilters", classOf[FileSourceScanExec])(Nil)

    override private[reflection] def members: Seq[Member[_]] = Seq(pushedDownFilters)

    /** The filters that Spark's reader gets. What they keep of subqueries differs between Spark's versions. */
    def pushedFilters(scan: FileSourceScanExec): Seq[Filter] = pushedDownFilters(scan)
  }

  object HiveSinks extends Feature("write Hive's tables") {
    private def format: Option[Foreign] = Foreign.find("org.apache.spark.sql.hive.execution.HiveFileFormat")

    private val fileSinkConf = new PrivateField[AnyRef]("HiveFileFormat", "fileSinkConf", format.get.toClass)

    /** Spark's Hive module is optional. */
    def isPresent: Boolean = getClass.getResource("/org/apache/spark/sql/hive/execution/HiveFileFormat.class") != null

    override private[reflection] def members: Seq[Member[_]] = Seq(fileSinkConf)

    /** Hive's `FileSinkDesc`. */
    def descriptionOf(hiveFormat: AnyRef): AnyRef = fileSinkConf(hiveFormat)
  }

  object AvroWriters extends Feature("write Avro files") {
    private def named(name: String): Class[_] = Foreign.find(s"org.apache.spark.sql.avro.$name").get.toClass

    private val recordWriter = new PrivateField[AnyRef]("AvroOutputWriter", "recordWriter", named("AvroOutputWriter"))
    private val fileWriter =
      new PrivateField[DataFileWriter[_]](
        "SparkAvroKeyRecordWriter",
        "mAvroFileWriter",
        named("SparkAvroKeyRecordWriter"))

    /** Spark's Avro module is optional. */
    def isPresent: Boolean = getClass.getResource("/org/apache/spark/sql/avro/AvroFileFormat.class") != null

    override private[reflection] def members: Seq[Member[_]] = Seq(recordWriter, fileWriter)

    def fileWriterOf(outputWriter: AnyRef): DataFileWriter[_] = fileWriter(recordWriter(outputWriter))
  }

  /** Without this feature, local files are read through Hadoop, as remote ones are. */
  object LocalChecksums extends Feature("read local files without going through Hadoop") {
    private val verifyChecksum =
      new PrivateField[Boolean]("ChecksumFileSystem", "verifyChecksum", classOf[ChecksumFileSystem])

    override private[reflection] def members: Seq[Member[_]] = Seq(verifyChecksum)

    /** Hadoop 3.3 has no getter for this. */
    def areVerified(system: ChecksumFileSystem): Boolean = verifyChecksum(system)
  }

  /** Without this feature, Hadoop starts a process for each local file that is written. */
  object WrittenChecksums extends Feature("create local files quickly") {
    private val writeChecksum =
      new PrivateField[Boolean]("ChecksumFileSystem", "writeChecksum", classOf[ChecksumFileSystem])

    override private[reflection] def members: Seq[Member[_]] = Seq(writeChecksum)

    def areWritten(system: ChecksumFileSystem): Boolean = writeChecksum(system)
  }

  object BloomFilters extends Feature("write Parquet's Bloom filters") {
    private val addBloomFilter =
      new PrivateMethod[Unit]("ParquetFileWriter", "addBloomFilter", classOf[ParquetFileWriter])(
        Seq(classOf[String], classOf[BloomFilter]))

    override private[reflection] def members: Seq[Member[_]] = Seq(addBloomFilter)

    /** The method is not public in the parquet-java that comes with Spark 3.5. */
    def add(writer: ParquetFileWriter, column: String, filter: BloomFilter): Unit =
      addBloomFilter(writer, column, filter)
  }

  /** Spark's file sink has no getters for what it was made with. */
  object FileSinks extends Feature("write a stream's files") {
    private val fileFormat = new PrivateField[FileFormat]("FileStreamSink", "fileFormat", classOf[Shims.FileSink])
    private val partitionColumnNames =
      new PrivateField[Seq[String]]("FileStreamSink", "partitionColumnNames", classOf[Shims.FileSink])
    private val options = new PrivateField[Map[String, String]]("FileStreamSink", "options", classOf[Shims.FileSink])

    override private[reflection] def members: Seq[Member[_]] = Seq(fileFormat, partitionColumnNames, options)

    def formatOf(sink: Sink): FileFormat = fileFormat(sink)

    def partitionColumnsOf(sink: Sink): Seq[String] = partitionColumnNames(sink)

    def optionsOf(sink: Sink): Map[String, String] = options(sink)
  }

  /** Spark keeps one serializer of cached batches for the whole JVM. Without this feature, Spark fills the cache. */
  object CacheSerializers extends Feature("fill the cache") {
    private val getSerializer =
      new PrivateMethod[CachedBatchSerializer]("InMemoryRelation", "getSerializer", InMemoryRelation.getClass)(
        Seq(classOf[SQLConf]))
    private val clearSerializer =
      new PrivateMethod[Unit]("InMemoryRelation", "clearSerializer", InMemoryRelation.getClass)(Nil)

    override private[reflection] def members: Seq[Member[_]] = Seq(getSerializer, clearSerializer)

    /** Gives the JVM's serializer. If there is none yet, Spark makes the one that `conf` names. */
    def getOrCreate(conf: SQLConf): CachedBatchSerializer = getSerializer(InMemoryRelation, conf)

    def clear(): Unit = clearSerializer(InMemoryRelation)
  }

  object RangePartitioners extends Feature("cluster a table's rows") {
    private val rangeBounds =
      new PrivateField[AnyRef]("RangePartitioner", "rangeBounds", classOf[RangePartitioner[_, _]])
    private val ascending = new PrivateField[Boolean]("RangePartitioner", "ascending", classOf[RangePartitioner[_, _]])

    override private[reflection] def members: Seq[Member[_]] = Seq(rangeBounds, ascending)

    /** The greatest key of each partition but the last, if the keys ascend. */
    def ascendingBounds[K](partitioner: RangePartitioner[_, _]): Option[Seq[K]] =
      Some(rangeBounds(partitioner).asInstanceOf[Array[K]].toSeq).filter(_ => ascending(partitioner))
  }

  object PythonGroups extends Feature("feed groups to Python functions") {
    private def owner: Class[_] = Class.forName("org.apache.spark.sql.execution.python.PandasGroupUtils$")

    private val module = new PrivateField[AnyRef]("PandasGroupUtils", "MODULE$", owner)
    private val resolveArgOffsets =
      new PrivateMethod[(Seq[Attribute], Array[Int])]("PandasGroupUtils", "resolveArgOffsets", owner)(
        Seq(classOf[Seq[_]], classOf[Seq[_]]))

    override private[reflection] def members: Seq[Member[_]] = Seq(resolveArgOffsets, module)

    /** The columns that a worker is sent, and the offsets by which it finds the keys and the data among them. */
    def layout(columns: Seq[Attribute], keys: Seq[Attribute]): (Seq[Attribute], Array[Int]) =
      resolveArgOffsets(module(null), columns, keys)
  }
}
