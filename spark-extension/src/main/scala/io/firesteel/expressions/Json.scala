package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._

import io.firesteel.expressions.Invocations.{over, Evaluator, Named, Static}
import io.firesteel.expressions.Kernel.{ansiIf, asking}

/** Functions on JSON text and variants. */
object Json extends Family {
  override val translations: PartialFunction[Expression, Translation] = Strings.withoutCollations {
    case e: GetJsonObject if isSimplePath(e.path) => asking("get_json_object", e).eager
    case e @ Static("JsonExpressionUtils.lengthOfJsonArray", _) => asking("json_array_length", e)
    case e @ Static("JsonExpressionUtils.jsonObjectKeys", _) => asking("json_object_keys", e)
    case e @ Static(
          "VariantExpressionEvalUtils.parseJson",
          Seq(_, _, Literal(fails: Boolean, _))) =>
      asking("parse_json", e, ansiIf(fails))
    case e @ Static("VariantExpressionEvalUtils.isVariantNull", _) => asking("is_variant_null", e)
    case e @ Named("VariantGet", _) if isVariantTarget(e.dataType) =>
      asking("variant_get", e, ansiIf(e.prettyName != "try_variant_get"))
    case e: JsonToStructs if isReadable(e.dataType) && knows(e.options, DatePatterns.parses) =>
      asking("from_json", e).and(Dates.zone(e), timestampFormat(e.options))
    case e @ Evaluator(
          "StructsToJsonEvaluator",
          Seq(options: Map[String, String] @unchecked, _, Some(zone: String)),
          Seq(value)) if isWritable(value.dataType) && knows(options, DatePatterns.formats) =>
      val skipsNulls =
        options.get("ignoreNullFields").fold(SQLConf.get.jsonGeneratorIgnoreNullFields)(_.toBoolean)
      over("to_json", e, value).and(Literal(zone), timestampFormat(options), Literal(skipsNulls))
  }

  /** The mode matters only for documents that do not fit, and those are handed over. */
  private def knows(options: Map[String, String], isPattern: Expression => Boolean): Boolean =
    options.forall {
      case (_, null) => false
      case ("timestampFormat", format) => format.nonEmpty && isPattern(Literal(format))
      case ("ignoreNullFields", flag) => flag.matches("(?i)true|false")
      case ("mode", mode) => mode.matches("(?i)permissive|failfast")
      case _ => false
    }

  private def timestampFormat(options: Map[String, String]): Literal =
    Literal(options.getOrElse("timestampFormat", ""))

  private def isVariantTarget(dataType: DataType): Boolean =
    Types.isIntegral(dataType) || Seq(StringType, BooleanType, DoubleType).contains(dataType) ||
      dataType.typeName == "variant"

  private def isSimplePath(path: Expression): Boolean = path match {
    case StringLiteral(text) => text.count(_ == '*') <= (if (text.contains("[*]")) 1 else 0)
    case _ => true
  }

  private def isScalar(dataType: DataType): Boolean = dataType match {
    case _: NumericType | BooleanType => true
    case DateType | TimestampType | TimestampNTZType => !DatePatterns.isLegacy
    case _ => dataType == StringType
  }

  private def isReadable(dataType: DataType): Boolean = dataType match {
    case array: ArrayType => isReadable(array.elementType)
    case map: MapType => map.keyType == StringType && isReadable(map.valueType)
    case struct: StructType =>
      struct.fieldNames.distinct.length == struct.length &&
      !struct.fieldNames.contains(SQLConf.get.columnNameOfCorruptRecord) &&
      struct.forall(field => !hasDefault(field) && isReadable(field.dataType))
    case _ => isScalar(dataType)
  }

  private def isWritable(dataType: DataType): Boolean = dataType match {
    case array: ArrayType => isWritable(array.elementType)
    case map: MapType =>
      (map.keyType == StringType || Types.isIntegral(map.keyType)) && isWritable(map.valueType)
    case struct: StructType =>
      struct.forall(field => !hasDefault(field) && isWritable(field.dataType))
    case _ => isScalar(dataType) || dataType == BinaryType
  }

  private def hasDefault(field: StructField): Boolean =
    Seq("EXISTS_DEFAULT", "CURRENT_DEFAULT").exists(field.metadata.contains)
}
