package io.firesteel.expressions.general

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.expressions.{Expression, UnsafeProjection}
import org.apache.spark.sql.types.{BinaryType, DataType}

import io.firesteel.expressions.kernel.{Family, Kernel, Translation}

/** The bytes of a key in a stream's state. RocksDB keeps its keys in their order. */
final case class StateKey(children: Seq[Expression]) extends Expression with CodegenFallback {
  @transient private lazy val toRow: UnsafeProjection = UnsafeProjection.create(children)

  override def dataType: DataType = BinaryType

  override def nullable: Boolean = false

  override def prettyName: String = "state_key"

  override def stateful: Boolean = true

  override def eval(input: InternalRow): Any = toRow(input).copy().getBytes

  override protected def withNewChildrenInternal(newChildren: IndexedSeq[Expression]): Expression = copy(newChildren)
}

object StateKey extends Family {
  override val translations: PartialFunction[Expression, Translation] = { case key: StateKey =>
    Kernel.withTwin("state_key", key).eager
  }
}
