package io.firesteel.expressions.records

import java.util.Locale

import scala.jdk.CollectionConverters._

import org.apache.avro.Schema.Type._
import org.apache.avro.generic.GenericData
import org.apache.avro.{LogicalTypes, Schema}
import org.apache.spark.sql.types._

import io.firesteel.proto.AvroShape

/**
 * Matches an Avro schema with Spark's types, where all versions of Spark convert them alike.
 *
 * @param writes Spark's values are encoded, so each of their fields must have its place in the schema
 * @param rebases the old dates and timestamps are left to Spark
 */
private[firesteel] final class AvroSchemaMatcher(
    isCaseSensitive: Boolean,
    writes: Boolean = false,
    rebases: Boolean = false) {
  private type Matched = Either[String, AvroShape.Builder]

  /** A schema may refer to itself. */
  private val MaxParts: Int = 100000
  private val MaxDepth: Int = 64
  private var parts: Int = 0

  def ofRecord(schema: Schema, wanted: StructType): Matched =
    if (schema.getType == RECORD) shape(schema, Some(wanted), depth = 0)
    else Left("the file holds no records")

  def ofValue(schema: Schema, wanted: DataType): Matched = shape(schema, Some(wanted), depth = 0)

  /** @param wanted none for a value that is skipped */
  private def shape(schema: Schema, wanted: Option[DataType], depth: Int): Matched = {
    parts += 1
    val own = AvroShape.newBuilder().setKind(AvroShape.Kind.valueOf(schema.getType.name))
    def around(children: Seq[Matched]): Matched =
      children.collectFirst { case Left(reason) => reason }.toLeft {
        children.foreach(_.foreach(own.addChildren(_)))
        own
      }
    def inner(schema: Schema, wanted: Option[DataType]): Matched = shape(schema, wanted, depth + 1)
    if (schema.getType == FIXED) own.setFixedSize(schema.getFixedSize)
    if (schema.getType == ENUM) own.addAllSymbols(schema.getEnumSymbols)
    own.setHasJavaStrings(schema.getProp(GenericData.STRING_PROP) == "String").setIsRebased(rebases)
    own.setCountsMillis(logicalName(schema).endsWith("millis"))

    (schema.getType, wanted) match {
      case _ if parts > MaxParts || depth > MaxDepth => Left("the schema is too large")
      case (UNION, _) if wanted.isEmpty || isNullable(schema) =>
        around(schema.getTypes.asScala.toSeq.map(branch => inner(branch, wanted.filter(_ => branch.getType != NULL))))
      case (ARRAY, None | Some(_: ArrayType)) =>
        around(Seq(inner(schema.getElementType, wanted.collect { case array: ArrayType => array.elementType })))
      case (MAP, None | Some(MapType(StringType, _, _))) =>
        around(Seq(inner(schema.getValueType, wanted.collect { case map: MapType => map.valueType })))
      case (RECORD, None) => around(schema.getFields.asScala.toSeq.map(field => inner(field.schema, None)))
      case (RECORD, Some(struct: StructType)) =>
        targets(schema, struct).flatMap { targets =>
          around(schema.getFields.asScala.toSeq.zip(targets).map { case (field, target) =>
            inner(field.schema, target.map(struct(_).dataType)).map(shape => target.fold(shape)(shape.setTarget))
          })
        }
      case _ => Either.cond(wanted.forall(fits(schema, _)), own, s"$schema is read as ${wanted.get.simpleString}")
    }
  }

  private def isNullable(union: Schema): Boolean =
    union.getTypes.size == 2 && union.getTypes.asScala.count(_.getType == NULL) == 1

  /** For each field of a record, the wanted one of its name. */
  private def targets(record: Schema, wanted: StructType): Either[String, Seq[Option[Int]]] = {
    def key(name: String): String = if (isCaseSensitive) name else name.toLowerCase(Locale.ROOT)
    val places = wanted.fieldNames.map(key).zipWithIndex.toMap
    val found = record.getFields.asScala.toSeq.map(field => places.get(key(field.name)))
    val isUnambiguous = places.size == wanted.size && found.flatten.distinct.size == found.flatten.size
    if (!isUnambiguous) Left("several fields have one name")
    else Either.cond(!writes || found.size == wanted.size && !found.contains(None), found, "the fields differ")
  }

  private def logicalName(schema: Schema): String = Option(schema.getLogicalType).fold("")(_.getName)

  private def fits(schema: Schema, wanted: DataType): Boolean =
    (schema.getType, logicalName(schema), wanted) match {
      case (BOOLEAN, "", BooleanType) | (FLOAT, "", FloatType) | (DOUBLE, "", DoubleType) => true
      case (INT, "", IntegerType) | (INT, "date", DateType) | (LONG, "", LongType) => true
      case (LONG, "timestamp-millis" | "timestamp-micros", TimestampType) => true
      case (LONG, "local-timestamp-millis" | "local-timestamp-micros", TimestampNTZType) => true
      case (STRING | ENUM, "" | "uuid", StringType) | (BYTES | FIXED, "", BinaryType) => true
      case (BYTES | FIXED, "decimal", decimal: DecimalType) =>
        schema.getLogicalType == LogicalTypes.decimal(decimal.precision, decimal.scale)
      case (INT, "", _: YearMonthIntervalType) | (LONG, "", _: DayTimeIntervalType) => true
      case (INT, "", ByteType | ShortType) => writes
      case _ => false
    }
}
