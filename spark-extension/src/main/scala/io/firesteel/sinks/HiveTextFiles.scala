package io.firesteel.sinks

import java.util.Properties

import org.apache.hadoop.hive.ql.io.{HiveFileFormatUtils, HiveIgnoreKeyTextOutputFormat}
import org.apache.hadoop.hive.ql.plan.{FileSinkDesc, TableDesc}
import org.apache.hadoop.io.Text
import org.apache.hadoop.mapred.{JobConf, Reporter}
import org.apache.hadoop.mapreduce.TaskAttemptContext
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, CreateStruct}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.hive.firesteel.SparkHive
import org.apache.spark.sql.types.StructType
import org.apache.spark.unsafe.types.UTF8String

import io.firesteel.expressions.records.FileLine
import io.firesteel.expressions.records.RecordOptions.{asArguments, require}
import io.firesteel.proto.FileSegment
import io.firesteel.sources.hive.TextDialect

private object HiveTextFiles {
  def standsFor(table: TableDesc): Boolean =
    table.getSerdeClassName == TextDialect.SerDe &&
      table.getOutputFileFormatClass == classOf[HiveIgnoreKeyTextOutputFormat[_, _]]

  def encoder(sink: FileSinkDesc, data: Seq[Attribute]): Either[String, FileEncoder] = {
    val (table, schema) = (sink.getTableInfo, fromAttributes(data))
    for {
      _ <- require(Set("\n", "10")(table.getProperties.getProperty("line.delim", "\n")), "line.delim is set")
      options <- TextDialect.forWriting(table.getProperties, null, schema)
      line = FileLine(CreateStruct(data), "to_hive_text", asArguments(options), newPrinter(table.getProperties, schema))
    } yield new LineEncoder(line, Array('\n'.toByte), HiveTextFiles(sink))
  }

  private def newPrinter(properties: Properties, schema: StructType): () => InternalRow => Option[UTF8String] =
    () => SparkHive.newTextPrinter(properties, schema).andThen(Some(_))
}

/** Hive's own writer opens and compresses the file. It is given many lines at once, and ends the last of them itself. */
private final case class HiveTextFiles(sink: FileSinkDesc) extends FileCreator {
  override def create(path: String, context: TaskAttemptContext): OutputFile = {
    val job = new JobConf(context.getConfiguration)
    val writer =
      HiveFileFormatUtils.getHiveRecordWriter(
        job,
        sink.getTableInfo,
        classOf[Text],
        sink,
        OutputPaths(path),
        Reporter.NULL)
    new OutputFile {
      private val lines: Text = new Text

      override def append(segment: FileSegment): Unit = {
        lines.set(segment.getText.toByteArray, 0, segment.getText.size - 1)
        writer.write(lines)
      }

      override def close(): Unit = writer.close(false)
    }
  }
}
