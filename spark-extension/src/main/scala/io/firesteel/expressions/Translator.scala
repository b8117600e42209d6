package io.firesteel.expressions

import scala.collection.mutable.ArrayBuffer
import scala.jdk.CollectionConverters._

import com.google.protobuf.ByteString
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.ExecSubqueryExpression

import io.firesteel.bridge.{CallbackFactory, RowChunks, Types}
import io.firesteel.expressions.kernel.{Interpreted, JvmExpression, Kernel, SameAs, Translation, Twin}
import io.firesteel.plan.Collations
import io.firesteel.proto

/** Turns expressions over some columns into protobuf. `register` gives a callback its id. */
final class Translator(columns: Seq[Attribute], val register: CallbackFactory => Long) {
  private val input: AttributeSeq = columns

  def apply(expr: Expression): proto.Expr = translate(expr, 0, interpreted = false).build()

  def all(exprs: Seq[Expression]): java.util.List[proto.Expr] = exprs.map(apply).asJava

  /** For values that are only compared with each other. */
  def keys(values: Seq[Expression]): java.util.List[proto.Expr] = all(values.map(Collations.key))

  def sortKeys(order: Seq[SortOrder]): java.util.List[proto.SortKey] = order.map { key =>
    proto.SortKey
      .newBuilder()
      .setExpr(apply(Collations.key(key.child)))
      .setDescending(key.direction == Descending)
      .setNullsFirst(key.nullOrdering == NullsFirst)
      .build()
  }.asJava

  private def translate(expr: Expression, depth: Int, interpreted: Boolean): proto.Expr.Builder = {
    val interpretsParts = interpreted || Interpreted.below(expr)
    def arguments(exprs: Seq[Expression]) = exprs.map(translate(_, depth + 1, interpretsParts).build()).asJava
    def asSparkWould(jvm: JvmExpression) = if (interpreted) jvm.copy(bound = Interpreted(jvm.bound)) else jvm

    def kernelCall(kernel: Kernel): proto.Call.Builder = {
      val call = proto.Call.newBuilder().setName(kernel.name).setMode(kernel.mode).setLaziness(kernel.laziness)
      val twin = kernel.twin.map(twin => Twin(asSparkWould(JvmExpression(twin, kernel.arguments.size))))
      kernel.callback.orElse(twin).map(register).foreach(call.setTwin)
      for (lambda <- kernel.lambdas) {
        val inner = new Translator(lambda.columns, register)
        call.addLambdas(inner.translate(lambda.body, depth + 1, interpretsParts))
      }
      call.addAllArguments(arguments(kernel.arguments))
    }

    def jvmCall: proto.JvmCall.Builder = {
      val (jvm, inputs) = JvmExpression.split(expr, nativeArguments = depth < Translator.MaxDepth)
      val call = proto.JvmCall.newBuilder().setDeterministic(expr.deterministic)
      call.setCallback(register(asSparkWould(jvm))).addAllArguments(arguments(inputs))
    }

    val typed = proto.Expr.newBuilder().setType(Types.toProto(expr.dataType))
    expr match {
      case column: AttributeReference => typed.setColumn(ordinalOf(column))
      case literal: Literal => typed.setLiteral(encode(literal))
      case _ =>
        Translator.native(expr, depth, interpreted) match {
          case Some(SameAs(other)) if other.dataType == expr.dataType => translate(other, depth + 1, interpretsParts)
          case Some(SameAs(other)) =>
            typed.setCall(proto.Call.newBuilder().setName("same").addAllArguments(arguments(Seq(other))))
          case Some(kernel: Kernel) => typed.setCall(kernelCall(kernel))
          case None => typed.setJvm(jvmCall)
        }
    }
  }

  private def ordinalOf(column: AttributeReference): Int =
    BindReferences.bindReference[Expression](column, input).asInstanceOf[BoundReference].ordinal

  private def encode(literal: Literal): ByteString = {
    val row = InterpretedUnsafeProjection.createProjection(Seq(literal))(InternalRow.empty)
    ByteString.copyFrom(RowChunks.write(Iterator.single(row)))
  }
}

object Translator {

  /** Native code recurses on the task's stack, so Spark evaluates what lies deeper. */
  private val MaxDepth: Int = 48

  private def native(expr: Expression, depth: Int, interpreted: Boolean): Option[Translation] =
    expr match {
      case _ if depth >= MaxDepth => None
      case Interpreted(child) => Some(SameAs(child))
      case _ if interpreted => Families.translate(expr).flatMap(Interpreted.adapt(expr, _))
      case _ => Families.translate(expr)
    }

  /** The parts of an operator's expression that the JVM evaluates for every row. */
  def jvmParts(root: Expression): Seq[Expression] = {
    val found = ArrayBuffer.empty[Expression]
    def visit(expr: Expression, depth: Int, interpreted: Boolean): Unit = expr match {
      case _: Attribute | _: Literal | _: ExecSubqueryExpression =>
      case order: SortOrder => visit(order.child, depth, interpreted)
      case _ =>
        val parts = native(expr, depth, interpreted) match {
          case Some(SameAs(other)) => Seq(other)
          case Some(kernel: Kernel) => kernel.arguments ++ kernel.lambdas.map(_.body)
          case None =>
            found += expr
            JvmExpression.split(expr, depth < MaxDepth)._2
        }
        parts.foreach(visit(_, depth + 1, interpreted || Interpreted.below(expr)))
    }
    visit(root, 0, interpreted = false)
    found.toSeq
  }
}
