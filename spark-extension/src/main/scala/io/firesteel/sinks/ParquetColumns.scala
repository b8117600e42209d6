package io.firesteel.sinks

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.mapreduce.TaskAttemptContext
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.firesteel.{Shims, SparkVariants}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._
import org.apache.spark.util.SerializableConfiguration

import io.firesteel.bridge.{CallbackFactory, Fields, JvmCallback, RowChunks}
import io.firesteel.proto.FileSegment

/** @param areShredded whether Spark's code infers from each file's first rows how its variants are shredded */
private[firesteel] final case class ParquetColumns(data: StructType, areShredded: Boolean) {
  def creator: FileCreator = if (areShredded) ShreddedFiles(data) else ParquetFiles
}

private[firesteel] object ParquetColumns {
  def apply(data: StructType, options: Map[String, String], conf: SQLConf): ParquetColumns =
    ParquetColumns(data, haveVariants(data) && SparkVariants.infersShredding(options, conf))

  def haveVariants(data: StructType): Boolean =
    data.flatMap(Fields.leaves).exists(leaf => Shims.isVariant(leaf.dataType))

  /** Puts a struct of these two parts in the place of each variant. */
  def asStored(data: StructType, parts: Seq[String]): StructType = {
    def stored(of: DataType): DataType = of match {
      case struct: StructType => asStored(struct, parts)
      case array: ArrayType => array.copy(stored(array.elementType))
      case map: MapType => map.copy(stored(map.keyType), stored(map.valueType))
      case _ if Shims.isVariant(of) => StructType(parts.map(StructField(_, BinaryType, nullable = false)))
      case _ => of
    }
    StructType(data.map(field => field.copy(dataType = stored(field.dataType))))
  }
}

/** Answers `LAY_OUT_FILE`. */
private final case class VariantLayouts(
    data: StructType,
    job: Broadcast[SerializableConfiguration],
    rebasings: Map[Boolean, Option[Long]])
    extends CallbackFactory {

  override def open(partition: Int): JvmCallback = (_, firstRows) => {
    val rows = RowChunks.read(firstRows, data.size).map(_.copy()).toVector
    val shredded = WriterError.marking(SparkVariants.inferShredding(data, _: Seq[InternalRow]))(rows)
    ParquetWriteFormat
      .describeLayout(shredded, job.value.value, rebasings)
      .setShreddingSchema(shredded.json)
      .build()
      .toByteArray
  }
}

/** A file is opened once its layout is known. */
private final case class ShreddedFiles(data: StructType) extends FileCreator {
  private val SchemaKey: String = "org.apache.spark.sql.parquet.variant.shredding.attributes"

  override def create(path: String, context: TaskAttemptContext): OutputFile = new OutputFile {
    private var file: Option[OutputFile] = None

    override def append(segment: FileSegment): Unit =
      if (segment.getParquet.hasShreddingSchema) file = Some(open(segment.getParquet.getShreddingSchema))
      else file.get.append(segment)

    override def close(): Unit = file.getOrElse(open(SparkVariants.inferShredding(data, Nil).json)).close()

    private def open(schema: String): OutputFile = {
      val job = new Configuration(context.getConfiguration)
      job.set(SchemaKey, schema)
      ParquetFiles.open(path, job)
    }
  }
}
