package io.firesteel.expressions.nested

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.datetime.Dates
import io.firesteel.expressions.kernel.Invocations.over
import io.firesteel.expressions.kernel.Kernel.{ansiIf, withTwin, total}
import io.firesteel.expressions.kernel.{Family, Kernel, SameAs, Translation}
import io.firesteel.proto.EvalMode

/** Structs, arrays and maps. */
object Collections extends Family {
  override def translations: PartialFunction[Expression, Translation] = structure.orElse(contents).orElse(maps)

  /** Passes `spark.sql.mapKeyDedupPolicy` to a kernel that builds a map: `ANSI` makes a repeated key an error. */
  def keyPolicy: EvalMode =
    ansiIf(SQLConf.get.getConfString(SQLConf.MAP_KEY_DEDUP_POLICY.key).equalsIgnoreCase("EXCEPTION"))

  /** Whether Spark's hash tables and ours agree on the elements or keys of a collection. */
  def isHashable(collection: DataType): Boolean = {
    def hasFloats(dataType: DataType): Boolean = dataType match {
      case array: ArrayType => hasFloats(array.elementType)
      case struct: StructType => struct.exists(field => hasFloats(field.dataType))
      case _ => Types.isFloating(dataType)
    }
    isOrdered(collection) && keyOf(collection).forall(key => Types.isFloating(key) || !hasFloats(key))
  }

  def isOrdered(collection: DataType): Boolean = keyOf(collection).exists(Types.isComparable)

  private def keyOf(collection: DataType): Option[DataType] = PartialFunction.condOpt(collection) {
    case array: ArrayType => array.elementType
    case map: MapType => map.keyType
  }

  private def structure: PartialFunction[Expression, Translation] = {
    case e: CreateNamedStruct => Kernel("struct", e.valExprs).eager
    case e: GetStructField => Kernel("struct_field", Seq(e.child, Literal(e.ordinal)))
    case e: GetArrayStructFields => Kernel("field_of_elements", Seq(e.child, Literal(e.ordinal)))
    case e @ (_: CreateArray | _: CreateMap) if e.children.isEmpty => SameAs(Literal(e.eval(), e.dataType))
    case e: CreateArray => total("array", e).eager
    case e: GetArrayItem => withTwin("array_item", e, ansiIf(e.failOnError))
    case e: ElementAt if isArray(e.left) && e.defaultValueOutOfBound.isEmpty =>
      withTwin("element_at", e, ansiIf(e.failOnError))
    case e: Size if e.legacySizeOfNull => SameAs(Coalesce(Seq(Size(e.child, legacySizeOfNull = false), Literal(-1))))
    case e: Size => total("size", e)
    case e: Concat if isArray(e) => withTwin("array_concat", e)
    case e: Reverse if isArray(e) => withTwin("array_reverse", e)
    case e: Slice => withTwin("array_slice", e)
    case e: Flatten => withTwin("array_flatten", e)
    case e: ArrayInsert => withTwin("array_insert", e).and(Literal(e.legacyNegativeIndex))
    case e: ArrayRepeat => withTwin("array_repeat", e).eager
    case e: ArraysZip if e.children.nonEmpty => withTwin("arrays_zip", e)
    case e: ArrayJoin => over("array_join", e, e.children.drop(2) ++ e.children.take(2): _*)
    case e: Sequence if Types.isIntegral(e.start.dataType) => withTwin("sequence", e)
    case e: Sequence if e.stepOpt.isEmpty && e.start.dataType == DateType => withTwin("sequence", e)
    case e: Sequence if e.stepOpt.isDefined => withTwin("time_sequence", e).and(Dates.zone(e))
    case e: RowBytes => total("unsafe_row", e).eager
  }

  private def contents: PartialFunction[Expression, Translation] = {
    case e: ArrayContains if isOrdered(e.left.dataType) => total("array_contains", e)
    case e: ArrayPosition if isOrdered(e.left.dataType) => total("array_position", e)
    case e: ArrayRemove if isOrdered(e.left.dataType) => withTwin("array_remove", e)
    case e: ArrayMin if isOrdered(e.child.dataType) => total("array_min", e)
    case e: ArrayMax if isOrdered(e.child.dataType) => total("array_max", e)
    case e: SortArray if isOrdered(e.dataType) && e.ascendingOrder.foldable =>
      withTwin("sort_array", e).and(e.ascendingOrder)
    case e @ (_: ArrayDistinct | _: ArrayUnion) if isHashable(e.dataType) => withTwin("array_union", e)
    case e: ArrayIntersect if isHashable(e.dataType) => withTwin("array_intersect", e)
    case e: ArrayExcept if isHashable(e.dataType) => withTwin("array_except", e)
    case e: ArraysOverlap if isHashable(e.left.dataType) => withTwin("arrays_overlap", e)
  }

  private def maps: PartialFunction[Expression, Translation] = {
    case e: MapKeys => Kernel("field_of_elements", Seq(e.child, Literal(0)))
    case e: MapValues => Kernel("field_of_elements", Seq(e.child, Literal(1)))
    case e: MapEntries => SameAs(e.child)
    case e: GetMapValue if isOrdered(e.child.dataType) => total("map_value", e)
    case e: ElementAt if !isArray(e.left) && isOrdered(e.left.dataType) => total("map_value", e)
    case e: CreateMap if isHashable(e.dataType) => withTwin("map", e, keyPolicy).eager
    case e: MapFromArrays if isHashable(e.dataType) => withTwin("map_from_arrays", e, keyPolicy)
    case e: MapFromEntries if isHashable(e.dataType) => withTwin("map_from_entries", e, keyPolicy)
    case e: MapConcat if isHashable(e.dataType) && e.children.nonEmpty => withTwin("map_concat", e, keyPolicy)
  }

  private def isArray(e: Expression): Boolean = e.dataType.isInstanceOf[ArrayType]
}

/** The bytes of the children as an UnsafeRow. Only native code evaluates it. */
final case class RowBytes(children: Seq[Expression]) extends Expression with Unevaluable {
  override def dataType: DataType = BinaryType

  override def nullable: Boolean = false

  override protected def withNewChildrenInternal(newChildren: IndexedSeq[Expression]): Expression =
    RowBytes(newChildren)
}
