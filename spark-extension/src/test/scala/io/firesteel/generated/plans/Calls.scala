package io.firesteel.generated.plans

import io.firesteel.generated.plans.Kind._

/** Calls of aggregate and window functions whose values and errors Spark does not leave open. */
final class Calls(draft: Draft, input: Relation) {
  import draft.dice

  private val scope: Scope = new Scope(draft, input.columns, draft.risk)

  private def int: String = scope.term(Small).sql

  private def ofAnyKind(call: String => String): Term = {
    val argument = scope.term(draft.kind())
    Term(call(argument.sql), argument.kind)
  }

  /** Exact, so that the order of the rows does not matter. */
  def orderless(): Term = dice.between(0, 9) match {
    case 0 => Term("count(*)", Big)
    case 1 => Term(s"count(${scope.term(draft.kind()).sql})", Big)
    case 2 | 3 | 4 => Term(s"sum($int)", Big)
    case 5 => Term(s"avg($int)", Real)
    case 6 => Term(s"${dice.pick("sum", "avg")}(${scope.term(Money).sql})", Money)
    case 7 => Term(s"${dice.pick("bool_and", "bool_or")}(${scope.condition().sql})", Truth)
    case _ => ofAnyKind(argument => s"${dice.pick("min", "max")}($argument)")
  }

  /** With `inOrder` the rows come in a fixed order, which a `DISTINCT` would undo. */
  def aggregate(inOrder: Boolean): Term = dice.between(0, 19) match {
    case 0 | 1 | 2 | 3 | 4 | 5 if inOrder => filtered(ordered())
    case 0 | 1 => filtered(Term(s"${dice.pick("count", "sum")}(DISTINCT $int)", Big))
    case 2 =>
      val value = scope.term(Small).sql
      filtered(Term(s"${dice.pick("max_by", "min_by")}($value, struct($int, $value))", Small))
    case 6 => filtered(Term(s"count($int, ${scope.term(draft.kind()).sql})", Big))
    // In HAVING, Spark's analyser would mistake a plain or hidden `true` for a selected column.
    case 7 => Term(s"sort_array(${dice.pick("collect_list", "collect_set")}($int), 1 = 1)", Ints)
    case 8 => Term(s"(covar_samp($int, $int) IS NULL)", Truth)
    case 9 if draft.risk > 0 => failing()
    case _ => filtered(orderless())
  }

  private def ordered(): Term = dice.between(0, 4) match {
    case 0 | 1 => ofAnyKind(value => s"${dice.pick("first", "last")}($value, ${dice.chance(30)})")
    case 2 | 3 => ofAnyKind(value => s"${dice.pick("max_by", "min_by")}($value, $int)")
    case _ => Term(s"collect_list($int)", Ints)
  }

  /** A sum without negative terms overflows in any order or in none. */
  private def failing(): Term = {
    draft.hazards += 1
    if (dice.chance(50)) Term(s"sum(${scope.column(Big).sql} & ${Long.MaxValue}L)", Big)
    // Rounded, far from the simple fractions that small tables give.
    else Term(s"round(corr($int, $int) + 0.0001234D, 2)", Real)
  }

  private def filtered(call: Term): Term =
    if (!dice.chance(15)) call
    else {
      val guarded = input.guards.nonEmpty && dice.chance(60)
      val condition = if (guarded) Scope.all(input.guards) else scope.condition().sql
      call.copy(sql = s"${call.sql} FILTER (WHERE $condition)")
    }

  def sortKey(): String = scope.term(draft.kind()).sql + dice.pick("", "", " DESC", " NULLS LAST", " DESC NULLS FIRST")

  /** Functions over one window, since two could number rows that are alike in different ways. */
  def windows(): Seq[Term] = {
    val key = if (dice.chance(60)) input.columns.head else scope.term(draft.kind())
    val partition = dice.maybe(85)(s"PARTITION BY ${key.sql} ")
    val withTies = s"${partition}ORDER BY ${sortKey()}"
    val total = s"$withTies, ${input.tieBreakers.mkString(", ")}"
    val isSmall = input.rows <= 300
    def over(call: Term, window: String): Term = call.copy(sql = s"${call.sql} OVER ($window)")
    def windowFrame: String = {
      val start = dice.pick("UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW")
      val ends = Seq("CURRENT ROW", "1 FOLLOWING") ++ Seq("UNBOUNDED FOLLOWING").filter(_ => isSmall)
      s"BETWEEN $start AND ${dice.oneOf(ends)}"
    }
    def ranking: Term = Term(dice.pick("rank()", "dense_rank()"), Small)
    def positional: Term = dice.between(0, 6) match {
      case 0 | 1 => over(Term(dice.pick("row_number()", "row_number()", "ntile(3)"), Small), total)
      case 2 => over(ofAnyKind(value => s"${dice.pick("lag", "lead")}($value, 1)"), total)
      case 3 =>
        val pick = dice.pick("first_value(#)", "last_value(#, true)", "nth_value(#, 2)")
        over(ofAnyKind(pick.replace("#", _)), s"$total ROWS $windowFrame")
      case 4 if isSmall =>
        val set = over(Term(s"collect_set($int)", Ints), s"$total ROWS $windowFrame")
        set.copy(sql = s"sort_array(${set.sql})")
      case _ => over(orderless(), s"$total ROWS $windowFrame")
    }
    dice.between(0, 9) match {
      case 0 | 1 => dice.several(1, 2)(over(orderless(), partition))
      case 2 | 3 => over(ranking, withTies) +: dice.several(0, 1)(over(orderless(), withTies))
      case 4 if isSmall => Seq(over(orderless(), s"${partition}ORDER BY $int RANGE $windowFrame"))
      case _ => dice.several(1, 2)(positional)
    }
  }
}
