package io.firesteel.expressions.strings

import java.util.Locale

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.types._

import io.firesteel.bridge.Types
import io.firesteel.expressions.kernel.Invocations.{Static, over}
import io.firesteel.expressions.kernel.Kernel.{withTwin, total}
import io.firesteel.expressions.kernel.{Family, Kernel, SameAs, Translation}

/** Binary values, and strings with the default, binary collation. */
object Strings extends Family {
  override val translations: PartialFunction[Expression, Translation] =
    withoutCollations(searches.orElse(slicesAndJoins).orElse(characters))

  /** Narrows translations to the expressions that neither take nor give a collated string. */
  def withoutCollations(
      translations: PartialFunction[Expression, Translation]): PartialFunction[Expression, Translation] =
    Function.unlift { expr =>
      translations.lift(expr).filter(_ => (expr +: expr.children).forall(e => isPlain(e.dataType)))
    }

  private def isPlain(dataType: DataType): Boolean = dataType match {
    case _: StringType => Types.isPlainString(dataType)
    case array: ArrayType => isPlain(array.elementType)
    case map: MapType => isPlain(map.keyType) && isPlain(map.valueType)
    case _ => true
  }

  private def searches: PartialFunction[Expression, Translation] = {
    case e: StartsWith => total("starts_with", e)
    case e: EndsWith => total("ends_with", e)
    case e: Contains => total("contains", e)
    case e @ Static("ByteArrayMethods.startsWith", _) => total("starts_with", e)
    case e @ Static("ByteArrayMethods.endsWith", _) => total("ends_with", e)
    case e @ Static("ByteArrayMethods.contains", _) => total("contains", e)
    case e: StringInstr => over("locate", e, Literal(1), e.str, e.substr, Literal(true))
    case e: StringLocate => over("locate", e, e.start, e.substr, e.str, Literal(false))
    case e: StringReplace => withTwin("replace", e)
    case e: SubstringIndex => withTwin("substring_index", e)
    case e: FindInSet => total("find_in_set", e)
    case e: ElementAt if isSplitPart(e) => over("split_part", e, e.left.children :+ e.right: _*)
  }

  private def isSplitPart(e: ElementAt): Boolean =
    e.left.isInstanceOf[StringSplitSQL] && !e.failOnError &&
      e.defaultValueOutOfBound.exists(default => String.valueOf(default.value).isEmpty)

  private def slicesAndJoins: PartialFunction[Expression, Translation] = {
    case e: Length => withTwin("length", e)
    case e: OctetLength => withTwin("octet_length", e)
    case e: BitLength => withTwin("bit_length", e)
    case e: Substring if fitsKernel(e) => withTwin("substring", e)
    case e: Overlay if fitsKernel(e) => withTwin("overlay", e)
    case e: Concat if isBytes(e.dataType) => withTwin("concat", e)
    case e: ConcatWs => withTwin("concat_ws", e).eager
    case e: StringTrim => withTwin("trim", e)
    case e: StringTrimLeft => withTwin("trim_left", e)
    case e: StringTrimRight => withTwin("trim_right", e)
    case e: StringLPad => withTwin("pad_left", e)
    case e: StringRPad => withTwin("pad_right", e)
    case e @ Static("ByteArray.lpad", _) if fitsKernel(e) => withTwin("pad_left", e)
    case e @ Static("ByteArray.rpad", _) if fitsKernel(e) => withTwin("pad_right", e)
    case e: StringRepeat => withTwin("repeat", e)
    case e: StringSpace => over("repeat", e, Literal(" "), e.child)
    case e: Reverse if e.dataType.isInstanceOf[StringType] => withTwin("reverse_string", e)
    case e: Empty2Null => total("empty_to_null", e)
    case e @ Static("CharVarcharCodegenUtils.readSidePadding", _) => withTwin("read_char", e)
    case e @ Static("CharVarcharCodegenUtils.charTypeWriteSideCheck", _) => withTwin("write_char", e)
    case e @ Static("CharVarcharCodegenUtils.varcharTypeWriteSideCheck", _) => withTwin("write_varchar", e)
    case e: Elt if e.failOnError && e.children.tail.forall(isNullLiteral) =>
      over("elt_out_of_range", e, e.children.head)
    case e: Elt if e.children.head.deterministic => SameAs(choice(e))
  }

  private def fitsKernel(e: Expression): Boolean = e.dataType != BinaryType || Shims.slicesBinaryAsKernels

  private def isBytes(dataType: DataType): Boolean = dataType == BinaryType || dataType.isInstanceOf[StringType]

  private def isNullLiteral(expr: Expression): Boolean = expr match {
    case literal: Literal => literal.value == null
    case _ => false
  }

  /** Only the chosen input is evaluated. In ANSI mode, an index that chooses none is an error. */
  private def choice(e: Elt): Expression = {
    val (index, inputs) = (e.children.head, e.children.tail)
    val branches = inputs.zipWithIndex.map { case (input, position) =>
      (EqualTo(index, Literal(position + 1)), input)
    }
    if (e.failOnError) {
      val outside = Or(LessThan(index, Literal(1)), GreaterThan(index, Literal(inputs.size)))
      val error = e.withNewChildren(index +: inputs.map(_ => Literal(null, e.dataType)))
      CaseWhen(branches :+ ((outside, error)))
    } else CaseWhen(branches)
  }

  private def characters: PartialFunction[Expression, Translation] = {
    case e: Upper => changingCase("upper", e)
    case e: Lower => changingCase("lower", e)
    case e: InitCap => changingCase("initcap", e)
    case e: Ascii => withTwin("ascii", e)
    case e: Chr => total("chr", e)
    case e: StringTranslate => withTwin("translate", e)
    case e: Mask => withTwin("mask", e).eager
    case e: SoundEx => total("soundex", e)
    case e: Levenshtein => withTwin("levenshtein", e)
    case e @ Static("ExpressionImplUtils.isLuhnNumber", _) => withTwin("luhn_check", e)
    case e @ Static("ExpressionImplUtils.quote", _) => withTwin("quote", e)
  }

  /** Beyond ASCII, Spark follows the default locale, and these languages have their own rules. */
  private def changingCase(name: String, e: UnaryExpression): Kernel = {
    val neutral = !Set("az", "el", "hy", "lt", "tr").contains(Locale.getDefault.getLanguage)
    over(name, e, e.child, Literal(neutral))
  }
}
