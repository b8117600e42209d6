package io.firesteel.expressions

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.{ArrayType, BinaryType, DataType, IntegerType}

import io.firesteel.expressions.Kernel.{ansiIf, asking, total}

/** Structs, arrays and maps. */
object Collections extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e: CreateNamedStruct => Kernel("struct", e.valExprs).eager
    case e: GetStructField => Kernel("struct_field", Seq(e.child, Literal(e.ordinal)))
    case e: GetArrayStructFields => Kernel("field_of_elements", Seq(e.child, Literal(e.ordinal)))
    case MapKeys(map) => Kernel("field_of_elements", Seq(map, Literal(0)))
    case MapValues(map) => Kernel("field_of_elements", Seq(map, Literal(1)))
    case MapEntries(map) => SameAs(map)
    case e: CreateArray if e.children.nonEmpty => total("array", e).eager
    case e: GetArrayItem if e.ordinal.dataType == IntegerType =>
      asking("array_item", e, ansiIf(e.failOnError))
    case e: ElementAt
        if e.left.dataType.isInstanceOf[ArrayType] && e.defaultValueOutOfBound.isEmpty =>
      asking("element_at", e, ansiIf(e.failOnError))
    case Size(child, true) =>
      SameAs(Coalesce(Seq(Size(child, legacySizeOfNull = false), Literal(-1))))
    case e: Size => total("size", e)
    case e: RowBytes => total("unsafe_row", e).eager
  }
}

/** The bytes of the children as an UnsafeRow. Only native code evaluates it. */
final case class RowBytes(children: Seq[Expression]) extends Expression with Unevaluable {
  override def dataType: DataType = BinaryType

  override def nullable: Boolean = false

  override protected def withNewChildrenInternal(newChildren: IndexedSeq[Expression]): Expression =
    RowBytes(newChildren)
}
