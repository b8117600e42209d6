package io.firesteel.generated.plans

import io.firesteel.generated.plans.Kind._

/** Nests relational operators, so that the rows and whether there is an error are determined. */
final class Queries(draft: Draft) {
  import Queries._
  import draft.dice

  /** A relation of so many operators. */
  def relation(operators: Int): Relation =
    if (operators == 0) scan(dice.weighted(Table.all.map(table => table.weight -> table): _*))
    else {
      val aside = if (operators > 1 && dice.chance(35)) dice.between(1, operators - 1) else 0
      def below: Relation = relation(operators - 1)
      def left: Relation = relation(operators - 1 - aside)
      dice.weighted[() => Relation](
        (if (operators == 1) 22 else 10) -> (() => project(below)),
        (if (operators == 1) 6 else 16) -> (() => filter(below)),
        20 -> (() => join(left, relation(aside))),
        20 -> (() => aggregate(below)),
        9 -> (() => window(below)),
        8 -> (() => generate(below)),
        9 -> (() => subquery(left, relation(aside))),
        4 -> (() => combine(left, relation(aside))),
        4 -> (() => limit(below)))()
    }

  def sortKeys(input: Relation): String =
    (dice.several(0, 1)(new Calls(draft, input).sortKey()) ++ input.tieBreakers).mkString(", ")

  def limitClause(): String = s"LIMIT ${dice.pick(1, 2, 3, 5, 10)}${dice.maybe(15)(s" OFFSET ${dice.between(1, 3)}")}"

  private def scan(table: Table): Relation = {
    val alias = draft.name("r")
    val columns = Table.columns(alias)
    val order = if (table.isOneFile) Order.Fixed else Order.Open
    val unique = Seq(columns(1))
    Relation(table.name, alias, columns, table.rows.toLong, table.longest.toLong, order, unique)
  }

  private def scope(columns: Seq[Term]): Scope = new Scope(draft, columns, draft.risk)

  /** The key, and a few more. */
  private def someOf(columns: Seq[Term]): Seq[Term] = {
    val guarded = columns.filter(_.guards.nonEmpty && dice.chance(70))
    (columns.head +: (guarded ++ dice.several(1, 2)(dice.oneOf(columns)))).distinct
  }

  /**
   * A subquery with the properties of `like`. The guard of a term often becomes a column, by which an operator above
   * can keep Spark from the rows that fail.
   */
  private def select(like: Relation, terms: Seq[Term], rest: String, hint: String = ""): Relation = {
    val alias = draft.name("r")
    val outputs = terms.distinct
    val guards = outputs.filter(_.guards.nonEmpty && dice.chance(80)).map(t => Scope.all(t.guards))
    val names = (outputs.map(_.sql) ++ guards).distinct.map(_ -> draft.name("c"))
    val renamed = names.map { case (sql, name) => sql -> s"$alias.$name" }.toMap
    def column(term: Term): Term = Term(renamed(term.sql), term.kind, renamed.get(Scope.all(term.guards)).toList)
    val list = names.map { case (sql, name) => s"$sql $name" }.mkString(", ")
    like.copy(
      source = s"(SELECT $hint$list FROM $rest)",
      alias = alias,
      columns = outputs.map(column).distinct,
      unique = if (like.unique.forall(outputs.contains)) like.unique.map(column) else Nil)
  }

  private def project(input: Relation): Relation = {
    val over = scope(input.columns)
    // Spark moves no filter below a projection that is not deterministic.
    val barrier = Seq(Term("(monotonically_increasing_id() >= 0)", Truth)).filter(_ => dice.chance(8))
    val hint = dice.maybe(5)(dice.pick("REPARTITION(2)", "REBALANCE", "COALESCE(1)"))
    val terms = someOf(input.columns) ++ dice.several(1, 3)(over.any()) ++ barrier
    if (hint.isEmpty) select(input, terms, input.from)
    else select(input.copy(order = Order.Open), terms, input.from, s"/*+ $hint */ ")
  }

  private def filter(input: Relation): Relation = {
    val over = scope(input.columns)
    val terms = someOf(input.columns) ++ dice.several(0, 2)(over.any())
    select(input, terms, s"${input.from} WHERE ${condition(over, terms)}")
  }

  /** Often one that guards the terms. */
  private def condition(over: Scope, terms: Seq[Term]): String = {
    val guards = if (dice.chance(75)) terms.flatMap(_.guards) else Nil
    val others = dice.several(if (guards.isEmpty) 1 else 0, 1)(over.condition().sql)
    Scope.all(if (dice.chance(70)) guards ++ others else others ++ guards)
  }

  /** The relation, or a small one if its pairs with `left` would be too many. */
  private def partner(left: Relation, right: Relation): Relation = {
    val pairs = left.rows * right.rows
    val fits = pairs <= MaxRows && pairs * (left.longest + right.longest) <= MaxItems
    if (fits) right else scan(Table.clean)
  }

