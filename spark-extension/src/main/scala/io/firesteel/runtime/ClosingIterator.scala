package io.firesteel.runtime

/** Closes a resource once it is asked for an element after the last, and not before. */
final class ClosingIterator[T](elements: Iterator[T], resource: AutoCloseable) extends Iterator[T] {
  private var closed: Boolean = false

  override def hasNext: Boolean = {
    if (!closed && !elements.hasNext) {
      closed = true
      resource.close()
    }
    !closed
  }

  override def next(): T = elements.next()
}
