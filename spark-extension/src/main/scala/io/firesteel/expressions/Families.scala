package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.execution.firesteel.Shims

import io.firesteel.bridge.Types
import io.firesteel.expressions.aggregates.Bitmaps
import io.firesteel.expressions.datetime.{DateCasts, Dates, Intervals, Times}
import io.firesteel.expressions.general.{Casts, Comparisons, Counters, Hashes, Logic, PluginCalls}
import io.firesteel.expressions.kernel.{Kernel, SameAs, Translation}
import io.firesteel.expressions.nested.{Collections, Lambdas}
import io.firesteel.expressions.numbers.{Arithmetic, Decimals, Maths}
import io.firesteel.expressions.records.{Csv, Json, Xml}
import io.firesteel.expressions.strings.{Ciphers, Encodings, Patterns, Strings}

/** To add a family of functions, list it here. */
object Families {
  private val all: PartialFunction[Expression, Translation] =
    Seq(
      Logic,
      Comparisons,
      Arithmetic,
      Maths,
      Decimals,
      Casts,
      Strings,
      Encodings,
      Patterns,
      Json,
      Csv,
      Xml,
      Ciphers,
      Bitmaps,
      Dates,
      DateCasts,
      Intervals,
      Collections,
      Lambdas,
      AddedIn40,
      Times,
      Hashes,
      Counters,
      PluginCalls).map(_.translations).reduce(_ orElse _)

  def translate(expr: Expression): Option[Translation] = all.lift(expr).filter {
    case _ if Shims.differsFromKernel(expr) || !Types.isSupported(expr.dataType) => false
    case kernel: Kernel => kernel.arguments.forall(argument => Types.isSupported(argument.dataType))
    case SameAs(other) => Types.isSupported(other.dataType)
  }
}
