package io.firesteel.expressions.aggregates

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.execution.firesteel.Internals
import org.apache.spark.sql.types.IntegerType

import io.firesteel.bridge.{JvmCallback, CallbackFactory, RowChunks}
import io.firesteel.proto.CallbackRequest

/** Spark's own code for an aggregate function over `columns`, for groups that native code numbers. */
final case class JvmAggregate(function: AggregateFunction, columns: Seq[Attribute]) extends CallbackFactory {
  override def open(partition: Int): JvmCallback = {
    val number = AttributeReference("number", IntegerType)()
    val accumulator = function match {
      case declarative: DeclarativeAggregate => new DeclarativeAccumulator(declarative, number, columns, partition)
      case _ =>
        val bound = BindReferences.bindReference(function, number +: columns).asInstanceOf[ImperativeAggregate]
        new ImperativeAccumulator(bound.withNewMutableAggBufferOffset(0).withNewInputAggBufferOffset(1), partition)
    }
    new Groups(accumulator, function, columns.size)
  }
}

private final class Groups(accumulator: Accumulator, function: AggregateFunction, arguments: Int) extends JvmCallback {
  private val width: Int = function.aggBufferAttributes.size
  private val buffers: ArrayBuffer[InternalRow] = ArrayBuffer.empty
  private var windowFrames: Option[WindowFrames] = None
  private val windowInput: ArrayBuffer[UnsafeRow] = ArrayBuffer.empty
  private lazy val bufferToUnsafe = UnsafeProjection.create(function.aggBufferSchema)
  private lazy val valueToUnsafe = UnsafeProjection.create(Array(function.dataType))

  override def answer(request: CallbackRequest, chunk: Array[Byte]): Array[Byte] = request match {
    case CallbackRequest.BUFFERS =>
      RowChunks.writeSome(groups(chunk).map(group => bufferToUnsafe(accumulator.serialized(group))))
    case CallbackRequest.RESULTS => RowChunks.writeSome(groups(chunk).map(value))
    case _ =>
      change(request, chunk)
      null
  }

  private def change(request: CallbackRequest, chunk: Array[Byte]): Unit = request match {
    case CallbackRequest.UPDATE =>
      RowChunks.read(chunk, 1 + arguments).foreach(row => accumulator.update(buffer(row.getInt(0)), row))
    case CallbackRequest.MERGE =>
      RowChunks.read(chunk, 1 + width).foreach(row => accumulator.merge(buffer(row.getInt(0)), row))
    case CallbackRequest.FRAME_INPUT => windowInput ++= RowChunks.read(chunk, 1 + arguments)
    case CallbackRequest.FRAME_BOUNDS => windowFrames = Some(new WindowFrames(ranges(chunk).toVector))
    case _ =>
      buffers.clear()
      windowInput.clear()
      windowFrames = None
  }

  private def ranges(chunk: Array[Byte]): Iterator[Range] =
    RowChunks.read(chunk, 2).map(row => row.getInt(0) until row.getInt(1))

  /** Each buffer is to be used before the next is asked for. */
  private def groups(chunk: Array[Byte]): Iterator[InternalRow] = {
    val numbers = Internals.untilKilled(ranges(chunk).flatten)
    windowFrames.fold(numbers.map(buffer))(windowFrames => numbers.map(windowFrames.buffer))
  }

  private def newBuffer(): GenericInternalRow = {
    val buffer = new GenericInternalRow(width)
    accumulator.initialize(buffer)
    buffer
  }

  private def buffer(group: Int): InternalRow = {
    while (buffers.size <= group) buffers += newBuffer()
    buffers(group)
  }

  private def value(buffer: InternalRow): UnsafeRow = valueToUnsafe(InternalRow(accumulator.value(buffer)))

  /** Aggregates window frames. One that only extends the one before it continues from that one's buffer. */
  private final class WindowFrames(bounds: IndexedSeq[Range]) {
    private val positions: Array[Int] = windowInput.map(_.getInt(0)).toArray
    private var state: GenericInternalRow = newBuffer()
    private var held: Range = 0 until 0

    def buffer(number: Int): InternalRow = {
      val windowFrame = bounds(number)
      if (windowFrame.start != held.start || windowFrame.end < held.end) {
        state = newBuffer()
        held = windowFrame.start until windowFrame.start
      }
      (index(held.end) until index(windowFrame.end)).foreach(row => accumulator.update(state, windowInput(row)))
      held = windowFrame
      // Serialising a buffer overwrites its fields, so the caller gets a copy.
      new GenericInternalRow(state.values.clone())
    }

    private def index(position: Int): Int = {
      val found = java.util.Arrays.binarySearch(positions, position)
      if (found < 0) -found - 1 else found
    }
  }
}

/**
 * The steps of an aggregate. Each input row starts with the number of its group or position, which the function does
 * not read.
 */
private sealed trait Accumulator {
  def initialize(buffer: InternalRow): Unit
  def update(buffer: InternalRow, row: InternalRow): Unit
  def merge(buffer: InternalRow, row: InternalRow): Unit
  def serialized(buffer: InternalRow): InternalRow
  def value(buffer: InternalRow): Any
}

private final class DeclarativeAccumulator(
    function: DeclarativeAggregate,
    number: Attribute,
    columns: Seq[Attribute],
    partition: Int)
    extends Accumulator {
  private val joined = new JoinedRow
  private lazy val initial = projection(function.initialValues, Nil)
  private lazy val updating = projection(function.updateExpressions, number +: columns)
  private lazy val merging = projection(function.mergeExpressions, number +: function.inputAggBufferAttributes)
  private lazy val evaluating = projection(Seq(function.evaluateExpression), Nil)

  private def projection(exprs: Seq[Expression], input: Seq[Attribute]): MutableProjection = {
    val projection = MutableProjection.create(exprs, function.aggBufferAttributes ++ input)
    projection.initialize(partition)
    projection
  }

  override def initialize(buffer: InternalRow): Unit = initial.target(buffer)(buffer)
  override def update(buffer: InternalRow, row: InternalRow): Unit = updating.target(buffer)(joined(buffer, row))
  override def merge(buffer: InternalRow, row: InternalRow): Unit = merging.target(buffer)(joined(buffer, row))
  override def serialized(buffer: InternalRow): InternalRow = buffer
  override def value(buffer: InternalRow): Any = evaluating(buffer).get(0, function.dataType)
}

private final class ImperativeAccumulator(function: ImperativeAggregate, partition: Int) extends Accumulator {
  function.foreach {
    case random: Nondeterministic => random.initialize(partition)
    case _ =>
  }

  override def initialize(buffer: InternalRow): Unit = function.initialize(buffer)
  override def update(buffer: InternalRow, row: InternalRow): Unit = function.update(buffer, row)
  override def merge(buffer: InternalRow, row: InternalRow): Unit = function.merge(buffer, row)
  override def value(buffer: InternalRow): Any = function.eval(buffer)

  override def serialized(buffer: InternalRow): InternalRow = {
    function match {
      case typed: TypedImperativeAggregate[_] => typed.serializeAggregateBufferInPlace(buffer)
      case _ =>
    }
    buffer
  }
}