  private def equality(left: Relation, right: Relation): String = {
    val (first, second) = (left.columns.head, right.columns.head)
    val equals = if (dice.chance(10)) "<=>" else "="
    if (first.kind == second.kind && dice.chance(70)) s"${first.sql} $equals ${second.sql}"
    else {
      val kind = draft.kind()
      s"${scope(left.columns).term(kind).sql} $equals ${scope(right.columns).term(kind).sql}"
    }
  }

  /** A comparison of both sides. If the first match ends the search, errors depend on the order. */
  private def comparison(left: Relation, right: Relation, firstMatchEnds: Boolean): String = {
    val risk = if (firstMatchEnds && right.order != Order.Fixed) 0 else draft.risk
    val both = new Scope(draft, left.columns ++ right.columns, risk)
    val (ours, theirs) = (scope(left.columns).column(Small), scope(right.columns).column(Small))
    val compared = s"${ours.sql} + ${both.term(Small).sql} ${dice.pick("<", ">", "<>")} ${theirs.sql}"
    if (left.guards.isEmpty || dice.chance(40)) compared
    else s"if(${Scope.all(left.guards)}, $compared, false)"
  }

  private def join(left: Relation, wanted: Relation): Relation = {
    val right = partner(left, wanted)
    val how = dice.weighted(8 -> "INNER", 4 -> "LEFT", 2 -> "RIGHT", 2 -> "FULL", 2 -> "SEMI", 2 -> "ANTI")
    val leftOnly = how == "SEMI" || how == "ANTI"
    val keys = if (dice.chance(85)) dice.several(1, dice.pick(1, 1, 2))(equality(left, right)) else Nil
    val others = dice.several(if (keys.isEmpty) 1 else 0, 1)(comparison(left, right, leftOnly))
    val strategy =
      dice.weighted(4 -> "", 6 -> "BROADCAST", 3 -> "SHUFFLE_HASH", 3 -> "MERGE", 1 -> "SHUFFLE_REPLICATE_NL")
    val built = if (dice.chance(80)) right else left
    val hint = if (strategy.isEmpty) "" else s"/*+ $strategy(${built.alias}) */ "
    val streams =
      strategy == "BROADCAST" && built == right && how != "RIGHT" && how != "FULL" &&
        left.order == Order.Fixed && right.order == Order.Fixed
    val joined = left.copy(
      rows = if (leftOnly) left.rows else left.rows * right.rows / (1 + keys.size) + left.rows,
      longest = left.longest.max(right.longest),
      order = if (streams) Order.Streamed else Order.Open,
      unique = if (leftOnly) left.unique else Nil)
    val visible = if (leftOnly) left.columns else left.columns ++ right.columns
    val terms = someOf(visible) ++ dice.several(0, 1)(scope(visible).any())
    select(joined, terms, s"${left.from} $how JOIN ${right.from} ON ${Scope.all(keys ++ others)}", hint)
  }

  private def aggregate(input: Relation): Relation = {
    val keys =
      dice
        .weighted(
          2 -> Nil,
          5 -> Seq(input.columns.head),
          2 -> Seq(dice.oneOf(input.columns)),
          2 -> Seq(input.columns.head, dice.oneOf(input.columns)))
        .map(_.copy(guards = Nil))
        .distinct
    val calls = new Calls(draft, input)
    val inOrder = input.order == Order.Fixed && dice.chance(50)
    val values = dice.several(1, 3)(calls.aggregate(inOrder))
    val over = scope(keys ++ values)
    val terms = keys ++ values.filter(_ => dice.chance(60)) ++ dice.several(1, 2)(over.any())
    val list = keys.map(_.sql).mkString(", ")
    val rollsUp = keys.nonEmpty && dice.chance(12)
    val collects = values.exists(_.sql.contains("collect_"))
    val grouping =
      if (rollsUp) s" GROUP BY ${dice.pick("ROLLUP", "CUBE")}($list)"
      else if (keys.isEmpty) ""
      else s" GROUP BY $list${dice.maybe(35)(s" HAVING ${condition(over, terms)}")}"
    val grouped = input.copy(
      rows = if (keys.isEmpty) 1 else input.rows,
      longest = if (collects) input.longest.max(input.rows) else input.longest,
      order = Order.Open,
      unique = if (rollsUp) Nil else keys)
    // Without an aggregate function or a key, this would be a projection.
    select(grouped, if (keys.isEmpty) values.head +: terms else terms, input.from + grouping)
  }

  private def window(input: Relation): Relation = {
    val functions = new Calls(draft, input).windows()
    val collects = functions.exists(_.sql.contains("collect_"))
    val longest = if (collects) input.longest.max(input.rows) else input.longest
    val like = input.copy(order = Order.Open, longest = longest)
    val windowed = select(like, (someOf(input.columns) ++ functions).distinct, input.from)
    val last = windowed.columns.last
    if (last.kind != Small || dice.chance(50)) windowed
    else select(windowed, windowed.columns, s"${windowed.from} WHERE ${last.sql} <= 2")
  }

