package io.firesteel.tables
package iceberg

import scala.jdk.CollectionConverters._

import org.apache.iceberg.Schema
import org.apache.iceberg.spark.SparkSchemaUtil
import org.apache.iceberg.types.Type.TypeID
import org.apache.iceberg.types.Type.TypeID._
import org.apache.iceberg.types.Types.NestedField
import org.apache.spark.sql.types.DataType

import io.firesteel.bridge.RowChunks
import io.firesteel.proto
import io.firesteel.proto.ScanColumn.Role

/** A column of an Iceberg table, or a field within one. */
private final class IcebergColumn(val field: NestedField) {
  import IcebergColumn._

  val id: Int = field.fieldId

  def name: String = field.name

  def dataType: DataType = SparkSchemaUtil.convert(field.`type`)

  def role: Role = id match {
    case FileId | SpecId | PartitionId => Role.CONSTANT
    case PositionId => Role.ROW_INDEX
    case _ => Role.STORED
  }

  def isMetadata: Boolean = id > LastOrdinaryId

  def hasVariants: Boolean = (this +: descendants).exists(_.isVariant)

  private def isVariant: Boolean = Variant.contains(field.`type`.typeId)

  def hasDefault: Boolean = default.isDefined

  /** The fields within it, at any depth. */
  def descendants: Seq[IcebergColumn] = children.flatMap(child => child +: child.descendants)

  /** Why the library must read it. */
  def obstacle: Option[String] =
    if (role != Role.STORED || id == RowId || id == LastUpdateId) None
    else if (isMetadata) Some(s"the query asks for $name")
    else
      typeOutside(KnownTypes ++ Variant).orElse(descendants.find(_.hasDefault).map { nested =>
        s"the nested field ${nested.name} has a default value"
      })

  /** Why the library must write it. It alone checks the length of a fixed value. */
  def unwrittenType: Option[String] = typeOutside(KnownTypes - FIXED ++ Variant)

  def describe: proto.ScanColumn.Builder = {
    val column = proto.ScanColumn.newBuilder().setRole(role)
    if (role == Role.STORED) column.setField(toField(forReading = true))
    default.foreach(value => column.setDefaultValue(RowChunks.ofValue(IcebergValues.toSpark(value), dataType)))
    column
  }

  private def default: Option[Any] = if (IcebergFormat.release.isAtLeast(1, 8)) Option(field.initialDefault) else None

  private def children: Seq[IcebergColumn] =
    if (field.`type`.isNestedType) field.`type`.asNestedType.fields.asScala.map(new IcebergColumn(_)).toVector else Nil

  private def typeOutside(known: Set[TypeID]): Option[String] =
    (this +: descendants).map(_.field.`type`).find(of => !known(of.typeId)).map(of => s"$name has Iceberg's type $of")

  /** As `toField`, with the parts of each variant. */
  def toStoredField: proto.Field = {
    val variantParts = if (isVariant) VariantParts else Nil
    val parts = variantParts.map(proto.Field.newBuilder().setName(_).setRequired(true).build())
    toField(forReading = false).toBuilder
      .clearChildren()
      .addAllChildren((children.map(_.toStoredField) ++ parts).asJava)
      .build()
  }

  /** A file that is read may lack a required field, if that has a default. */
  def toField(forReading: Boolean): proto.Field = {
    val isRequired = field.isRequired && !(forReading && hasDefault)
    val message = proto.Field.newBuilder().setName(name).setId(id).setRequired(isRequired)
    children.foreach(child => message.addChildren(child.toField(forReading)))
    message.build()
  }
}

private object IcebergColumn {

  /** Iceberg's specification reserves the last ids. */
  private val LastOrdinaryId: Int = Int.MaxValue - 200
  private val FileId: Int = Int.MaxValue - 1
  private val PositionId: Int = Int.MaxValue - 2
  private val SpecId: Int = Int.MaxValue - 4
  private val PartitionId: Int = Int.MaxValue - 5
  val RowId: Int = Int.MaxValue - 107
  val LastUpdateId: Int = Int.MaxValue - 108

  private val KnownTypes: Set[TypeID] =
    Set(BOOLEAN, INTEGER, LONG, FLOAT, DOUBLE, DECIMAL, DATE, TIMESTAMP, STRING, FIXED, BINARY, STRUCT, LIST, MAP)

  /** Older releases lack this type. */
  private val Variant: Option[TypeID] = TypeID.values.find(_.name == "VARIANT")

  val VariantParts: Seq[String] = Seq("metadata", "value")

  def all(schema: Schema): Seq[IcebergColumn] = schema.columns.asScala.map(new IcebergColumn(_)).toVector
}
