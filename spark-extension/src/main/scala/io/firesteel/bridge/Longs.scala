package io.firesteel.bridge

import java.nio.{ByteBuffer, ByteOrder}

/** Little-endian 64-bit integers, as some requests and answers hold them. */
object Longs {
  def read(bytes: Array[Byte]): Array[Long] = {
    val values = new Array[Long](bytes.length / 8)
    ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asLongBuffer().get(values)
    values
  }

  def write(value: Long): Array[Byte] =
    ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN).putLong(value).array()
}
