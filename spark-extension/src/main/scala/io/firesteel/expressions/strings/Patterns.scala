package io.firesteel.expressions.strings

import org.apache.spark.sql.catalyst.expressions._

import io.firesteel.expressions.kernel.Invocations.over
import io.firesteel.expressions.kernel.Kernel.withTwin
import io.firesteel.expressions.kernel.{Family, Kernel, Translation}

/** `LIKE` and regular expressions. */
object Patterns extends Family {
  override val translations: PartialFunction[Expression, Translation] = Strings.withoutCollations {
    case e: Like => over("like", e, e.left, e.right, Literal(e.escapeChar.toString))
    case e: LikeAny => several("like_any", e, e.patterns, negated = false)
    case e: NotLikeAny => several("like_any", e, e.patterns, negated = true)
    case e: LikeAll => several("like_all", e, e.patterns, negated = false)
    case e: NotLikeAll => several("like_all", e, e.patterns, negated = true)
    case e: RLike if isRegular(e.right) => withTwin("rlike", e)
    case e: RegExpInStr if isRegular(e.regexp) => withTwin("regexp_instr", e)
    case e: RegExpExtract if isRegular(e.regexp) => withTwin("regexp_extract", e)
    case e: RegExpExtractAll if isRegular(e.regexp) => withTwin("regexp_extract_all", e)
    case e: RegExpReplace if isRegular(e.regexp) => withTwin("regexp_replace", e)
    case e: StringSplit if isRegular(e.regex) => withTwin("split", e)
    case e: StringToMap if e.children.tail.forall(isRegular) => withTwin("str_to_map", e)
  }

  private def several(name: String, e: UnaryExpression, patterns: Seq[AnyRef], negated: Boolean): Kernel = {
    val constants = Seq[Any](negated, patterns.contains(null)) ++ patterns.filter(_ != null)
    over(name, e, e.child +: constants.map(Literal(_)): _*)
  }

  /** Rare flags and nested sets. */
  private val Unsupported = """\(\?(?![ism-]*[:)]|[=!<>])|\[\^?\]?[^\]]*(\[|&&)""".r

  private val KnownEscapes = """\\([^\p{Alnum}]|[AbBdDsSwWtnrfaeuxzZEk1-9]|[pP](L|\{\w+\}))""".r

  /**
   * Keeps a constant pattern that needs Java's engine away from the kernels, so that the plan shows it. Exactness does
   * not rest on this: the kernels hand over whatever they cannot translate.
   */
  private def isRegular(pattern: Expression): Boolean = pattern match {
    case StringLiteral(text) =>
      val bare = KnownEscapes.replaceAllIn(text.replaceAll("""(?s)\\Q.*?(\\E|$)""", "_"), "_")
      !bare.contains('\\') && Unsupported.findFirstIn(bare).isEmpty
    case _ => true
  }
}
