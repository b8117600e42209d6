package io.firesteel.sinks

import scala.util.Try

import org.apache.hadoop.conf.Configuration
import org.apache.orc.OrcConf
import org.apache.spark.sql.catalyst.expressions.{Attribute, NamedExpression}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.fromAttributes
import org.apache.spark.sql.execution.datasources.orc.{OrcFileFormat, OrcOptions, OrcUtils}
import org.apache.spark.sql.execution.datasources.{FileFormat, WriteFilesExec}
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.proto
import io.firesteel.runtime.FragmentBuilder

/** Spark's own converter gives the schema, and ORC's library takes its settings from the job. */
private[firesteel] object OrcWriteFormat extends WriteFormat {
  override def standsFor(format: FileFormat): Boolean = format.getClass == classOf[OrcFileFormat]

  override def encoder(write: WriteFilesExec, data: Seq[Attribute]): Either[String, FileEncoder] = {
    val schema = fromAttributes(data)
    val hadoop = write.session.sessionState.newHadoopConfWithOptions(write.options)
    val codec = Try(new OrcOptions(write.options, write.conf).compressionCodec).getOrElse("unknown")
    OrcConf.COMPRESS.setString(hadoop, codec)
    schema
      .find(column => !isEncoded(column.dataType))
      .map(column => s"the column ${column.name} has the type ${column.dataType.simpleString}")
      .orElse(layout(schema, hadoop).obstacle)
      .toLeft(new FileEncoder {
        override def columns: Seq[NamedExpression] = data

        override def describe(job: Configuration, write: proto.FileWrite.Builder, builder: FragmentBuilder): Unit =
          write.setOrc(layout(schema, job).describeLocal(builder))

        override def creator: FileCreator = OrcFiles(schema)
      })
  }

  def layout(data: StructType, job: Configuration): OrcLayout = new OrcLayout(OrcUtils.orcTypeDescription(data), job)

  private def isEncoded(of: DataType): Boolean = of match {
    case array: ArrayType => isEncoded(array.elementType)
    case map: MapType => isSortedAlike(map.keyType) && isEncoded(map.valueType)
    case struct: StructType => struct.nonEmpty && struct.forall(field => isEncoded(field.dataType))
    case _: NumericType | _: StringType | _: YearMonthIntervalType | _: DayTimeIntervalType => true
    case BooleanType | BinaryType | DateType | TimestampType | TimestampNTZType => true
    // Spark names the stored type of a user's type in another way than its own.
    case _ => Internals.storedType(of).isInstanceOf[StructType] && isEncoded(Internals.storedType(of))
  }

  /** Spark sorts the keys of a map as Hadoop's classes compare them. */
  private def isSortedAlike(key: DataType): Boolean =
    Types.isIntegral(key) || Seq(StringType, BinaryType, BooleanType).contains(key) || key.isInstanceOf[DecimalType]
}
