package io.firesteel.bridge

import org.apache.spark.sql.execution.metric.SQLMetric

import io.firesteel.proto.CallbackRequest

/** An object that native code calls during one task. */
trait JvmCallback {
  def answer(request: CallbackRequest, payload: Array[Byte]): Array[Byte]

  /** Called when the native call has ended. */
  def close(): Unit = ()
}

object JvmCallback {

  /** Hands out the chunks of an input. */
  def of(chunks: Iterator[Array[Byte]]): JvmCallback = (_, _) => if (chunks.hasNext) chunks.next() else null
}

trait CallbackFactory extends Serializable {
  def open(partition: Int): JvmCallback

  /** Called before native code builds the plan. */
  def prepare(): Unit = ()

  /** Gives a twin the metric of the node that it serves. */
  def countingTwinRows(metric: Option[SQLMetric]): CallbackFactory = this
}

/** Adds the time that a callback takes to a metric, unless it only hands over data. */
final case class TimedCallback(factory: CallbackFactory, nanos: SQLMetric) extends CallbackFactory {
  override def prepare(): Unit = factory.prepare()

  override def open(partition: Int): JvmCallback = new JvmCallback {
    private val timed: JvmCallback = factory.open(partition)

    override def answer(request: CallbackRequest, payload: Array[Byte]): Array[Byte] = {
      val began = System.nanoTime()
      try timed.answer(request, payload)
      finally if (request != CallbackRequest.NEXT) nanos += System.nanoTime() - began
    }

    override def close(): Unit = timed.close()
  }
}
