package io.firesteel.testing

import scala.util.Try

import org.apache.spark.sql.{DataFrame, Encoder, Encoders, SparkSession}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.analysis.ResolvedInlineTable
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.types._

/** A query from the documentation of a function, with the settings that precede it there. */
final case class Example(sql: String, settings: Map[String, String])

object Example {
  private val Statement = """(?ms)^\s*> (.*?);\s*$""".r
  private val Setting = """(?i)SET\s+(\S+?)\s*=\s*(\S+)""".r

  /** By reflection, as Spark 4 moved the classes to another package. */
  def dataFrame(spark: SparkSession, analysed: LogicalPlan): DataFrame =
    spark.emptyDataFrame.getClass
      .getConstructor(spark.getClass, classOf[LogicalPlan], classOf[Encoder[_]])
      .newInstance(spark, analysed, Encoders.row(analysed.schema))

  def all(function: ExpressionInfo): Seq[Example] = {
    // Those of `to_avro` pass only a null, so they would seem to run in Rust.
    val examples = if (function.getName == "to_avro") "" else function.getExamples
    val statements = Statement.findAllMatchIn(examples).map(_.group(1)).toSeq
    statements.zipWithIndex.collect {
      case (sql, index) if !sql.matches(Setting.regex) =>
        val settings = statements.take(index).collect { case Setting(key, value) => key -> value }
        Example(sql, settings.toMap)
    }
  }
}

/** Moves the data of queries, which is in their constants and inline tables, to Parquet files. */
final class StoredInput(spark: SparkSession, parsed: Seq[LogicalPlan], newFolder: () => String) {
  private type Table = (Seq[DataType], Seq[InternalRow])

  private val literals: Seq[Literal] = parsed.flatMap(arguments).distinct

  /** One row, with a column for each constant. */
  val constants: LogicalPlan = store(literals.map(_.dataType), Seq(InternalRow.fromSeq(literals.map(_.value))))

  private val columns: Map[Literal, Attribute] = literals.zip(constants.output).toMap

  private val tables: Seq[Table] =
    parsed
      .filter(arguments(_).isEmpty)
      .flatMap(plan => Try(analyse(plan)).toOption)
      .flatMap(_.collectWithSubqueries(inlineTable))
      .distinct

  /** Where the columns of each table start. The first column tells a row's table. */
  private val starts: Seq[Int] = tables.scanLeft(1)(_ + _._1.size)

  private val allTables: LogicalPlan = store(
    IntegerType +: tables.flatMap(_._1).map(of => if (isStorable(of)) of else IntegerType),
    for (((types, rows), index) <- tables.zipWithIndex; row <- rows) yield {
      val empty = index +: Seq.fill[Any](starts.last - 1)(null)
      InternalRow.fromSeq(empty.patch(starts(index), row.toSeq(types), types.size))
    })

  /** The analysed plan of a query, which reads from Parquet as much as Spark allows. */
  def apply(query: LogicalPlan): LogicalPlan = arguments(query) match {
    case Seq() if query.exists(_.isInstanceOf[OneRowRelation]) => reading(query, Nil)
    case Seq() =>
      analyse(analyse(query).transformUpWithSubqueries {
        case leaf if inlineTable.isDefinedAt(leaf) => stored(leaf)
      })
    case all =>
      def works(moved: Seq[Literal]) = Try(reading(query, moved)).isSuccess
      def grow(moved: Seq[Literal], next: Literal) = if (works(moved :+ next)) moved :+ next else moved
      Try(reading(query, all)).getOrElse(reading(query, all.foldLeft(Seq.empty[Literal])(grow)))
  }

  private def analyse(plan: LogicalPlan): LogicalPlan = spark.sessionState.executePlan(plan).analyzed

  private def isStorable(of: DataType): Boolean = of != NullType && new ParquetFileFormat().supportDataType(of)

  /** The constants of the parts of a query that have no `FROM`. */
  private def arguments(query: LogicalPlan): Seq[Literal] = query.collect { case Project(list, _: OneRowRelation) =>
    list.flatMap(_.collect { case literal: Literal if isStorable(literal.dataType) => literal })
  }.flatten

  private def reading(query: LogicalPlan, moved: Seq[Literal]): LogicalPlan = {
    def move(expr: Expression): Expression = expr match {
      case literal: Literal if moved.exists(_ eq literal) => columns(literal)
      case _ => expr.mapChildren(move)
    }
    analyse(query.transformUp { case Project(list, _: OneRowRelation) =>
      Project(list.map(move(_).asInstanceOf[NamedExpression]), constants)
    })
  }

  private def inlineTable: PartialFunction[LogicalPlan, Table] = {
    case local: LocalRelation => (local.output.map(_.dataType), local.data)
    case inline: ResolvedInlineTable if inline.rows.flatten.forall(_.foldable) =>
      (inline.output.map(_.dataType), inline.rows.map(row => InternalRow(row.map(_.eval()): _*)))
  }

  private def stored(leaf: LogicalPlan): LogicalPlan = {
    val index = tables.indexOf(inlineTable(leaf))
    val renamed = leaf.output.zip(allTables.output.drop(starts(index))).map { case (old, column) =>
      val value = if (old.dataType == NullType) Literal(null) else column
      Alias(value, old.name)(old.exprId)
    }
    Project(renamed, Filter(EqualTo(allTables.output.head, Literal(index)), allTables))
  }

  private def attributes(types: Seq[DataType]): Seq[Attribute] =
    types.zipWithIndex.map { case (of, index) => AttributeReference(s"c$index", of)() }

  private def store(types: Seq[DataType], rows: Seq[InternalRow]): LogicalPlan = {
    val folder = newFolder()
    Example.dataFrame(spark, LocalRelation(attributes(types), rows)).coalesce(1).write.parquet(folder)
    spark.read.parquet(folder).queryExecution.analyzed
  }
}
