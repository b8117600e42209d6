package io.firesteel.expressions

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.types.{DoubleType, LongType}

import io.firesteel.proto.{AggregateCall, EvalMode}
import org.apache.spark.sql.execution.firesteel.Shims

/** Aggregate functions, in aggregates and windows alike. */
object Aggregates {

  /** Whether the result is the same for any order of the rows, but for the rounding of floats. */
  def ignoresOrder(function: AggregateFunction): Boolean = function match {
    case _: Count | _: Sum | _: Average | _: Min | _: Max | _: CentralMomentAgg | _: PearsonCorrelation |
        _: Covariance | _: HyperLogLogPlusPlus | _: BloomFilterAggregate | _: BitAggregate =>
      true
    case _ => false
  }

  def obstacle(function: AggregateFunction): Option[String] = function match {
    case _: DeclarativeAggregate | _: ImperativeAggregate =>
      (function.dataType +: Types.of(function.aggBufferAttributes))
        .find(!Types.isSupported(_))
        .map(dataType => s"${function.prettyName} keeps a value of type ${dataType.simpleString}")
    case _ => Some(s"${function.prettyName} is not evaluated by the JVM")
  }

  def jvmParts(aggregate: AggregateExpression): Seq[Expression] = {
    val function = aggregate.aggregateFunction
    val arguments = kernel(function).fold(extract(function)._3)(_.arguments) ++ aggregate.filter
    Option.when(kernel(function).isEmpty)(function).toSeq ++
      (if (merges(aggregate)) Nil else arguments.flatMap(Translator.jvmParts))
  }

  def merges(aggregate: AggregateExpression): Boolean =
    aggregate.mode == PartialMerge || aggregate.mode == Final

  def finishes(aggregate: AggregateExpression): Boolean =
    aggregate.mode == Final || aggregate.mode == Complete

  /** @param inputBuffers the columns that hold the function's buffers, if it merges */
  def call(
      aggregate: AggregateExpression,
      input: Translator,
      inputBuffers: Seq[Attribute]): AggregateCall.Builder = {
    val function = aggregate.aggregateFunction
    val call = AggregateCall.newBuilder().setMerges(merges(aggregate))
    call.addAllBuffers(Types.of(function.aggBufferAttributes).map(Types.toProto).asJava)
    val (arguments, finalColumns, value) = kernel(function) match {
      case Some(native) =>
        call.setName(native.name).setMode(native.mode)
        native.twin.foreach(twin => call.setPeer(input.register(JvmExpression(twin, 2))))
        (
          native.arguments,
          function.aggBufferAttributes,
          function.asInstanceOf[DeclarativeAggregate].evaluateExpression)
      case None =>
        val (outer, columns, arguments) = extract(function)
        call.setPeer(input.register(JvmAggregate(outer, columns)))
        val result = AttributeReference("result", function.dataType)()
        (arguments, Seq(result), result)
    }
    if (finishes(aggregate)) call.setValue(new Translator(finalColumns, input.register)(value))
    if (!merges(aggregate)) aggregate.filter.foreach(filter => call.setFilter(input(filter)))
    call.addAllArguments(input.all(if (merges(aggregate)) inputBuffers else arguments))
  }

  private def extract(function: AggregateFunction)
      : (AggregateFunction, Seq[Attribute], Seq[Expression]) =
    JvmExpression.extract(function, function.children.size)

  private def kernel(function: AggregateFunction): Option[Kernel] =
    PartialFunction.condOpt(function) {
      case count: Count if count.children.forall(child => Types.isSupported(child.dataType)) =>
        Kernel.total("count", count)
      case sum: Sum if Types.isDecimal(sum.dataType) => Kernel.total("sum", sum)
      case sum: Sum if sum.dataType == DoubleType => Kernel("sum", Seq(Cast(sum.child, DoubleType)))
      case sum: Sum if sum.dataType == LongType && Shims.mode(sum) != EvalMode.TRY =>
        val addition = Shims.addition(
          BoundReference(0, LongType, false),
          BoundReference(1, LongType, false),
          sum)
        Kernel("sum", Seq(Cast(sum.child, LongType)), Shims.mode(sum), twin = Some(addition))
      case average: Average if Types.isDecimal(average.dataType) => Kernel.total("average", average)
      case average: Average if average.dataType == DoubleType =>
        Kernel("average", Seq(Cast(average.child, DoubleType)))
      case Min(child) if isFlat(child) => Kernel("min", Seq(child))
      case Max(child) if isFlat(child) => Kernel("max", Seq(child))
      case First(child, ignoreNulls) if isFlat(child) =>
        Kernel(if (ignoreNulls) "first_not_null" else "first", Seq(child))
      case Last(child, ignoreNulls) if isFlat(child) =>
        Kernel(if (ignoreNulls) "last_not_null" else "last", Seq(child))
      case moments: CentralMomentAgg if moments.aggBufferAttributes.size == 3 =>
        Kernel.total("variance", moments)
    }

  private def isFlat(value: Expression): Boolean =
    Types.isComparable(value.dataType) && !Types.isNested(value.dataType)
}