  private def generate(input: Relation): Relation =
    if (input.rows * input.longest > MaxRows) filter(input)
    else {
      val over = scope(input.columns)
      val view = draft.name("g")
      def int: String = over.term(Small).sql
      val (call, names) = dice.between(0, 5) match {
        case 0 | 1 => (s"explode(${over.term(Ints).sql})", Seq("e"))
        case 2 | 3 => (s"posexplode(${over.term(Ints).sql})", Seq("p", "e"))
        case 4 => (s"inline(array(named_struct('e', $int), named_struct('e', $int)))", Seq("e"))
        case _ => (s"stack(2, $int, $int, $int)", Seq("p", "e"))
      }
      val made = names.map(name => Term(s"$view.$name", Small))
      val terms = someOf(input.columns) ++ made ++ dice.several(0, 1)(over.any())
      val rest = s"${input.from} LATERAL VIEW ${dice.maybe(25)("OUTER ")}$call $view AS " + names.mkString(", ")
      val like = input.copy(rows = input.rows * input.longest, unique = Nil)
      if (like.rows * like.longest <= MaxItems) select(like, terms, rest)
      else {
        // Long values are read beside each element, and are not copied into the result.
        val item = Term(s"get(${over.column(Ints).sql}, $view.e)", Small)
        val short = (someOf(input.columns) ++ made).filter(term => !Lengthy(term.kind))
        select(like.copy(longest = 3), short :+ item, rest)
      }
    }

  private def subquery(outer: Relation, wanted: Relation): Relation = {
    val inner = partner(outer, wanted)
    val like = outer.copy(order = Order.Open, longest = outer.longest.max(inner.longest))
    val terms = someOf(outer.columns)
    def not: String = dice.maybe(35)("NOT ")
    def key(side: Relation): String = new Scope(draft, side.columns.take(1), 0).column(Small).sql
    def correlated: String = s" WHERE ${key(inner)} = ${key(outer)}"
    def test(predicate: String): Relation = dice.between(0, 5) match {
      case 0 => select(like, terms :+ Term(s"($predicate)", Truth), outer.from)
      case 1 => select(like, terms, s"${outer.from} WHERE ${scope(outer.columns).condition().sql} OR $predicate")
      case _ => select(like, terms, s"${outer.from} WHERE $predicate")
    }
    dice.between(0, 9) match {
      case 0 | 1 | 2 =>
        val conditions =
          dice.several(0, 1)(s"${key(inner)} = ${key(outer)}") :+ comparison(outer, inner, firstMatchEnds = true)
        test(s"${not}EXISTS (SELECT 1 FROM ${inner.from} WHERE ${Scope.all(conditions)})")
      case 3 | 4 | 5 =>
        val (value, candidate) = (scope(outer.columns).term(Small), scope(inner.columns).term(Small))
        test(s"${value.sql} ${not}IN (SELECT ${candidate.sql} FROM ${inner.from})")
      case _ =>
        val call = new Calls(draft, inner).orderless()
        val scalar = s"(SELECT ${call.sql} FROM ${inner.from}${dice.maybe(50)(correlated)})"
        if (dice.chance(50)) select(like, terms :+ Term(scalar, call.kind), outer.from)
        else test(s"${scope(outer.columns).term(call.kind).sql} <= $scalar")
    }
  }

  private def combine(first: Relation, wanted: Relation): Relation = {
    val second = partner(first, wanted)
    val like =
      first.copy(
        rows = first.rows + second.rows,
        longest = first.longest.max(second.longest),
        order = Order.Open,
        unique = Nil)
    val terms = someOf(first.columns) ++ dice.several(0, 1)(scope(first.columns).any())
    val distinct = terms.map(term => Term(term.sql, term.kind)).distinct
    val others = distinct.map(term => scope(second.columns).term(term.kind).sql).mkString(", ")
    val how = dice.weighted(6 -> "UNION ALL", 2 -> "UNION", 1 -> "INTERSECT", 1 -> "EXCEPT", 1 -> "EXCEPT ALL")
    select(like, distinct, s"${first.from} $how SELECT $others FROM ${second.from}")
  }

  private def limit(input: Relation): Relation = {
    val terms = someOf(input.columns) ++ dice.several(0, 1)(scope(input.columns).any())
    val like = input.copy(rows = input.rows.min(10))
    if (input.order == Order.Fixed && dice.chance(70)) {
      draft.stopsEarly = true
      select(like, terms, s"${input.from} ${limitClause()}")
    } else {
      val rest = s"${input.from} ORDER BY ${sortKeys(input)} ${limitClause()}"
      select(like.copy(order = Order.Open), terms, rest)
    }
  }
}

private object Queries {
  private val MaxRows: Long = 12000
  private val MaxItems: Long = 400000
  private val Lengthy: Set[Kind] = Set(Text, Caseless, Ints)
}
