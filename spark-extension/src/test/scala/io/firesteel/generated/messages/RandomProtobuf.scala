package io.firesteel.generated.messages

import scala.jdk.CollectionConverters._

import com.google.protobuf.DescriptorProtos.FieldDescriptorProto.{Label, Type}
import com.google.protobuf.DescriptorProtos._
import com.google.protobuf.Descriptors.{Descriptor, FieldDescriptor, FileDescriptor}
import com.google.protobuf.{ByteString, DurationProto, DynamicMessage, TimestampProto}

import io.firesteel.generated.plans.Dice

/** A random type of message, named `Root`, and random messages of it. */
final class RandomProtobuf(dice: Dice) {
  private val isProto3: Boolean = dice.chance(70)
  private val imports: Array[FileDescriptor] = Array(TimestampProto.getDescriptor, DurationProto.getDescriptor)

  private val Scalars: Seq[Type] = Type.values.toSeq.diff(Seq(Type.TYPE_GROUP, Type.TYPE_MESSAGE, Type.TYPE_ENUM))
  private val MapKeys: Seq[Type] = Seq(Type.TYPE_STRING, Type.TYPE_INT32, Type.TYPE_SINT64, Type.TYPE_BOOL)
  private val Numbers: Seq[Long] =
    Seq(0, 0, 1, -1, 127, 128, 1999, -999999999, Int.MinValue, Int.MaxValue, Long.MinValue, Long.MaxValue)
  private val Reals: Seq[Double] = Seq(0, 0, -0.0, 1.5, -7.25, 1e30, Double.NaN, Double.NegativeInfinity, 1e-300)

  /** How many the messages have had so far. */
  var negativeZeros: Int = 0

  val file: FileDescriptorProto = {
    val symbols = EnumDescriptorProto.newBuilder().setName("Suit")
    for (number <- Seq(0, 1, 300, -2)) symbols.addValueBuilder().setName(s"S${number.abs}").setNumber(number)
    FileDescriptorProto
      .newBuilder()
      .setName("random.proto")
      .setSyntax(if (isProto3) "proto3" else "proto2")
      .addAllDependency(imports.toSeq.map(_.getName).asJava)
      .addEnumType(symbols)
      .addMessageType(messageType("Root", inner = Seq("Inner", "Leaf")))
      .addMessageType(messageType("Inner", inner = Seq("Leaf")))
      .addMessageType(messageType("Leaf", inner = Nil))
      .build()
  }

  private val root: Descriptor = FileDescriptor.buildFrom(file, imports).findMessageTypeByName("Root")

  def descriptorSet: Array[Byte] =
    FileDescriptorSet.newBuilder().addAllFile((imports.toSeq.map(_.toProto) :+ file).asJava).build().toByteArray

  /** As protobuf's library writes it. */
  def message(): Array[Byte] = messageOf(root).toByteArray

  /** It is cut off, has a wrong byte, or has a second message to be merged with the first. */
  def unusualMessage(): Array[Byte] = {
    val bytes = message() :+ 0.toByte
    val place = dice.between(0, bytes.length - 1)
    dice.pick(bytes.take(place), bytes.updated(place, dice.between(0, 255).toByte).init, bytes.init ++ message())
  }

  private def messageType(name: String, inner: Seq[String]): DescriptorProto.Builder = {
    val own = DescriptorProto.newBuilder().setName(name)
    def add(index: Int): FieldDescriptorProto.Builder =
      own.addFieldBuilder().setName(s"f$index").setNumber(index * dice.pick(1, 1, 101)).setLabel(Label.LABEL_OPTIONAL)
    val count = dice.between(2, 9)
    for (index <- 1 to count) dice.between(0, 9) match {
      case 0 | 1 => typed(add(index), inner).setLabel(Label.LABEL_REPEATED)
      case 2 =>
        val entry = own.addNestedTypeBuilder().setName(s"F${index}Entry")
        entry.getOptionsBuilder.setMapEntry(true)
        entry.addFieldBuilder().setName("key").setNumber(1).setLabel(Label.LABEL_OPTIONAL).setType(dice.oneOf(MapKeys))
        typed(entry.addFieldBuilder().setName("value").setNumber(2).setLabel(Label.LABEL_OPTIONAL), inner)
        add(index).setLabel(Label.LABEL_REPEATED).setType(Type.TYPE_MESSAGE).setTypeName(entry.getName)
      case 3 if !isProto3 => typed(add(index), inner).setLabel(Label.LABEL_REQUIRED)
      case _ => typed(add(index), inner)
    }
    own.addOneofDeclBuilder().setName("either")
    for (index <- count + 1 to count + 2) typed(add(index), inner).setOneofIndex(0)
    own
  }

  private def typed(field: FieldDescriptorProto.Builder, inner: Seq[String]): FieldDescriptorProto.Builder =
    dice.between(0, 9) match {
      case 0 => field.setType(Type.TYPE_ENUM).setTypeName(".Suit")
      case 1 => field.setType(Type.TYPE_MESSAGE).setTypeName(s".google.protobuf.${dice.pick("Timestamp", "Duration")}")
      case 2 | 3 if inner.nonEmpty => field.setType(Type.TYPE_MESSAGE).setTypeName(s".${dice.oneOf(inner)}")
      case _ => field.setType(dice.oneOf(Scalars))
    }

  private def messageOf(of: Descriptor): DynamicMessage = {
    val message = DynamicMessage.newBuilder(of)
    for (field <- of.getFields.asScala) {
      if (field.isRepeated) dice.several(0, 3)(message.addRepeatedField(field, valueOf(field)))
      else if (field.isRequired || of.getOptions.getMapEntry || dice.chance(70)) message.setField(field, valueOf(field))
    }
    message.build()
  }

  private def real(): Double = {
    val value = dice.oneOf(Reals)
    if (1 / value == Double.NegativeInfinity) negativeZeros += 1
    value
  }

  private def valueOf(field: FieldDescriptor): Any = {
    import FieldDescriptor.JavaType._
    val text = dice.pick("", "a", "é語", "more than twelve bytes")
    field.getJavaType match {
      case LONG if field.getName == "seconds" => dice.oneOf(Numbers).toInt.toLong
      case LONG => dice.oneOf(Numbers)
      case INT => dice.oneOf(Numbers).toInt
      case FLOAT => real().toFloat
      case DOUBLE => real()
      case BOOLEAN => dice.chance(50)
      case STRING => text
      case BYTE_STRING => ByteString.copyFromUtf8(text)
      case ENUM => dice.oneOf(field.getEnumType.getValues.asScala.toSeq)
      case MESSAGE => messageOf(field.getMessageType)
    }
  }
}
