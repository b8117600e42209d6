package io.firesteel.generated.plans

import scala.collection.mutable

import io.firesteel.generated.plans.Kind._

/**
 * What all parts of one plan share.
 *
 * @param risk the share of expressions, in percent, that fail on some rows
 */
final class Draft(val dice: Dice, val risk: Int, val collates: Boolean) {
  private var names: Int = 0

  /** How many expressions may fail. */
  var hazards: Int = 0

  /** Whether a limit may end the reading of its input. */
  var stopsEarly: Boolean = false

  def name(prefix: String): String = {
    names += 1
    prefix + names
  }

  def kind(): Kind = dice.weighted[Kind](
    8 -> Small,
    2 -> Big,
    3 -> Real,
    2 -> Money,
    3 -> Text,
    1 -> Truth,
    2 -> Ints,
    (if (collates) 8 else 0) -> Caseless)
}

/** Makes expressions over some columns, and often repeats one that it made before. */
final class Scope(draft: Draft, columns: Seq[Term], risk: Int, inLambda: Boolean = false) {
  import draft.dice

  private val made: mutable.Buffer[Term] = mutable.Buffer.empty

  /** More often one that may fail, since an operator above can then guard it. */
  def any(): Term = compound(draft.kind(), dice.pick(1, 1, 2), 2 * risk)

  def condition(): Term = compound(Truth, dice.pick(1, 1, 2))

  def term(kind: Kind, depth: Int = 1): Term =
    if (depth == 0 || dice.chance(45)) column(kind) else compound(kind, depth)

  /** A column of this kind, or one converted to it. */
  def column(kind: Kind): Term = columns.filter(_.kind == kind) match {
    case Seq() if kind == Caseless && columns.exists(_.kind == Text) =>
      val text = column(Text)
      Term(s"collate(${text.sql}, 'UTF8_LCASE')", kind, text.guards)
    case Seq() =>
      val other = dice.oneOf(columns)
      Term(kind.fromInt.replace("#", other.kind.toInt.replace("#", other.sql)), kind, other.guards)
    case fitting => sometimesGuarded(dice.oneOf(fitting), 40)
  }

  private def compound(kind: Kind, depth: Int, risk: Int = this.risk): Term = {
    val earlier = made.filter(_.kind == kind).toSeq
    if (earlier.nonEmpty && dice.chance(30)) sometimesGuarded(dice.oneOf(earlier), 30)
    else {
      val fresh = fill(form(kind, risk), depth)
      made += fresh
      sometimesGuarded(fresh, 20)
    }
  }

  private def form(kind: Kind, risk: Int): Form = {
    def usable(forms: Seq[Form]): Seq[Form] = forms.filter { form =>
      form.kind == kind && !(inLambda && form.hasLambda) && (draft.collates || !form.hasCollation)
    }
    val hazardous = if (dice.chance(risk)) usable(Form.hazardous) else Nil
    if (hazardous.nonEmpty) draft.hazards += 1
    dice.oneOf(if (hazardous.nonEmpty) hazardous else usable(Form.harmless))
  }

  private def sometimesGuarded(term: Term, percent: Int): Term =
    if (term.guards.isEmpty || !dice.chance(percent)) term
    else if (term.kind == Truth) Term(s"(${Scope.all(term.guards :+ term.sql)})", Truth)
    else Term(s"CASE WHEN ${Scope.all(term.guards)} THEN ${term.sql} END", term.kind)

  private def fill(form: Form, depth: Int): Term = {
    val numbered = mutable.Map.empty[String, Term]
    val operands = mutable.Buffer.empty[Term]
    def operand(letter: Char, mayBeLiteral: Boolean, mayFail: Boolean): Term = {
      val kind = Kind.all.find(_.letter == letter.toLower).get
      def treacherous: Seq[Term] = columns.filter(c => c.kind == kind && Table.showsBadRows(c))
      if (letter.isUpper) Term(lambdaScope.compound(kind, 1).sql, kind)
      else if (mayBeLiteral && dice.chance(35)) Term(dice.oneOf(kind.literals), kind)
      else if (mayFail && treacherous.nonEmpty && dice.chance(50)) dice.oneOf(treacherous)
      else term(kind, depth - 1)
    }
    def filled(text: String): String = Scope.Operand.replaceAllIn(
      text,
      found => {
        val letter = found.group(1).head
        val chosen =
          if (found.group(2).isEmpty) operand(letter, operands.nonEmpty, mayFail = false)
          else numbered.getOrElseUpdate(found.matched, operand(letter, false, form.guard.nonEmpty))
        operands += chosen
        java.util.regex.Matcher.quoteReplacement(chosen.sql)
      })
    val sql = filled(form.text)
    val guards = operands.flatMap(_.guards).toList ++ form.guard.map(filled)
    Term(sql, form.kind, guards.distinct)
  }

  private def lambdaScope: Scope = {
    val variables = Seq("x", "x", "y").map(Term(_, Small))
    new Scope(draft, variables ++ columns, risk, inLambda = true)
  }
}

object Scope {
  private val Operand = """\{([a-zA-Z])(\d?)\}""".r

  def all(conditions: Seq[String]): String = conditions.distinct.mkString(" AND ")
}
