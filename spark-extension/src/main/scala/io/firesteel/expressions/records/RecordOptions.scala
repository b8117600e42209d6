package io.firesteel.expressions.records

import scala.util.matching.Regex

import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap
import org.apache.spark.sql.types._

import io.firesteel.bridge.Fields
import io.firesteel.expressions.datetime.DatePatterns

/** What the options of CSV and of JSON have in common. */
object RecordOptions {

  /** The options of a native parser or printer, or else why there can be none. */
  type Resolved = Either[String, Map[String, String]]

  private val TimeFormats: Seq[String] = Seq("dateFormat", "timestampFormat", "timestampNTZFormat")

  /** For each of those options, the pattern letters that its type cannot supply. Spark fails when it writes them. */
  private val Lacking: Map[String, String] = TimeFormats.zip(Seq("aHhKkmsSXxZ", "", "XxZ")).toMap

  /** The fields of a pattern that may be written in a language. */
  private val Words: Regex = "MMM|LLL|[EaQq]".r

  /** A function's kernel takes its options as further arguments. */
  def asArguments(options: Map[String, String]): Seq[Expression] =
    options.toSeq.sorted.flatMap { case (name, value) => Seq(Literal(name), Literal(value)) }

  def require(condition: Boolean, otherwise: => String): Either[String, Unit] = Either.cond(condition, (), otherwise)

  /**
   * The options for dates and times.
   *
   * @param zone the one to use unless the user has named another
   * @param isKnown whether the native code reads or writes a pattern as Spark does
   */
  def times(user: Map[String, String], zone: String, of: DataType, isKnown: Expression => Boolean): Resolved = {
    val options = CaseInsensitiveMap(user)
    val leaves = Fields.leaves(StructField("", of)).map(_.dataType)
    val formats = TimeFormats.zip(Seq(DateType, TimestampType, TimestampNTZType)).flatMap { case (name, itsType) =>
      options.get(name).filter(_ => leaves.contains(itsType)).map(name -> _)
    }
    val unknown = formats.find { case (name, pattern) =>
      val letters = pattern.replaceAll("'[^']*'", "")
      pattern.isEmpty || !isKnown(Literal(pattern)) || Lacking(name).exists(letters.contains(_))
    }
    val dependsOnLocale = formats.exists { case (_, pattern) =>
      Words.findFirstIn(pattern).nonEmpty
    }
    for {
      _ <-
        unknown.map { case (name, pattern) => s"only Spark knows the $name '$pattern'" }.toLeft(())
      _ <- require(
        !dependsOnLocale || options.get("locale").forall(_.equalsIgnoreCase("en-US")),
        "the option locale is set")
    } yield formats.toMap + ("timeZone" -> options.getOrElse("timeZone", zone))
  }

  /** The types that both formats read and write alike. */
  def isScalar(dataType: DataType): Boolean = dataType match {
    case _: NumericType | BooleanType | _: StringType => true
    case DateType | TimestampType | TimestampNTZType => !DatePatterns.isLegacy
    case _ => false
  }

  def hasDefault(field: StructField): Boolean = Seq("EXISTS_DEFAULT", "CURRENT_DEFAULT").exists(field.metadata.contains)

  def requireColumns(schema: StructType)(isNative: DataType => Boolean): Either[String, Unit] =
    schema.collectFirst {
      case field if hasDefault(field) => s"the column ${field.name} has a default value"
      case field if !isNative(field.dataType) => s"the column ${field.name} has the type ${field.dataType.simpleString}"
    }.toLeft(())
}
