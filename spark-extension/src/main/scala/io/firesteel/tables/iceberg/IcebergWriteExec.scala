package io.firesteel.tables.iceberg

import java.util.function.{Function => JavaFunction}

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.objects.AssertNotNull
import org.apache.spark.sql.catalyst.expressions.{Left => _, Right => _, _}
import org.apache.spark.sql.catalyst.{InternalRow, ProjectingInternalRow}
import org.apache.spark.sql.connector.write.{BatchWrite, DataWriterFactory, Write}
import org.apache.spark.sql.execution.datasources.v2.V2ExistingTableWriteExec
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.{SparkPlan, UnaryExecNode}
import org.apache.spark.sql.types.{BinaryType, DataType}

import io.firesteel.bridge.{NativeCall, Types}
import io.firesteel.expressions.Translator
import io.firesteel.plan.{NativeSupports, TypeObstacles}
import io.firesteel.proto
import io.firesteel.reflection.{Foreign, PublicMembers}
import io.firesteel.runtime.{CallRDD, FragmentBuilder, NativeMetrics}
import io.firesteel.tables.Libraries

/**
 * Encodes the files of a write to Iceberg. It outputs their segments, one in each row, which Spark's own command hands
 * to an [[IcebergWriter]] and then commits.
 *
 * @param keys the partition values
 * @param sorts whether the rows of a partition may be apart
 * @param properties those that `files` was made from, by which the tasks must label the pages
 */
final case class IcebergWriteExec(
    columns: Seq[Expression],
    keys: Seq[Expression],
    sorts: Boolean,
    @transient files: proto.FileWrite,
    properties: Map[String, String],
    child: SparkPlan)
    extends UnaryExecNode
    with NativeSupports {

  override val output: Seq[Attribute] = Seq(AttributeReference("segment", BinaryType)())

  override lazy val metrics: Map[String, SQLMetric] = NativeMetrics.spilling(sparkContext) - "numOutputRows"

  override def nodeName: String = "NativeWriteFiles"

  override def simpleString(maxFields: Int): String = nodeName

  override protected def stringArgs: Iterator[Any] = Iterator.empty

  override protected def doExecute(): RDD[InternalRow] = {
    val builder = new FragmentBuilder(this)
    val keyed = builder.project(builder.read(child), child.output, columns ++ keys)
    val all = (columns ++ keys).map(value => AttributeReference("value", value.dataType)())
    val sorted =
      if (!sorts) keyed
      else builder.sort(keyed, all, all.drop(columns.size).map(SortOrder(_, Ascending)))
    CallRDD.of(builder.above(sorted)(_.setFileWrite(files)))(IcebergWriteExec.segments)
  }

  override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan = copy(child = newChild)
}

object IcebergWriteExec {
  private val Package: String = "org.apache.iceberg.spark.source"

  private def segments: NativeCall => Iterator[InternalRow] = CallRDD.records(_).map(InternalRow(_))

  def standsFor(command: V2ExistingTableWriteExec): Boolean = command.write.getClass.getName.startsWith(Package)

  /** How a command encodes its files natively, or else why the library must. */
  def of(command: V2ExistingTableWriteExec): Either[String, IcebergWriteExec] = {
    val write = Foreign(command.write)
    def table = write.read("table")
    Libraries
      .unknownIceberg(write)
      .orElse(Option.unless(write.isA(s"$Package.SparkWrite"))("Iceberg writes its own delete files"))
      .orElse(Libraries.unknownIcebergTable(table))
      .orElse(Some(write.read("format").toString)
        .filter(_ != "PARQUET")
        .map(format => s"$format files are written by Iceberg"))
      .orElse(TypeObstacles.ofColumns(command))
      .toLeft(IcebergLayout.of(write, table))
      .flatMap(plan(command, write, table, _))
  }

  /** The command over `encoding`, with writers that take its segments. */
  def attach(command: V2ExistingTableWriteExec, encoding: IcebergWriteExec): SparkPlan = {
    val keyTypes = Types.of(encoding.keys)
    val write =
      Foreign.ofClass(classOf[Write]).implement(Foreign(command.write)) { case ("toBatch", _) =>
        val batch = Foreign(command.write.toBatch)
        Foreign.ofClass(classOf[BatchWrite]).implement(batch) { case ("createBatchWriterFactory", Seq(info)) =>
          val icebergFactory = batch.createBatchWriterFactory(info).as[DataWriterFactory]
          new IcebergWriters(icebergFactory, keyTypes, encoding.properties)
        }
      }
    command.makeCopy(command.productIterator.map {
      case _: SparkPlan => encoding
      case _: Write => write.as[AnyRef]
      case both if isProjections(both) => Foreign(both).copyWith("metadataProjection", None).as[AnyRef]
      case other => other.asInstanceOf[AnyRef]
    }.toArray)
  }

