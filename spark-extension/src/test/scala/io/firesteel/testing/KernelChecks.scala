package io.firesteel.testing

import scala.jdk.CollectionConverters._
import scala.util.Random

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.util.{ArrayData, MapData}
import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.UTF8String

import io.firesteel.Settings

/** Compares many expressions in one query, bit for bit, and names each one that differs. */
abstract class KernelChecks extends Differential {
  protected val random: Random = new Random(4)

  protected def pick[T](choices: T*): T = choices(random.nextInt(choices.size))

  protected def text(maxParts: Int, parts: String*): String =
    Seq.fill(random.nextInt(maxParts + 1))(pick(parts: _*)).mkString

  protected def randomBytes(count: Int): Array[Byte] = Array.fill(count)(random.nextInt().toByte)

  protected def orNull(value: Any): Any = if (random.nextInt(16) == 0) null else value

  /** The expressions in a text, which are separated by semicolons and line breaks. */
  protected def list(expressions: String): Seq[String] =
    expressions.split("; |;?\n").map(_.trim).filter(_.nonEmpty).toSeq

  /** A table with a file for each group of rows. A string may be given as bytes. */
  protected def rowsIn(name: String, schema: String, files: Seq[Seq[Any]]*): Unit = {
    val fields = StructType.fromDDL(schema)
    val stored = StructType(fields.map { field =>
      if (field.dataType == StringType) field.copy(dataType = BinaryType) else field
    })
    val rows = files.flatten.map(values =>
      Row.fromSeq(values.map {
        case string: String => string.getBytes("UTF-8")
        case other => other
      }))
    val casts = fields.map(field => s"cast(${field.name} AS ${field.dataType.sql}) ${field.name}")
    withConf("spark.sql.files.maxRecordsPerFile" -> files.head.size) {
      table(name, spark.createDataFrame(rows.asJava, stored).selectExpr(casts: _*).coalesce(1))
    }
  }

  /** Each expression has a kernel and gives Spark's values. Returns the rows handed over. */
  protected def exact(table: String, expressions: Seq[String], ansi: Boolean = true): Long =
    withConf("spark.sql.ansi.enabled" -> ansi, "spark.sql.files.maxPartitionBytes" -> "4m") {
      def collect(enabled: Boolean) = withConf(Settings.Enabled -> enabled) {
        val plan = spark.table(table).selectExpr(expressions :+ "struct(*)": _*).queryExecution
        val rows = SQLExecution.withNewExecutionId(plan)(plan.executedPlan.executeCollect())
        (plan.executedPlan, rows.toSeq)
      }
      val (_, expected) = collect(enabled = false)
      val (plan, actual) = collect(enabled = true)
      val outcome = Outcome(Nil, "", None, Some(plan))
      assert(outcome.onSpark.isEmpty && expected.nonEmpty && actual.size == expected.size)
      def cell(row: InternalRow, column: Int) = {
        val of = plan.schema(column).dataType
        show(row.get(column, of), of)
      }
      val problems = for {
        (expression, column) <- expressions.zipWithIndex
        differing = expected.zip(actual).filter { case (a, b) =>
          cell(a, column) != cell(b, column)
        }
        (wanted, got) <- differing.take(3)
      } yield s"$expression of ${cell(wanted, expressions.size)} is ${cell(wanted, column)}, " +
        s"not ${cell(got, column)} (${differing.size} rows differ)"
      val onJvm = outcome.nodes.flatMap(_.simpleString(Int.MaxValue).split("jvm\\(").tail)
      if (problems.nonEmpty || onJvm.nonEmpty) {
        fail((problems ++ onJvm.map("no kernel for " + _)).mkString("\n"))
      }
      outcome.twinRows
    }

  /** As `exact`, and the kernels hand no row over. */
  protected def computed(table: String, expressions: Seq[String], ansi: Boolean = true): Unit =
    assert(exact(table, expressions, ansi) == 0)

  /** Each expression raises Spark's error from a native plan. */
  protected def failing(table: String, expressions: Seq[String]): Unit =
    withConf("spark.sql.ansi.enabled" -> true) {
      for (expression <- expressions) withClue(s"$expression: ") {
        assert(same(spark.table(table).selectExpr(expression)).failedInCallback)
      }
    }

  private def show(value: Any, of: DataType): String = (value, of) match {
    case (string: UTF8String, _) => show(string.getBytes, of)
    case (bytes: Array[Byte], _) =>
      bytes.map(byte => if (byte >= ' ') s"${byte.toChar}" else f"<$byte%02X>").mkString("'", "", "'")
    case (variant: AnyRef, _) if of.typeName == "variant" =>
      Seq("getValue", "getMetadata").map(part => show(variant.getClass.getMethod(part).invoke(variant), of)).mkString
    case (items: ArrayData, array: ArrayType) =>
      (0 until items.numElements())
        .map(i => show(items.get(i, array.elementType), array.elementType))
        .mkString("[", ", ", "]")
    case (pairs: MapData, map: MapType) =>
      show(pairs.keyArray(), ArrayType(map.keyType)) +
        show(pairs.valueArray(), ArrayType(map.valueType))
    case (row: InternalRow, struct: StructType) =>
      struct.indices.map(i => show(row.get(i, struct(i).dataType), struct(i).dataType)).mkString("(", ", ", ")")
    case _ => String.valueOf(value)
  }
}
