package io.firesteel.bridge

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.execution.firesteel.{Internals, Shims}
import org.apache.spark.sql.types._

import io.firesteel.proto.SqlType
import io.firesteel.proto.SqlType.Kind

/** Which of Spark's types native code can hold, and which it can compare. */
object Types {
  private val MaxDepth: Int = 32

  def of(exprs: Seq[Expression]): Seq[DataType] = exprs.map(_.dataType).toVector

  def isSupported(dataType: DataType): Boolean = isSupported(dataType, MaxDepth)

  /** Whether Spark's equality, order and hash of values are those of the native kernels. */
  def isComparable(dataType: DataType): Boolean = dataType match {
    case _: StringType => isPlainString(dataType)
    case _ => kind(dataType).exists(_ != Kind.OPAQUE) && members(dataType).forall(isComparable)
  }

  /** Whether all of a value's parts are known to native code, so that it can lay them out anew. */
  def isTransparent(dataType: DataType): Boolean =
    kind(dataType).exists(_ != Kind.OPAQUE) && members(dataType).forall(isTransparent)

  /** Whether values that compare as equal are the same. 0.0 and -0.0 are not. */
  def hasExactEquality(dataType: DataType): Boolean =
    isComparable(dataType) && !isFloating(dataType) && members(dataType).forall(hasExactEquality)

  /** A string with the default, binary collation. */
  def isPlainString(dataType: DataType): Boolean = dataType match {
    case string: StringType => Shims.hasBinaryCollation(string)
    case _ => false
  }

  def isIntegral(dataType: DataType): Boolean =
    dataType == IntegerType || dataType == LongType || dataType == ShortType || dataType == ByteType

  def isFloating(dataType: DataType): Boolean = dataType == DoubleType || dataType == FloatType

  def isDecimal(dataType: DataType): Boolean = dataType.isInstanceOf[DecimalType]

  /** Held as an integer, with the same order. */
  def isOrdinal(dataType: DataType): Boolean = dataType match {
    case DateType | TimestampType | TimestampNTZType | _: DecimalType => true
    case _ => isIntegral(dataType)
  }

  def isNested(dataType: DataType): Boolean = members(dataType).nonEmpty

  def holdsMap(dataType: DataType): Boolean = dataType.isInstanceOf[MapType] || members(dataType).exists(holdsMap)

  def holdsEmptyStruct(dataType: DataType): Boolean =
    dataType == new StructType || members(dataType).exists(holdsEmptyStruct)

  def toProto(dataType: DataType): SqlType = {
    val proto = SqlType.newBuilder().setKind(kind(dataType).get)
    members(dataType).foreach(member => proto.addChildren(toProto(member)))
    Internals.storedType(dataType) match {
      case decimal: DecimalType => proto.setPrecision(decimal.precision).setScale(decimal.scale)
      case struct: StructType => struct.fieldNames.foreach(proto.addFieldNames)
      case _ =>
    }
    proto.build()
  }

  private def isSupported(dataType: DataType, depth: Int): Boolean = {
    val isEmptyStruct = Internals.storedType(dataType) == StructType(Nil)
    depth > 0 && kind(dataType).isDefined && !isEmptyStruct && members(dataType).forall(isSupported(_, depth - 1))
  }

  def members(dataType: DataType): Seq[DataType] = Internals.storedType(dataType) match {
    case ArrayType(element, _) => Seq(element)
    case MapType(key, value, _) => Seq(key, value)
    case struct: StructType => struct.map(_.dataType)
    case _ => Nil
  }

  private def kind(dataType: DataType): Option[Kind] = Internals.storedType(dataType) match {
    case NullType => Some(Kind.NULL)
    case BooleanType => Some(Kind.BOOLEAN)
    case ByteType => Some(Kind.BYTE)
    case ShortType => Some(Kind.SHORT)
    case IntegerType => Some(Kind.INT)
    case LongType => Some(Kind.LONG)
    case FloatType => Some(Kind.FLOAT)
    case DoubleType => Some(Kind.DOUBLE)
    case decimal: DecimalType => Option.when(decimal.scale >= 0)(Kind.DECIMAL)
    case _: StringType => Some(Kind.STRING)
    case BinaryType => Some(Kind.BINARY)
    case DateType => Some(Kind.DATE)
    case TimestampType => Some(Kind.TIMESTAMP)
    case TimestampNTZType => Some(Kind.TIMESTAMP_NTZ)
    case _: YearMonthIntervalType => Some(Kind.YEAR_MONTH_INTERVAL)
    case _: DayTimeIntervalType => Some(Kind.DAY_TIME_INTERVAL)
    case CalendarIntervalType => Some(Kind.OPAQUE)
    case _: ArrayType => Some(Kind.ARRAY)
    case _: MapType => Some(Kind.MAP)
    case struct: StructType => Some(if (struct.isEmpty) Kind.OPAQUE else Kind.STRUCT)
    case other if Shims.isVariant(other) => Some(Kind.OPAQUE)
    case other => Option.when(Shims.isTime(other))(Kind.TIME)
  }
}
