package io.firesteel.sinks

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.hive.ql.io.orc.{OrcInputFormat, OrcOutputFormat, OrcSerde}
import org.apache.hadoop.hive.ql.plan.TableDesc
import org.apache.hadoop.mapreduce.TaskAttemptContext
import org.apache.orc.{OrcFile, TypeDescription}
import org.apache.spark.sql.catalyst.expressions.{Attribute, NamedExpression}

import io.firesteel.proto
import io.firesteel.proto.FileSegment
import io.firesteel.runtime.FragmentBuilder

/** The files of a table that is `STORED AS ORC`, if Spark does not convert it. */
private final case class HiveOrcFiles(table: HiveInsert) extends FileCreator {
  def encoder(data: Seq[Attribute], job: Configuration): Either[String, FileEncoder] =
    layout(job).obstacle.toLeft(new FileEncoder {
      override def columns: Seq[NamedExpression] = data

      override def describe(job: Configuration, write: proto.FileWrite.Builder, builder: FragmentBuilder): Unit =
        write.setOrc(layout(job).describeLocal(builder))

      override def creator: FileCreator = HiveOrcFiles.this
    })

  /** Hive leaves a file without rows wholly empty. */
  override def create(path: String, context: TaskAttemptContext): OutputFile = new OutputFile {
    private val location = OutputPaths(path)
    private var file: Option[OutputFile] = None

    override def append(segment: FileSegment): Unit = {
      if (file.isEmpty)
        file = Some(new OrcOutputFile(OrcFile.createWriter(location, layout(context.getConfiguration).options)))
      file.get.append(segment)
    }

    override def close(): Unit = file match {
      case Some(open) => open.close()
      case None => location.getFileSystem(context.getConfiguration).createNewFile(location)
    }
  }

  private def layout(job: Configuration): OrcLayout = new OrcLayout(schema, table.settings(job))

  private def schema: TypeDescription =
    table.names.zip(table.types).foldLeft(TypeDescription.createStruct()) { case (struct, (name, of)) =>
      struct.addField(name, OrcInputFormat.convertTypeInfo(of))
    }
}

private object HiveOrcFiles {
  def standsFor(table: TableDesc): Boolean =
    table.getSerdeClassName == classOf[OrcSerde].getName && table.getOutputFileFormatClass == classOf[OrcOutputFormat]
}
