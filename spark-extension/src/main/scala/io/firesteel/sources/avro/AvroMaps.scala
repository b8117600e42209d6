package io.firesteel.sources.avro

import java.io.ByteArrayOutputStream

import scala.jdk.CollectionConverters._

import com.google.protobuf.CodedOutputStream
import org.apache.avro.Schema
import org.apache.avro.generic.{GenericData, GenericDatumReader}
import org.apache.avro.io.DecoderFactory

/** Spark lists a map's entries in the order of the hash table that Avro's reader has filled. */
private object AvroMaps {

  /** Answers `ORDER_MAPS`. */
  def order(request: Array[Byte]): Array[Byte] = {
    val schema = Schema.createMap(Schema.create(Schema.Type.INT))
    if (request.head == 1) GenericData.setStringType(schema, GenericData.StringType.String)
    val reader = new GenericDatumReader[java.util.Map[AnyRef, Integer]](schema)
    val maps = DecoderFactory.get.binaryDecoder(request, 1, request.length - 1, null)
    val answer = new ByteArrayOutputStream
    val numbers = CodedOutputStream.newInstance(answer)
    while (!maps.isEnd) {
      val map = reader.read(null, maps)
      numbers.writeFixed32NoTag(map.size)
      map.values.asScala.foreach(numbers.writeFixed32NoTag(_))
    }
    numbers.flush()
    answer.toByteArray
  }
}
