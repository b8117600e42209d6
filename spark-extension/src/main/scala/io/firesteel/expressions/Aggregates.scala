package io.firesteel.expressions

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._

import io.firesteel.proto.AggregateCall

/** Aggregate functions, in aggregates and windows alike. */
object Aggregates {

  /** Whether the result is the same for any order of the rows, but for the rounding of floats. */
  def ignoresOrder(function: AggregateFunction): Boolean = function match {
    case _: Count | _: Sum | _: Average | _: Min | _: Max | _: CentralMomentAgg | _: PearsonCorrelation |
        _: Covariance | _: HyperLogLogPlusPlus | _: BloomFilterAggregate | _: BitAggregate |
        _: PercentileBase | _: RegrSlope | _: RegrIntercept =>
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
    val native = AggregateKernel.of(function)
    val arguments =
      asEvaluated(function, native.fold(extract(function)._3)(_.arguments)) ++ aggregate.filter
    val value = native.filter(_ => finishes(aggregate)).map(_.value)
    (if (native.isEmpty) Seq(function) else Nil) ++
      ((if (merges(aggregate)) Nil else arguments) ++ value).flatMap(Translator.jvmParts)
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
    val (arguments, finalColumns, value) = AggregateKernel.of(function) match {
      case Some(native) =>
        call.setName(native.name).setMode(native.mode).addAllConstants(input.all(native.constants))
        native.raiser.foreach(raiser => call.setPeer(input.register(JvmExpression(raiser, 2))))
        (native.arguments, native.finished, native.value)
      case None =>
        val (outer, columns, arguments) = extract(function)
        call.setPeer(input.register(JvmAggregate(outer, columns)))
        val result = AttributeReference("result", function.dataType)()
        (arguments, Seq(result), result)
    }
    if (finishes(aggregate)) call.setValue(new Translator(finalColumns, input.register)(value))
    if (!merges(aggregate)) aggregate.filter.foreach(filter => call.setFilter(input(filter)))
    call.addAllArguments(
      input.all(if (merges(aggregate)) inputBuffers else asEvaluated(function, arguments)))
  }

  private def asEvaluated(
      function: AggregateFunction,
      arguments: Seq[Expression]): Seq[Expression] =
    if (function.isInstanceOf[ImperativeAggregate]) arguments.map(Interpreted(_)) else arguments

  private def extract(function: AggregateFunction)
      : (AggregateFunction, Seq[Attribute], Seq[Expression]) =
    JvmExpression.extract(function, function.children.size)
}
