package io.firesteel.sinks

import java.nio.{ByteBuffer, ByteOrder}

import scala.util.Try

import org.apache.avro.Schema
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.mapreduce.{Job, TaskAttemptContext}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, BoundReference, CreateStruct}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.execution.datasources.{FileFormat, OutputWriterFactory, WriteFilesExec}
import org.apache.spark.sql.types.StructType
import org.apache.spark.unsafe.types.UTF8String

import io.firesteel.expressions.records.{Avro, FileLine}
import io.firesteel.expressions.records.RecordOptions.{require, requireColumns}
import io.firesteel.proto.FileSegment
import io.firesteel.reflection.PrivateMembers.AvroWriters
import io.firesteel.reflection.PublicMembers
import io.firesteel.sources.avro.AvroFormat

/** A kernel encodes the records. Spark's own writer opens the file, and Avro's library makes blocks of them. */
private object AvroWriteFormat extends WriteFormat {
  val SchemaKey: String = "avro.schema.output.key"

  override def standsFor(format: FileFormat): Boolean = AvroFormat.standsFor(format)

  override def encoder(write: WriteFilesExec, data: Seq[Attribute]): Either[String, FileEncoder] = {
    val (schema, job) = (fromAttributes(data), Job.getInstance(new Configuration(false)))
    for {
      _ <- AvroWriters.obstacle.toLeft(())
      _ <- require(!write.options.keys.exists(_.matches("(?i)avroSchema(Url)?")), "the option avroSchema is set")
      _ <- requireColumns(schema)(_ => true)
      writers <- Try(write.fileFormat.prepareWrite(write.session, job, write.options, schema)).toEither.left
        .map(_.toString)
      declared = job.getConfiguration.get(SchemaKey)
      shape <- Avro.encoding(new Schema.Parser().parse(declared), schema)
      record = FileLine(
        CreateStruct(data),
        "to_avro",
        Avro.encodingArguments(shape, isSized = true),
        newPrinter(schema))
    } yield new LineEncoder(record, Array.emptyByteArray, AvroFiles(writers, schema, declared))
  }

  private def newPrinter(schema: StructType): () => InternalRow => Option[UTF8String] = () => {
    val encode = PublicMembers.toAvro(BoundReference(0, schema, nullable = false))
    row => {
      val record = encode.eval(InternalRow(row)).asInstanceOf[Array[Byte]]
      val sized = ByteBuffer.allocate(Integer.BYTES + record.length).order(ByteOrder.LITTLE_ENDIAN)
      Some(UTF8String.fromBytes(sized.putInt(record.length).put(record).array))
    }
  }
}

/** @param avroSchema that by which the records are encoded */
private final case class AvroFiles(writers: OutputWriterFactory, data: StructType, avroSchema: String)
    extends FileCreator {
  override def create(path: String, context: TaskAttemptContext): OutputFile = {
    assert(
      context.getConfiguration.get(AvroWriteFormat.SchemaKey) == avroSchema,
      "the file would declare another schema")
    val writer = writers.newInstance(path, data, context)
    val blocks = AvroWriters.fileWriterOf(writer)
    new OutputFile {
      override def append(segment: FileSegment): Unit = {
        val records = ByteBuffer.wrap(segment.getText.toByteArray).order(ByteOrder.LITTLE_ENDIAN)
        while (records.hasRemaining) {
          val size = records.getInt
          blocks.appendEncoded(ByteBuffer.wrap(records.array, records.position(), size))
          records.position(records.position() + size)
        }
      }

      override def close(): Unit = writer.close()
    }
  }
}
