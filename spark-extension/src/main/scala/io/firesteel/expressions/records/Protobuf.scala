package io.firesteel.expressions.records

import scala.util.Try

import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap
import org.apache.spark.sql.types._

import io.firesteel.expressions.kernel.Invocations.Named
import io.firesteel.expressions.kernel.Kernel.withTwin
import io.firesteel.expressions.kernel.{Family, Translation}
import io.firesteel.proto.ProtobufField
import io.firesteel.proto.ProtobufField.{Absence, Kind}
import io.firesteel.reflection.{FieldDescriptor, MessageDescriptor}

/** `from_protobuf`. Spark's module for it is the user's own jar, so its classes are known only by name. */
object Protobuf extends Family {
  private val EmitsDefaults: String = "emit.default.values"

  /** The mode matters only for malformed messages, which are handed over. The last three show in the result's type. */
  private val Known: Set[String] =
    Set("mode", EmitsDefaults, "enums.as.ints", "recursive.fields.max.depth", "upcast.unsigned.ints")

  override val translations: PartialFunction[Expression, Translation] = Function.unlift {
    case call @ Named("ProtobufDataToCatalyst", _) =>
      for {
        user <- call.productIterator.collectFirst { case options: Map[String, String] @unchecked => options }
        options = CaseInsensitiveMap(user)
        if options.keySet.subsetOf(Known) && options.get("mode").forall(_.matches("(?i)permissive|failfast"))
        matcher = new ProtobufMatcher(options.get(EmitsDefaults).exists(_.equalsIgnoreCase("true")))
        message <- Try(matcher.ofMessage(MessageDescriptor.of(call), call.dataType)).toOption.flatten
      } yield withTwin("from_protobuf", call).and(Literal(message.build().toByteArray))
    case _ => None
  }
}

/** Matches a message with the type that Spark has derived from it. */
private final class ProtobufMatcher(emitsDefaults: Boolean) {
  private type Matched = Option[ProtobufField.Builder]

  private val MostOneofs: Int = 64

  /** Protobuf's library refuses messages that are nested more than 100 levels deep. */
  private val MostDepth: Int = 32

  def ofMessage(message: MessageDescriptor, of: DataType, depth: Int = 0): Matched = of match {
    case struct: StructType if struct.nonEmpty && !message.isExtendable && depth < MostDepth =>
      val byName = message.fields.map(field => field.name -> field).toMap
      val others = byName -- struct.fieldNames
      val members = struct.map(member => byName.get(member.name).flatMap(ofField(_, member.dataType, depth + 1)))
      around(members).filter(_ => !others.values.exists(_.isRequired)).map { own =>
        others.values.foldLeft(own)((own, field) => own.addRefusedNumbers(field.number))
      }
    case _ => None
  }

  private def around(fields: Seq[Matched]): Matched =
    Option.unless(fields.contains(None))(fields.flatten.foldLeft(ProtobufField.newBuilder())(_.addFields(_)))

  private def ofField(field: FieldDescriptor, of: DataType, depth: Int): Matched = {
    val value = of match {
      case MapType(key, value, _) if field.isMap =>
        val parts = field.message.fields.zip(Seq(key, value)).map { case (part, of) =>
          ofValue(part, of, depth).map(
            _.setAbsence(if (part.typeName == "MESSAGE") Absence.REFUSED else Absence.DEFAULT))
        }
        around(parts).map(_.setNumber(field.number))
      case ArrayType(element, _) if field.isRepeated => ofValue(field, element, depth)
      case _ => ofValue(field, of, depth).filter(_ => !field.isRepeated)
    }
    value.filter(_ => field.oneof.forall(_ < MostOneofs)).map { own =>
      field.oneof.foreach(own.setOneof)
      val hasNoPresence = !field.hasPresence && !field.isRepeated
      val absence =
        if (field.isRequired || field.hasDefaultValue) Absence.REFUSED
        else if (hasNoPresence && emitsDefaults) Absence.DEFAULT
        else Absence.NULL
      own.setIsRepeated(field.isRepeated).setAbsence(absence).setRefusesDefault(hasNoPresence)
    }
  }

  private def ofValue(field: FieldDescriptor, of: DataType, depth: Int): Matched = {
    def plain: Matched = Some(ProtobufField.newBuilder())
    val matched = (field.typeName, of) match {
      case ("MESSAGE", TimestampType) => plain.filter(_ => isTime(field.message))
      case ("MESSAGE", _: DayTimeIntervalType) => plain.filter(_ => isTime(field.message))
      case ("MESSAGE", _) => ofMessage(field.message, of, depth)
      case ("ENUM", StringType | IntegerType) =>
        plain.map { own =>
          for ((number, name) <- field.symbols) own.addSymbolsBuilder().setNumber(number).setName(name)
          own
        }
      case ("BOOL", BooleanType) | ("FLOAT", FloatType) | ("DOUBLE", DoubleType) => plain
      case ("STRING", StringType) | ("BYTES", BinaryType) => plain
      case ("INT32" | "UINT32" | "SINT32" | "FIXED32" | "SFIXED32", IntegerType) => plain
      case ("INT64" | "UINT64" | "SINT64" | "FIXED64" | "SFIXED64" | "UINT32", LongType) => plain
      case ("UINT64", decimal: DecimalType) if decimal == DecimalType(20, 0) => plain
      case _ => None
    }
    matched.map(_.setNumber(field.number).setKind(Kind.valueOf(field.typeName)))
  }

  /** Spark knows these messages by their names and those of their fields. */
  private def isTime(message: MessageDescriptor): Boolean =
    message.fields.map(field =>
      (field.number, field.typeName, field.isRepeated || field.isRequired || field.hasDefaultValue)) ==
      Seq((1, "INT64", false), (2, "INT32", false))
}
