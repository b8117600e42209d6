package io.firesteel.plugins

import java.lang.ref.{Cleaner, Reference}

import scala.jdk.CollectionConverters._

import com.google.protobuf.ByteString
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

import io.firesteel.bridge.{LiveTask, RowChunks, Types}
import io.firesteel.proto.SqlType.Kind
import io.firesteel.{NativeException, proto}

/** The native state of a call that Spark evaluates. It is released when this is collected. */
private final class Instance(call: PluginCall) {
  private val toUnsafe: UnsafeProjection = UnsafeProjection.create(Types.of(call.children).toArray)

  private val handle: Long = Instance.bind(call.function, call.arguments, Some(call.dataType)).getHandle
  Instance.releaseWith(this, handle)

  def evaluate(values: Seq[Any]): Any = {
    val row = synchronized(RowChunks.write(Iterator.single(toUnsafe(InternalRow.fromSeq(values)))))
    try {
      val results = PluginBridge.evaluate(handle, row, new LiveTask)
      RowChunks.read(results, 1).next().get(0, call.dataType)
    } finally Reference.reachabilityFence(this)
  }
}

private object Instance {
  private lazy val cleaner: Cleaner = Cleaner.create()

  def resultType(function: PluginFunction, arguments: Seq[Expression]): DataType = {
    val bound = bind(function, arguments, None)
    PluginBridge.release(bound.getHandle)
    val result = dataType(bound.getResult, function)
    if (!Types.isSupported(result))
      throw new NativeException(s"${function.name}: the result's type is nested too deeply")
    result
  }

  private def releaseWith(owner: AnyRef, handle: Long): Unit = {
    cleaner.register(owner, () => PluginBridge.release(handle))
    ()
  }

  private def bind(
      function: PluginFunction,
      arguments: Seq[Expression],
      result: Option[DataType]): proto.BoundPluginCall = {
    function.library.load()
    val call = proto.PluginCall.newBuilder().setLibrary(function.library.key).setFunction(function.name)
    result.foreach(known => call.setResult(Types.toProto(known)))
    arguments.foreach { argument =>
      val message = call.addArgumentsBuilder().setType(Types.toProto(argument.dataType))
      if (argument.isInstanceOf[Literal]) {
        val row = InterpretedUnsafeProjection.createProjection(Seq(argument))(InternalRow.empty)
        message.setConstant(ByteString.copyFrom(RowChunks.write(Iterator.single(row))))
      }
    }
    proto.BoundPluginCall.parseFrom(PluginBridge.bind(call.build().toByteArray))
  }

  private def dataType(message: proto.SqlType, function: PluginFunction): DataType = {
    val members = message.getChildrenList.asScala.toVector.map(dataType(_, function))
    message.getKind match {
      case Kind.NULL => NullType
      case Kind.BOOLEAN => BooleanType
      case Kind.BYTE => ByteType
      case Kind.SHORT => ShortType
      case Kind.INT => IntegerType
      case Kind.LONG => LongType
      case Kind.FLOAT => FloatType
      case Kind.DOUBLE => DoubleType
      case Kind.DECIMAL => DecimalType(message.getPrecision, message.getScale)
      case Kind.STRING => StringType
      case Kind.BINARY => BinaryType
      case Kind.DATE => DateType
      case Kind.TIMESTAMP => TimestampType
      case Kind.TIMESTAMP_NTZ => TimestampNTZType
      case Kind.YEAR_MONTH_INTERVAL => YearMonthIntervalType()
      case Kind.DAY_TIME_INTERVAL => DayTimeIntervalType()
      // By name, since older versions of Spark lack the class.
      case Kind.TIME => DataType.fromDDL("TIME")
      case Kind.ARRAY => ArrayType(members.head)
      case Kind.MAP => MapType(members(0), members(1))
      case Kind.STRUCT => StructType(members.indices.map(at => StructField(message.getFieldNames(at), members(at))))
      case other => throw new NativeException(s"${function.name}: a plug-in cannot return $other")
    }
  }
}
