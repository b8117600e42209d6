package io.firesteel.generated.plans

/**
 * A type of generated values.
 *
 * @param letter stands for an operand of this kind in a [[Form]]
 * @param fromInt makes one from the integer `#`
 * @param toInt makes a small integer from `#`
 */
sealed abstract class Kind(val letter: Char, val fromInt: String, val toInt: String, val literals: String*)

object Kind {

  /** Small enough that sums and differences never overflow. */
  case object Small extends Kind('i', "#", "#", "0", "1", "2", "3", "7", "(-1)", "20")

  case object Big extends Kind('b', "bigint(#)", "int(# % 100)", "0L", "1L", "5L", "100L")

  case object Real extends Kind('d', "(# * 0.5D)", "int(# > 1D)", "0D", "1.5D", "5D", "(-2D)")

  case object Money extends Kind('m', "(# % 100 * 0.25)", "int(# % 9)", "0.00", "1.50", "20.25")

  case object Text extends Kind('s', "string(#)", "length(#)", "'a'", "'B'", "''", "'7'", "'n/a'")

  case object Truth extends Kind('p', "(# > 1)", "int(#)", "true", "false")

  case object Ints extends Kind('a', "array_repeat(#, 2)", "size(#)", "array(1, 2)", "array(0)")

  /** Text that ignores case. Which of two equal values is kept is open, so only `lower` shows it. */
  case object Caseless extends Kind('c', "collate(string(#), 'UTF8_LCASE')", "length(#)", "collate('a', 'UTF8_LCASE')")

  val all: Seq[Kind] = Seq(Small, Big, Real, Money, Text, Truth, Ints, Caseless)
}

/**
 * A column or an expression.
 *
 * @param guards conditions over the same rows, under which it does not fail
 */
final case class Term(sql: String, kind: Kind, guards: Seq[String] = Nil)
