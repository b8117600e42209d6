package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._

import io.firesteel.expressions.Invocations.{over, Evaluator, Static}
import io.firesteel.expressions.Kernel.asking

/** Functions on JSON text, with the default options. */
object Json extends Family {
  override val translations: PartialFunction[Expression, Translation] = Strings.withoutCollations {
    case e: GetJsonObject if isSimplePath(e.path) => asking("get_json_object", e).eager
    case e @ Static("JsonExpressionUtils.lengthOfJsonArray", _) => asking("json_array_length", e)
    case e @ Static("JsonExpressionUtils.jsonObjectKeys", _) => asking("json_object_keys", e)
    case e: JsonToStructs if e.options.isEmpty && isReadable(e.dataType) => asking("from_json", e)
    case e @ Evaluator("StructsToJsonEvaluator", (options: Map[_, _]) +: _, Seq(value))
        if options.isEmpty && isWritable(value.dataType) =>
      over("to_json", e, value, Literal(SQLConf.get.jsonGeneratorIgnoreNullFields))
  }

  private def isSimplePath(path: Expression): Boolean = path match {
    case StringLiteral(text) => text.count(_ == '*') <= (if (text.contains("[*]")) 1 else 0)
    case _ => true
  }

  private def isScalar(dataType: DataType): Boolean = dataType match {
    case _: NumericType | BooleanType | DateType => true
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
