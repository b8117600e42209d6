package io.firesteel.expressions.records

import scala.util.Try

import org.apache.avro.Schema
import org.apache.spark.sql.catalyst.expressions.{BoundReference, Expression, Literal}
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{DataType, StructType}

import io.firesteel.bridge.Types
import io.firesteel.expressions.kernel.Invocations.Named
import io.firesteel.expressions.kernel.Kernel.withTwin
import io.firesteel.expressions.kernel.{Family, Kernel, Translation}
import io.firesteel.proto.AvroShape
import io.firesteel.reflection.PublicMembers

/** `from_avro` and `to_avro`. Spark's Avro module is the user's own jar, so its classes are known only by name. */
object Avro extends Family {

  /** The mode matters only for malformed records, and those are handed over. */
  private val ReadOptions: String = "(?i)mode|datetimeRebaseMode|avroSchema"

  override val translations: PartialFunction[Expression, Translation] = Function.unlift {
    case call @ Named("AvroDataToCatalyst", _) =>
      decoding(call).map(shape => withTwin("from_avro", call).and(Literal(shape.toByteArray)))
    case call @ Named("CatalystDataToAvro", _) =>
      for {
        schema <- Try(PublicMembers.avroSchemaOf(call)).toOption
        shape <- encoding(schema, call.children.head.dataType).toOption
      } yield Kernel("to_avro", call.children ++ encodingArguments(shape, isSized = false), twin = Some(bound(call)))
    case _ => None
  }

  /** Spark writes the entries of a map in the order of a hash table, so maps are left to it. */
  def encoding(schema: Schema, of: DataType): Either[String, AvroShape] =
    if (!hasPlainParts(of)) Left("a value is a map, or an empty struct")
    else matcher(writes = true).ofValue(schema, of).map(_.build())

  /** @param isSized each record is to follow its size */
  def encodingArguments(shape: AvroShape, isSized: Boolean): Seq[Expression] =
    Seq(Literal(shape.toByteArray), Literal(isSized))

  /** The schema that Spark derives depends on whether the value is nullable, so the twin must keep that. */
  private def bound(toAvro: Expression): Expression =
    toAvro.mapChildren(value => BoundReference(0, value.dataType, value.nullable))

  /** Spark reuses the hash table of a map for the next record, so the order of its entries depends on earlier rows. */
  private def decoding(call: Expression): Option[AvroShape] = for {
    record <- Some(call.dataType).collect { case struct: StructType if hasPlainParts(struct) => struct }
    user <- call.productIterator.collectFirst { case options: Map[String, String] @unchecked => options }
    options = CaseInsensitiveMap(user)
    if user.keys.forall(_.matches(ReadOptions)) && options.get("mode").forall(_.matches("(?i)permissive|failfast"))
    if options.get("datetimeRebaseMode").forall(Set("EXCEPTION", "CORRECTED", "LEGACY"))
    written <- call.productIterator.collectFirst { case json: String => json }
    if options.get("avroSchema").forall(_ == written)
    schema <- Try(new Schema.Parser().setValidateDefaults(false).parse(written)).toOption
    shape <- matcher(writes = false).ofRecord(schema, record).toOption
  } yield shape.build()

  /** Old dates are handed over, unless they are to be written as they are. */
  private def matcher(writes: Boolean): AvroSchemaMatcher = {
    val keepsOldDates = writes && SQLConf.get.getConf(SQLConf.AVRO_REBASE_MODE_IN_WRITE).toString == "CORRECTED"
    new AvroSchemaMatcher(SQLConf.get.caseSensitiveAnalysis, writes, rebases = !keepsOldDates)
  }

  private def hasPlainParts(of: DataType): Boolean = !Types.holdsMap(of) && !Types.holdsEmptyStruct(of)
}
