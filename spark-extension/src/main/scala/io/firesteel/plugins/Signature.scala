package io.firesteel.plugins

import java.util.Locale

import scala.jdk.CollectionConverters._
import scala.util.Try

import org.apache.spark.sql.AnalysisException
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.parser.CatalystSqlParser
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._

import io.firesteel.NativeException
import io.firesteel.bridge.Types
import io.firesteel.proto.PluginDescription

/** A call of a plug-in's function that cannot run. */
final class PluginAnalysisException(message: String) extends AnalysisException(message)

/** @param dataType none if any type is taken */
private final case class Parameter(
    name: String,
    dataType: Option[DataType],
    constant: Boolean,
    default: Option[Expression]) {

  def text: String = {
    val parts = Seq(name) ++ dataType.map(_.sql) ++ default.map("= " + _.sql)
    (if (constant) "constant " else "") + parts.mkString(" ")
  }
}

/** The analysis of calls: matches arguments to parameters, casts them, and asks for the type. */
private final class Signature(function: PluginFunction, parameters: Seq[Parameter]) {
  val text: String = parameters.map(_.text).mkString(s"${function.name}(", ", ", ")")

  def call(arguments: Seq[Expression]): Expression = {
    val passed = inOrder(arguments)
    val values = parameters.zip(passed).map { case (parameter, argument) =>
      val value =
        argument
          .orElse(parameter.default)
          .getOrElse(fail(s"the argument `${parameter.name}` is missing; the call is $text"))
      val cast = coerce(parameter, value)
      if (parameter.constant) constant(parameter, cast, mayBeNull = argument.isEmpty) else cast
    }
    val (constants, columns) = values.zipWithIndex.partition(pair => parameters(pair._2).constant)
    // An argument that fails may be in a branch that is never taken, so that is left to run time.
    val known = values.map(value => Try(fold(value)).toOption.flatten.getOrElse(value))
    val result =
      try Instance.resultType(function, known)
      catch { case error: NativeException => throw new PluginAnalysisException(error.getMessage) }
    PluginCall(
      function,
      columns.map(_._1),
      Constants(constants.collect { case (value: Literal, index) => index -> value }.toMap),
      passed.lastIndexWhere(_.isDefined) + 1,
      result)
  }

  private def inOrder(arguments: Seq[Expression]): Seq[Option[Expression]] = {
    val (positional, rest) = arguments.span(!_.isInstanceOf[NamedArgumentExpression])
    if (arguments.size > parameters.size)
      fail(s"${arguments.size} arguments are too many; the call is $text")
    val open = parameters.drop(positional.size).map(_.name.toLowerCase(Locale.ROOT))
    val named = rest.foldLeft(Map.empty[String, Expression]) {
      case (found, argument: NamedArgumentExpression) =>
        val key = argument.key.toLowerCase(Locale.ROOT)
        if (found.contains(key) || !open.contains(key))
          fail(s"the argument `${argument.key}` is unknown or given twice; the call is $text")
        found + (key -> argument.value)
      case _ => fail("an argument without a name follows a named one")
    }
    positional.map(Some(_)) ++ open.map(named.get)
  }

  /** The same with ANSI mode on or off: only casts that cannot fail are made. */
  private def coerce(parameter: Parameter, value: Expression): Expression =
    (value.dataType, parameter.dataType) match {
      // Native code has no struct without fields.
      case (struct: StructType, None) if struct.isEmpty => CreateNamedStruct(Seq(Literal(""), Literal(null)))
      case (from, _) if !Types.isSupported(from) =>
        fail(s"`${parameter.name}` is ${from.sql}, which cannot be passed to a plug-in")
      case (_, None) => value
      case (from, Some(to)) if Types.toProto(from) == Types.toProto(to) => value
      case (from, Some(to)) if converts(from, to) => Cast(value, to, Some(SQLConf.get.sessionLocalTimeZone))
      case (from, Some(to)) => fail(s"`${parameter.name}` must be ${to.sql}, but is ${from.sql}")
    }

  private def converts(from: DataType, to: DataType): Boolean = (from, to) match {
    case (NullType, _) | (_: NumericType, FloatType | DoubleType) => true
    case (from: ArrayType, to: ArrayType) => converts(from.elementType, to.elementType)
    case (TimestampType, LongType) | (LongType, TimestampType) => false
    case _ => Cast.canUpCast(from, to)
  }

  private def constant(parameter: Parameter, value: Expression, mayBeNull: Boolean): Literal = {
    val literal = fold(value).getOrElse(fail(s"`${parameter.name}` must be a constant, but is ${value.sql}"))
    if (literal.value == null && !mayBeNull) fail(s"`${parameter.name}` must not be NULL")
    literal
  }

  private def fold(value: Expression): Option[Literal] = {
    def evaluable(expr: Expression): Expression = expr match {
      case alias: Alias => evaluable(alias.child)
      case replaceable: RuntimeReplaceable => evaluable(replaceable.replacement)
      case _ => expr.mapChildren(evaluable)
    }
    Some(evaluable(value)).filter(_.foldable).map(known => Literal(known.eval(), known.dataType))
  }

  private def fail(problem: String): Nothing = throw new PluginAnalysisException(s"${function.name}: $problem")
}

private object Signature {
  def apply(library: Library, declared: PluginDescription.Function): Signature = {
    val parameters = declared.getParametersList.asScala.toVector.map { parameter =>
      def invalid(problem: String): Nothing =
        throw new IllegalArgumentException(s"the parameter `${parameter.getName}` of ${declared.getName} has $problem")
      val dataType = Some(parameter.getSqlType).filterNot(_.equalsIgnoreCase("ANY")).map { sql =>
        Try(CatalystSqlParser.parseDataType(sql)).toOption
          .filter(Types.isSupported)
          .getOrElse(invalid(s"the unsupported type '$sql'"))
      }
      val default = Some(parameter.getDefaultSql).filter(_.nonEmpty).map { sql =>
        Try(CatalystSqlParser.parseExpression(sql)).toOption
          .filter(_.isInstanceOf[Literal])
          .getOrElse(invalid(s"the default $sql, which is not a literal"))
      }
      Parameter(parameter.getName, dataType, parameter.getConstant, default)
    }
    new Signature(PluginFunction(library, declared.getName, declared.getDeterministic), parameters)
  }
}
