package io.firesteel.expressions.records

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.csv.CSVOptions
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.expressions.{CsvToStructs, Expression, StructsToCsv, UnaryExpression}
import org.apache.spark.sql.catalyst.util.{FailFastMode, PermissiveMode}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{DataType, StringType, StructType}
import org.apache.spark.unsafe.types.UTF8String

import io.firesteel.expressions.kernel.Kernel.withTwin
import io.firesteel.expressions.kernel.{Family, Translation}
import io.firesteel.expressions.records.RecordOptions.asArguments

/** Functions on CSV text, and the lines of files. */
object Csv extends Family {
  override val translations: PartialFunction[Expression, Translation] = Function.unlift {
    case e: CsvToStructs =>
      val wanted = e.dataType.asInstanceOf[StructType]
      for {
        options <- parse(e.options, e.timeZoneId.get)
        if Seq(PermissiveMode, FailFastMode).contains(options.parseMode) && !options.multiLine
        corruptColumns = e.schema.filter(_.name == options.columnNameOfCorruptRecord)
        if corruptColumns.forall(_.dataType == StringType)
        // Spark fills the column for corrupt records by its place in the whole schema.
        if wanted.size == e.schema.size || corruptColumns.isEmpty
        resolved <- CsvOptions.forReading(options, e.schema, wanted).toOption
      } yield withTwin("from_csv", e).and(asArguments(resolved - "asciiOnly"): _*)
    case e: StructsToCsv =>
      for {
        options <- parse(e.options, e.timeZoneId.get)
        schema <- Some(e.child.dataType).collect { case struct: StructType => struct }
        resolved <- CsvOptions.forWriting(options, schema).toOption
      } yield withTwin("to_csv", e).and(asArguments(resolved): _*)
    case e: FileLine => Some(withTwin(e.kernel, e).and(e.constants: _*))
    case e: MayWidenSchema => Some(e.translation)
    case _ => None
  }

  private def parse(options: Map[String, String], zone: String): Option[CSVOptions] =
    CsvOptions.parse(options, prunes = true, zone, SQLConf.get.columnNameOfCorruptRecord).toOption
}

/**
 * The line of a file for a struct, without its end. It is null if the writer leaves the row out.
 *
 * @param constants the kernel's further arguments
 * @param newPrinter gives Spark's own code for it
 */
final case class FileLine(
    child: Expression,
    kernel: String,
    constants: Seq[Expression],
    newPrinter: () => InternalRow => Option[UTF8String])
    extends UnaryExpression
    with CodegenFallback {

  @transient private lazy val print: InternalRow => Option[UTF8String] = newPrinter()

  override def dataType: DataType = StringType

  override def nullable: Boolean = true

  override def stateful: Boolean = true

  override protected def nullSafeEval(row: Any): Any = print(row.asInstanceOf[InternalRow]).orNull

  override protected def withNewChildInternal(newChild: Expression): Expression = copy(child = newChild)
}
