package io.firesteel.expressions.strings

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.kernel.Invocations.{Evaluator, OnString, Static, over}
import io.firesteel.expressions.kernel.Kernel.{ansiIf, withTwin, total}
import io.firesteel.expressions.kernel.{Family, Translation}
import io.firesteel.proto.EvalMode

/** Character sets, Base64, other bases, URLs, and the formatting of numbers. */
object Encodings extends Family {
  override val translations: PartialFunction[Expression, Translation] = Strings.withoutCollations {
    case e @ Static("Encode.encode", _) => withTwin("encode", e)
    case e @ Static("StringDecode.decode", _) => withTwin("decode", e)
    case e @ OnString("isValid", _) => total("is_valid_utf8", e)
    case e @ OnString("makeValid", _) => withTwin("make_valid_utf8", e)
    case e @ Static("ExpressionImplUtils.validateUTF8String", _) => withTwin("validate_utf8", e, EvalMode.ANSI)
    case e @ Static("ExpressionImplUtils.tryValidateUTF8String", _) => total("validate_utf8", e)
    case e @ Static("Base64.encode", Seq(_, _: Literal)) => withTwin("base64", e)
    case e: UnBase64 => withTwin("unbase64", e)
    case e: Hex if e.child.dataType == LongType => total("hex_of_number", e)
    case e: Hex => withTwin("hex_of_bytes", e)
    case e: Unhex => withTwin("unhex", e, ansiIf(e.failOnError))
    case e: Bin => total("bin", e)
    case e: Conv => withTwin("conv", e)
    case e @ Static("UrlCodec.encode", _) => withTwin("url_encode", e)
    case e @ Static("UrlCodec.decode", _) => withTwin("url_decode", e)
    case e @ Evaluator("ParseUrlEvaluator", _, arguments) => over("parse_url", e, arguments: _*)
    case e: FormatString if isFormattable(e) => withTwin("format_string", e).eager
    case e: FormatNumber => withTwin("format_number", e)
    case e: ToCharacter if isSimpleFormat(e.right) => withTwin("to_char", e)
    case e @ (_: ToNumber | _: TryToNumber) if isSimpleFormat(e.children(1)) => withTwin("to_number", e)
  }

  /** Spark evaluates no value for a null format, and the kernel cannot tell Java's objects apart. */
  private def isFormattable(e: FormatString): Boolean = e.children.tail.forall { value =>
    val of = value.dataType
    (!e.children.head.nullable || value.isInstanceOf[Attribute] || value.isInstanceOf[Literal]) &&
    (Types.isIntegral(of) || Types.isFloating(of) || of == BooleanType || of == StringType)
  }

  private def isSimpleFormat(format: Expression): Boolean = format match {
    case StringLiteral(text) => text.matches("""(?i)\$?[09]+([,G][09]+)*+([.D][09]+)?S?""")
    case _ => false
  }
}
