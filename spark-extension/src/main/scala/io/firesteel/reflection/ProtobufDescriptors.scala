package io.firesteel.reflection

import org.apache.spark.sql.catalyst.expressions.Expression

/** One of a user's messages. Spark's module for protobuf has its own copy of that library, under other names. */
final class MessageDescriptor private[reflection] (descriptor: Foreign) {
  def isExtendable: Boolean = descriptor.isExtendable.as[Boolean]

  def fields: Seq[FieldDescriptor] = descriptor.getFields.elements.map(new FieldDescriptor(_))
}

object MessageDescriptor {

  /** The message that the expression behind `from_protobuf` reads. */
  def of(fromProtobuf: Expression): MessageDescriptor = new MessageDescriptor(Foreign(fromProtobuf).messageDescriptor)
}

final class FieldDescriptor private[reflection] (descriptor: Foreign) {
  def name: String = descriptor.getName.as[String]

  def number: Int = descriptor.getNumber.as[Int]

  /** Such as `SINT32`. */
  def typeName: String = descriptor.getType.name.as[String]

  def isRepeated: Boolean = descriptor.isRepeated.as[Boolean]

  def isRequired: Boolean = descriptor.isRequired.as[Boolean]

  def isMap: Boolean = descriptor.isMapField.as[Boolean]

  /** Whether a message can tell an absent value from a default one. */
  def hasPresence: Boolean = descriptor.hasPresence.as[Boolean]

  /** Whether the field declares a default of its own. */
  def hasDefaultValue: Boolean = descriptor.hasDefaultValue.as[Boolean]

  /** The index of the `oneof` that the field shares with others. */
  def oneof: Option[Int] =
    descriptor.getContainingOneof.ifPresent.filter(_.getFieldCount.as[Int] > 1).map(_.getIndex.as[Int])

  def message: MessageDescriptor = new MessageDescriptor(descriptor.getMessageType)

  /** The numbers and names of an enum. */
  def symbols: Seq[(Int, String)] =
    descriptor.getEnumType.getValues.elements.map(symbol => (symbol.getNumber.as[Int], symbol.getName.as[String]))
}
