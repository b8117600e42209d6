package io.firesteel.tables
package iceberg

import java.util.function.{Function => JavaFunction}

import scala.jdk.CollectionConverters._

import org.apache.iceberg.spark.SparkSchemaUtil
import org.apache.iceberg.{FileFormat, PartitionField, Schema, Table}
import org.apache.spark.sql.catalyst.expressions.objects.AssertNotNull
import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.types.{BinaryType, DataType}

import io.firesteel.bridge.Types
import io.firesteel.proto
import io.firesteel.reflection.SentToTasks

/** What the library has decided about the data files of a write. */
private final case class DataFileSettings(
    table: Table,
    schema: Schema,
    specId: Int,
    format: FileFormat,
    targetFileBytes: Long,
    allowsFanout: Boolean,
    writeProperties: java.util.Map[String, String])

/**
 * What the tasks must know of the planned files.
 *
 * @param properties those by which the pages are encoded. The table's may change during a write.
 */
private final case class DataFileLabels(
    format: FileFormat,
    schema: Schema,
    specId: Int,
    properties: Map[String, String],
    keyTypes: Seq[DataType])
    extends SentToTasks

/**
 * How a write's data files are encoded.
 *
 * @param keys the partition values
 * @param sorts whether the rows of a partition may be apart
 */
private final case class DataFilePlan(
    columns: Seq[Expression],
    keys: Seq[Expression],
    sorts: Boolean,
    files: proto.FileWrite,
    labels: DataFileLabels)

private object DataFilePlan {

  /** Gives a reason instead if the library must write the files. */
  def of(settings: DataFileSettings, values: Seq[Expression]): Either[String, DataFilePlan] = {
    val stored = IcebergColumn.all(settings.schema)
    val spec = settings.table.specs.get(settings.specId)
    val fields = if (spec.isUnpartitioned) Nil else spec.fields.asScala.toSeq
    val properties = settings.table.properties.asScala.toMap ++ settings.writeProperties.asScala
    for {
      _ <- stored.flatMap(_.unwrittenType).headOption.toLeft(())
      layout <- DataFileLayout
        .of(settings.format, settings.schema, properties)
        .toRight(s"${settings.format} files are written by Iceberg")
      _ <- layout.obstacle.toLeft(())
      _ <- Either.cond(values.size == stored.size, (), "the query has other columns than the files")
      columns <- sequence(stored.zip(values).map { case (column, value) => fitted(value, column) })
      keys <- sequence(fields.map(key(_, stored.zip(columns))))
    } yield {
      val files = proto.FileWrite.newBuilder().setTargetFileBytes(settings.targetFileBytes)
      layout.describe(files)
      stored.foreach(column => files.addColumns(column.toField(forReading = false)))
      val labels = DataFileLabels(settings.format, settings.schema, settings.specId, properties, Types.of(keys))
      DataFilePlan(columns, keys, keys.nonEmpty && settings.allowsFanout, files.build(), labels)
    }
  }

  private def fitted(value: Expression, column: IcebergColumn): Either[String, Expression] =
    Either.cond(
      Internals.fitsInto(value.dataType, column.dataType),
      if (value.nullable && column.field.isRequired) AssertNotNull(value, Seq(column.name)) else value,
      s"${column.name} has another type in the query than in the table")

  private def key(field: PartitionField, columns: Seq[(IcebergColumn, Expression)]): Either[String, Expression] =
    columns.find(_._1.id == field.sourceId) match {
      case _ if field.transform.isVoid => Right(Literal(null, BinaryType))
      case Some((_, value)) if Types.isFloating(value.dataType) =>
        Left("the table is partitioned by a floating-point column")
      case Some((_, value)) if field.transform.isIdentity => Right(value)
      case Some((column, value)) =>
        val source = column.field.`type`
        val function = field.transform.bind(source).asInstanceOf[JavaFunction[Any, Any]]
        Right(IcebergTransform(value, function, SparkSchemaUtil.convert(field.transform.getResultType(source))))
      case None => Left("the table is partitioned by a nested field")
    }

  private def sequence[T](all: Seq[Either[String, T]]): Either[String, Seq[T]] =
    all.flatMap(_.left.toOption).headOption.toLeft(all.flatMap(_.toOption))
}
