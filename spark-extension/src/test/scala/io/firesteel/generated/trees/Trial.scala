package io.firesteel.generated.trees

import scala.util.{Failure, Success, Try}

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.GenerateMutableProjection
import org.apache.spark.sql.catalyst.plans.logical.LocalRelation
import org.apache.spark.sql.catalyst.util.{ArrayData, MapData}
import org.apache.spark.sql.execution.{ProjectExec, SQLExecution, SortExec}
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.UTF8String

import io.firesteel.Passes
import io.firesteel.plan.NativeSupports
import io.firesteel.rules.{NativeRule, Reasons}

/**
 * Compares trees with Spark over up to 64 rows, many in one job and without the planner.
 *
 * Spark evaluates each row on its own first. Native code then gets the rows that succeeded, behind an `IF` that must
 * keep it from the others, and one that failed, where it must fail too.
 *
 * @param compiled whether the oracle is Spark's generated code, which is slow to make
 */
final class Trial(grammar: Grammar, rows: Seq[InternalRow], compiled: Boolean) {
  private val input: AttributeSeq = grammar.columns

  /** The trees that differ, and how. */
  def differences(trees: Seq[Branch]): Seq[(Branch, String)] = compare(trees.map(tree => tree -> expected(tree)))

  private def compare(cases: Seq[(Branch, Seq[Try[Any]])]): Seq[(Branch, String)] =
    Try(natively(cases.flatMap { case (tree, outcomes) => probes(tree, outcomes) })) match {
      case Success(actual) =>
        cases.zipWithIndex.flatMap { case ((tree, outcomes), index) =>
          rows.indices.iterator.flatMap { row =>
            difference(tree, outcomes(row), actual(row), 2 * index).map(_ + where(tree, rows(row)))
          }.nextOption().map(tree -> _)
        }
      case Failure(error) if cases.size == 1 =>
        val cause = Iterator.iterate(error)(_.getCause).takeWhile(_ != null).toSeq.last
        Seq(cases.head._1 -> s"fails where Spark does not: $cause")
      case Failure(_) => cases.grouped((cases.size + 3) / 4).flatMap(compare).toSeq
    }

  private def expected(tree: Tree): Seq[Try[Any]] = {
    val bound = BindReferences.bindReference(tree.expression, input)
    def oracle(): Try[InternalRow => Any] = Try {
      val fresh = bound.freshCopyIfContainsStatefulExpression()
      if (!compiled) fresh.eval(_)
      else GenerateMutableProjection.generate(Seq(fresh)).andThen(_.get(0, bound.dataType))
    }
    // An error can leave a map half built, which would show in the next row.
    val keepsState = bound.exists(_.stateful)
    var evaluate = oracle()
    rows.map { row =>
      val outcome = evaluate.map(value => InternalRow.copyValue(value(row)))
      if (outcome.isFailure && keepsState) evaluate = oracle()
      outcome
    }
  }

  private def probes(tree: Tree, outcomes: Seq[Try[Any]]): Seq[Expression] = {
    val succeeding = rows.indices.filter(outcomes(_).isSuccess).map(1L << _).sum
    def only(mask: Long, value: Expression): Expression =
      CaseWhen(Seq(EqualTo(BitwiseGet(Literal(mask), grammar.id), Literal(1.toByte)) -> value))
    val failing =
      if (outcomes.forall(_.isSuccess)) Literal(null, BooleanType)
      else only(java.lang.Long.lowestOneBit(~succeeding), TryEval(IsNull(tree.expression)))
    Seq(only(succeeding, tree.expression), failing)
  }

  private def natively(exprs: Seq[Expression]): Seq[InternalRow] = {
    // A projection alone would not be worth converting the rows for.
    val scan = SparkSession.active.sessionState.planner.plan(LocalRelation(grammar.columns, rows)).next()
    val sorted = SortExec(Seq(SortOrder(grammar.id, Ascending)), global = false, scan)
    val plan = NativeRule(ProjectExec(exprs.map(Alias(_, "e")()), sorted), Passes.conversion(SparkSession.active))
    assert(plan.isInstanceOf[NativeSupports], plan.getTagValue(Reasons.Tag))
    SQLExecution.withSQLConfPropagated(plan.session)(plan.executeCollect().toSeq)
  }

  private def difference(tree: Branch, spark: Try[Any], row: InternalRow, at: Int): Option[String] = {
    val dataType = tree.expression.dataType
    val value = if (row.isNullAt(at)) null else row.get(at, dataType)
    spark match {
      case Failure(error) => Option.unless(row.isNullAt(at + 1))(s"succeeds where Spark raises $error")
      case Success(wanted: Double) if tree.template.approximate && isClose(wanted, value) => None
      case Success(wanted) =>
        val (ours, theirs) = (show(value, dataType), show(wanted, dataType))
        Option.when(ours != theirs)(s"gives $ours where Spark gives $theirs")
    }
  }

  private def isClose(wanted: Double, value: Any): Boolean = value match {
    case number: Double => java.lang.Double.isFinite(wanted) && (number - wanted).abs <= 4 * math.ulp(wanted)
    case _ => false
  }

  private def where(tree: Tree, row: InternalRow): String =
    tree.expression.references.toSeq.map { column =>
      val value = BindReferences.bindReference[Expression](column, input).eval(row)
      s"${column.name} = ${show(value, column.dataType)}"
    }.mkString(", for ", ", ", "")

  /** Two values have the same text only if no query could tell them apart. */
  private def show(value: Any, dataType: DataType): String = (value, dataType) match {
    case (null, _) => "null"
    case (array: ArrayData, ArrayType(element, _)) =>
      (0 until array.numElements())
        .map(index => if (array.isNullAt(index)) "null" else show(array.get(index, element), element))
        .mkString("[", ", ", "]")
    case (map: MapData, MapType(key, item, _)) =>
      show(map.keyArray(), ArrayType(key)) + " -> " + show(map.valueArray(), ArrayType(item))
    case (row: InternalRow, struct: StructType) =>
      struct
        .map(_.dataType)
        .zipWithIndex
        .map { case (field, index) =>
          if (row.isNullAt(index)) "null" else show(row.get(index, field), field)
        }
        .mkString("(", ", ", ")")
    case (string: UTF8String, _) =>
      if (UTF8String.fromString(string.toString) == string) s"'$string'"
      else show(string.getBytes, BinaryType)
    case (bytes: Array[Byte], _) => bytes.map(byte => f"$byte%02x").mkString("x'", "", "'")
    case (decimal: Decimal, _) => decimal.toJavaBigDecimal.stripTrailingZeros.toPlainString
    case _ => value.toString
  }
}
