package io.firesteel.tables.iceberg

import org.apache.spark.sql.types.DataType

import io.firesteel.bridge.RowChunks
import io.firesteel.proto
import io.firesteel.proto.ScanColumn.Role
import io.firesteel.reflection.Foreign

/** A column of an Iceberg table, or a field within one. */
final class IcebergColumn(val field: Foreign) {
  import IcebergColumn._

  val id: Int = field.fieldId.as[Int]

  def name: String = field.name.as[String]

  def dataType: DataType = field.sibling("org.apache.iceberg.spark.SparkSchemaUtil").convert(field.`type`).as[DataType]

  def role: Role = id match {
    case FileId | SpecId | PartitionId => Role.CONSTANT
    case PositionId => Role.ROW_INDEX
    case _ => Role.STORED
  }

  def isMetadata: Boolean = id > LastOrdinaryId

  /** The fields within it, at any depth. */
  def descendants: Seq[IcebergColumn] = children.flatMap(child => child +: child.descendants)

  /** Why the library must read it. */
  def obstacle: Option[String] =
    if (role != Role.STORED || id == RowId || id == LastUpdateId) None
    else if (isMetadata) Some(s"the query asks for $name")
    else
      typeOutside(KnownTypes).orElse(descendants.find(_.default.isDefined).map { nested =>
        s"the nested field ${nested.name} has a default value"
      })

  /** Why the library must write it. It alone checks the length of a fixed value. */
  def unwrittenType: Option[String] = typeOutside(KnownTypes - "FIXED")

  def describe: proto.ScanColumn.Builder = {
    val column = proto.ScanColumn.newBuilder().setRole(role)
    if (role == Role.STORED) column.setField(toField(forReading = true))
    default.foreach(value => column.setDefaultValue(RowChunks.ofValue(toSpark(value.as[Any]), dataType)))
    column
  }

  /** Converts a value from Iceberg's internal form. */
  def toSpark: Any => Any = {
    val (util, of) = (field.sibling("org.apache.iceberg.spark.SparkUtil"), field.`type`)
    util.internalToSpark(of, _).as[Any]
  }

  private def default: Option[Foreign] = field.initialDefault.ifPresent

  private def children: Seq[IcebergColumn] =
    if (field.`type`.isNestedType.as[Boolean]) all(field.`type`.fields) else Nil

  private def typeOutside(known: Set[String]): Option[String] =
    (this +: descendants)
      .map(_.field.`type`)
      .find(of => !known(of.typeId.toString))
      .map(of => s"$name has Iceberg's type $of")

  /** A file that is read may lack a required field, if that has a default. */
  def toField(forReading: Boolean): proto.Field = {
    val isRequired = field.isRequired.as[Boolean] && !(forReading && default.isDefined)
    val message = proto.Field.newBuilder().setName(name).setId(id).setRequired(isRequired)
    children.foreach(child => message.addChildren(child.toField(forReading)))
    message.build()
  }
}

object IcebergColumn {

  /** Iceberg's specification reserves the last ids. */
  private val LastOrdinaryId: Int = Int.MaxValue - 200
  private val FileId: Int = Int.MaxValue - 1
  private val PositionId: Int = Int.MaxValue - 2
  private val SpecId: Int = Int.MaxValue - 4
  private val PartitionId: Int = Int.MaxValue - 5
  val RowId: Int = Int.MaxValue - 107
  val LastUpdateId: Int = Int.MaxValue - 108

  private val KnownTypes: Set[String] = Set(
    "BOOLEAN",
    "INTEGER",
    "LONG",
    "FLOAT",
    "DOUBLE",
    "DECIMAL",
    "DATE",
    "TIMESTAMP",
    "STRING",
    "FIXED",
    "BINARY",
    "STRUCT",
    "LIST",
    "MAP")

  def all(fields: Foreign): Seq[IcebergColumn] = fields.elements.map(new IcebergColumn(_))
}