  /** @param write a `SparkWrite` or its factory */
  private[iceberg] def specOf(write: Foreign, table: Foreign): Foreign =
    Foreign(table.specs.as[java.util.Map[Int, Any]].get(write.read("outputSpecId").as[Int]))

  private def plan(
      command: V2ExistingTableWriteExec,
      write: Foreign,
      table: Foreign,
      layout: IcebergLayout): Either[String, IcebergWriteExec] = {
    val stored = IcebergColumn.all(layout.schema.columns)
    val spec = specOf(write, table)
    val fields = if (spec.isUnpartitioned.as[Boolean]) Nil else spec.fields.elements
    for {
      _ <- stored.flatMap(_.unwrittenType).headOption.orElse(layout.obstacle).toLeft(())
      values <- valuesOf(command, stored)
      columns <- sequence(stored.zip(values).map { case (column, value) => fitted(value, column) })
      keys <- sequence(fields.map(key(_, stored.zip(columns))))
    } yield {
      val files =
        proto.FileWrite
          .newBuilder()
          .setParquet(layout.describe)
          .setTargetFileBytes(write.read("targetFileSize").as[Long])
      stored.foreach(column => files.addColumns(column.toField(forReading = false)))
      val sorts = keys.nonEmpty && write.read("useFanoutWriter").as[Boolean]
      // Translates now, only to see whether that fails. Once the command has native writers, it can no longer be left
      // to Spark.
      new Translator(command.query.output, _ => 0L).all(columns ++ keys)
      IcebergWriteExec(columns, keys, sorts, files.build(), layout.properties, command.query)
    }
  }

  /** Since Spark 4.0, the rows that replace a file's start with an operation, and have metadata. */
  private def isProjections(argument: Any): Boolean = argument.getClass.getSimpleName == "ReplaceDataProjections"

  private def valuesOf(
      command: V2ExistingTableWriteExec,
      stored: Seq[IcebergColumn]): Either[String, Seq[Expression]] = {
    val input = command.query.output
    val values =
      command.productIterator.find(isProjections).map(Foreign(_)).fold[Seq[Expression]](input) { projections =>
        val data = projections.rowProjection.as[ProjectingInternalRow].colOrdinals.map(input)
        val metadata =
          projections.metadataProjection.as[Option[ProjectingInternalRow]].toSeq.flatMap(_.colOrdinals.map(input))
        // A row that is inserted has no lineage yet.
        def hasMetadata = EqualTo(input.head, Literal(PublicMembers.writeWithMetadataOperation))
        val lineage = stored.drop(data.size).flatMap(column => metadata.find(_.name == column.name))
        data ++ lineage.map(value => If(hasMetadata, value, Literal(null, value.dataType)))
      }
    Either.cond(values.size == stored.size, values, "the query has other columns than the files")
  }

  private def fitted(value: Expression, column: IcebergColumn): Either[String, Expression] =
    Either.cond(
      Internals.fitsInto(value.dataType, column.dataType),
      if (value.nullable && column.field.isRequired.as[Boolean])
        AssertNotNull(value, Seq(column.name))
      else value,
      s"${column.name} has another type in the query than in the table")

  private def key(field: Foreign, columns: Seq[(IcebergColumn, Expression)]): Either[String, Expression] =
    columns.find(_._1.id == field.sourceId.as[Int]) match {
      case _ if field.transform.isVoid.as[Boolean] => Right(Literal(null, BinaryType))
      case Some((_, value)) if Types.isFloating(value.dataType) =>
        Left("the table is partitioned by a floating-point column")
      case Some((_, value)) if field.transform.isIdentity.as[Boolean] => Right(value)
      case Some((column, value)) =>
        val source = column.field.`type`
        val result =
          field.sibling("org.apache.iceberg.spark.SparkSchemaUtil").convert(field.transform.getResultType(source))
        Right(IcebergTransform(value, field.transform.bind(source).as[JavaFunction[Any, Any]], result.as[DataType]))
      case None => Left("the table is partitioned by a nested field")
    }

  private def sequence[T](all: Seq[Either[String, T]]): Either[String, Seq[T]] =
    all.flatMap(_.left.toOption).headOption.toLeft(all.flatMap(_.toOption))
}
