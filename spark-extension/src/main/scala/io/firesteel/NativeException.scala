package io.firesteel

/** A failure of the native engine itself. Errors in a query are Spark's own exceptions. */
final class NativeException(message: String) extends RuntimeException(message)
