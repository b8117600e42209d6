package io.firesteel.generated.plans

import io.firesteel.generated.plans.Kind._

/**
 * The shape of an expression. `{i}` is an operand of the kind with that letter, and `{i1}` is the same one wherever it
 * appears. A capital stands for the body of a lambda over `x` and `y`.
 *
 * @param guard for a form that fails on some rows, a condition under which it does not
 */
final case class Form(kind: Kind, text: String, guard: Option[String]) {
  val hasLambda: Boolean = text.contains("->")
  val hasCollation: Boolean = kind == Caseless || text.contains("{c")
}

object Form {
  private def safe(kind: Kind, texts: String*): Seq[Form] = texts.map(Form(kind, _, None))

  private def failing(kind: Kind, guarded: (String, String)*): Seq[Form] =
    guarded.map { case (text, guard) => Form(kind, text, Some(guard)) }

  private def conditionals(kind: Kind): Seq[Form] =
    safe(
      kind,
      Seq("if({p}, #, #)", "CASE WHEN {p} THEN # END", "coalesce(#, #)").map(_.replace("#", s"{${kind.letter}}")): _*)

  /** No form shows the sign of a zero, since Spark leaves open which of two equal zeros it keeps. */
  val harmless: Seq[Form] =
    Kind.all.flatMap(conditionals) ++ Seq(
      safe(
        Small,
        "({i} + {i})",
        "({i} - {i})",
        "({i} % 3)",
        "nullif({i}, {i})",
        "greatest({i}, {i})",
        "length({s})",
        "size({a})",
        "get({a}, {i})",
        "array_max({a})",
        "int(try_cast({s} AS TINYINT))",
        "CASE WHEN {p} THEN {i} WHEN {p} THEN {i} ELSE {i} END",
        "named_struct('f', {i}, 'g', {s}).f",
        "aggregate({a}, 0, (y, x) -> {I} % 100)",
        "halved({i})"),
      safe(Big, "bigint({i})", "({b} % 7)", "least({b}, {b})", "try_add({b}, {b})", "xxhash64({s})"),
      safe(Real, "double({i})", "({d} + {d})", "({d} * {i})", "try_divide({i}, {i})"),
      safe(Money, "({m} + {m})", "(- {m})", "round({m}, 1)", "try_cast({i} AS DECIMAL(5, 2))"),
      safe(
        Text,
        "string({i})",
        "concat({s}, {s})",
        "upper({s})",
        "substr({s}, {i}, 2)",
        "regexp_replace({s}, '[a-c]', '1')",
        "collate(lower({c}), 'UTF8_BINARY')"),
      safe(
        Truth,
        "({i} > {i})",
        "({i} <= {i})",
        "({i} <> {i})",
        "({i} = {i})",
        "({i} <=> {i})",
        "({i} IN (1, 3, 4, 20))",
        "({i} NOT IN (2, 5))",
        "({i} BETWEEN 1 AND {i})",
        "({i} IS NOT NULL)",
        "({b} > {b})",
        "({d} < {d})",
        "({d} > {d})",
        "({m} >= {m})",
        "({s} < {s})",
        "({s} <> {s})",
        "({s} LIKE 'a%')",
        "({s} IS NULL)",
        "({c} = {c})",
        "({p} AND {p})",
        "({p} OR {p})",
        "({p} OR {p})",
        "(NOT {p})",
        "array_contains({a}, {i})",
        "exists({a}, x -> x > {i})"),
      safe(
        Ints,
        "array({i}, {i})",
        "concat({a}, {a})",
        "slice({a}, 1, 2)",
        "array_distinct({a})",
        "transform({a}, (x, y) -> {I})",
        "transform({a1}, (x, y) -> x + get({a1}, y))",
        "filter({a}, (x, y) -> {P})"),
      safe(Caseless, "collate({s}, 'UTF8_LCASE')", "collate({s}, 'UTF8_LCASE')")).flatten

  val hazardous: Seq[Form] = Seq(
    failing(
      Small,
      "({i} % {i1})" -> "{i1} <> 0",
      "pmod({i}, {i1})" -> "{i1} > 0",
      "(CAST({s1} AS INT) % 1000)" -> "{s1} RLIKE '^[0-9]{1,4}$'",
      "(CAST({b1} AS INT) % 100)" -> "{b1} BETWEEN -1000 AND 1000",
      "element_at({a1}, 1)" -> "size({a1}) > 0",
      "{a1}[1]" -> "size({a1}) > 1",
      // Without a null element, Spark takes the result of a null index for a number.
      "element_at(array(4, 5, 6, NULL), {i1})" -> "{i1} BETWEEN 1 AND 3",
      "if({i1} = 0, raise_error('zero'), {i1})" -> "{i1} <> 0"),
    failing(
      Big,
      "({i} DIV {i1})" -> "{i1} <> 0",
      "({b1} + 10)" -> "{b1} < 1000",
      "({b1} * {i})" -> "{b1} BETWEEN -1000 AND 1000"),
    failing(Real, "({i} / {i1})" -> "{i1} <> 0", "({b} / {b1})" -> "{b1} <> 0"),
    failing(
      Money,
      "CAST({m1} AS DECIMAL(5, 2))" -> "abs({m1}) < 999",
      "try_cast({m} / {i1} AS DECIMAL(12, 2))" -> "true",
      "({m} % {i1})" -> "{i1} <> 0"),
    failing(Text, "elt({i1}, 'a', 'B', '7')" -> "{i1} BETWEEN 1 AND 3"),
    failing(Truth, "({i} / {i1} > 1)" -> "{i1} <> 0", "(CAST({s1} AS INT) > 1)" -> "{s1} RLIKE '^[0-9]{1,4}$'"),
    failing(Ints, "slice({a}, {i1}, 2)" -> "{i1} <> 0")).flatten
}
