package io.firesteel.generated.records

import java.nio.charset.StandardCharsets.UTF_8

import io.firesteel.generated.plans.Dice

/** Random columns and options, and files of records that are partly damaged. */
abstract class TextTable(dice: Dice) {
  protected val columns: Seq[TextColumn] = dice.several(1, 6)(dice.oneOf(TextColumn.all))
  protected val damage: Int = dice.pick(0, 2, 20)

  def format: String

  def options: Map[String, String]

  /** Those of the columns `c0`, `c1` and so on. */
  def types: Seq[String]

  def record(): String

  protected def firstLines: Seq[String] = Nil

  protected def option(name: String, percent: Int, values: String*): Map[String, String] =
    if (dice.chance(percent)) Map(name -> dice.oneOf(values)) else Map.empty

  protected def commonOptions: Map[String, String] =
    option("mode", 30, "DROPMALFORMED", "DROPMALFORMED", "FAILFAST") ++
      option("timeZone", 50, "America/Chicago", "Asia/Kolkata") ++
      option("dateFormat", 15, "yyyy-dd-MM", "dd/MM/yyyy") ++ option("timestampFormat", 15, "yyyy-MM-dd HH:mm:ss") ++
      option("timestampNTZFormat", 10, "yyyy-MM-dd'T'HH:mm:ss")

  protected def value(column: TextColumn): String =
    if (dice.chance(damage)) dice.oneOf(column.odd) else column.ordinary(dice)

  /** Sometimes cuts a text, or drops or inserts one of some characters. */
  protected def damaged(text: String, characters: String): String =
    if (text.isEmpty || !dice.chance(damage)) text
    else {
      val at = dice.between(0, text.length - 1)
      dice.pick(text.take(at), text.patch(at, "", 1), text.patch(at, dice.oneOf(characters).toString, 0))
    }

  def file(records: Int): Array[Byte] = {
    val usual = options.getOrElse("lineSep", dice.pick("\n", "\n", "\r\n"))
    def ending: String = if (dice.chance(damage / 2)) dice.pick("\r", "\n", "\r\n", usual * 2, s"$usual \t$usual")
    else usual
    val text = dice.maybe(10)("\uFEFF") + (firstLines ++ Seq.fill(records)(record())).map(_ + ending).mkString
    val bytes = (if (dice.chance(30)) text.stripSuffix(usual) else text).getBytes(UTF_8)
    if (bytes.nonEmpty)
      for (_ <- 0 until records * damage / 1000) bytes(dice.between(0, bytes.length - 1)) = -23
    bytes
  }
}

final class CsvTable(dice: Dice) extends TextTable(dice) {
  override def format: String = "csv"

  private val layout: Map[String, String] =
    if (dice.chance(25)) Map("multiLine" -> "true") else option("lineSep", 12, "~", "\n", "\r\n")

  override val options: Map[String, String] =
    commonOptions ++ layout ++
      option("sep", 40, ";", "\t", "|", "||", ";,") ++ option("quote", 15, "'", "") ++
      option("escape", 40, "\"", "\"", "") ++ option("comment", 20, "#") ++ option("header", 40, "true") ++
      option("nullValue", 25, "NA", "7") ++ option("emptyValue", 15, "(none)", "NA") ++
      option("nanValue", 10, "0.5", "x") ++ option("encoding", 8, "ISO-8859-1") ++
      option("ignoreLeadingWhiteSpace", 20, "true") ++ option("ignoreTrailingWhiteSpace", 20, "true") ++
      option("unescapedQuoteHandling", 10, "STOP_AT_CLOSING_QUOTE", "BACK_TO_DELIMITER", "SKIP_VALUE")

  private val separator: String = options.getOrElse("sep", ",")
  private val quote: String = options.getOrElse("quote", "\"")
  private val escape: String = options.getOrElse("escape", "\\")

  override def types: Seq[String] = columns.map(_.sql)

  override protected def firstLines: Seq[String] =
    Seq("", "# remark").filter(_ => dice.chance(10)) ++
      options.get("header").map(_ => columns.indices.map("c" + _).mkString(separator))

  override def record(): String = damaged(columns.map(field).mkString(separator), separator + "\"'\\ #")

  private def field(column: TextColumn): String = {
    val text = if (dice.chance(8)) "" else value(column)
    val kept = if (options.contains("multiLine")) text else text.replace("\n", "")
    val needsQuotes = kept.exists((separator + quote + "\n").contains(_))
    if (!needsQuotes && !dice.chance(15)) kept
    else quote + kept.flatMap(c => if ((quote + escape).contains(c)) s"$escape$c" else c.toString) + quote
  }
}

final class JsonTable(dice: Dice) extends TextTable(dice) {
  override def format: String = "json"

  override val options: Map[String, String] =
    commonOptions ++ option("lineSep", 12, "~", "\n", "<end>") ++
      option("allowComments", 10, "true") ++ option("allowSingleQuotes", 10, "false") ++ option("encoding", 10, "UTF-8")

  /** A type, and what makes its values. */
  private def nested(column: TextColumn, depth: Int): (String, () => String) = {
    lazy val (inner, make) = nested(column, depth - 1)
    dice.between(0, if (depth == 0) 0 else 6) match {
      case 1 => (s"array<$inner>", () => dice.several(0, 3)(orOther(make)).mkString("[", ",", "]"))
      case 2 => (s"map<string, $inner>", () => members(dice.several(0, 2)(TextColumn.text(dice) -> make)))
      case 3 => (s"struct<a: $inner, `é`: int>", () => members(Seq("a" -> make, "é" -> (() => "1"))))
      case _ => (column.sql, () => if (column.isText) quoted(value(column)) else value(column))
    }
  }

  private val shapes: Seq[(String, () => String)] = columns.map(nested(_, 2))

  override def types: Seq[String] = shapes.map(_._1)

  override def record(): String = {
    def one: String = members(shapes.zipWithIndex.map { case ((_, make), index) =>
      s"c$index" -> make
    })
    if (dice.chance(damage / 2))
      dice.pick(s"[$one,$one]", "[]", "null", s"$one $one", s"$one // remark")
    else damaged(one, "\"'\\{}[]:, ")
  }

  private def orOther(make: () => String): String =
    if (dice.chance(8)) "null"
    else if (dice.chance(damage))
      dice.pick("1.50", "-0", "1e2", "7", "true", "\"7\"", "\"\"", "[ 1, {\"k\" : \"\\u0041\"} ]", "{}")
    else make()

  private def members(known: Seq[(String, () => String)]): String = {
    val present =
      known.filter(_ => dice.chance(92)) ++ known.filter(_ => dice.chance(damage / 4)) ++
        Seq("other" -> (() => "{\"deep\":[1,\"}\"]}")).filter(_ => dice.chance(15))
    val ordered = if (dice.chance(20)) present.reverse else present
    val space = dice.maybe(15)(" ")
    ordered.map { case (key, make) => s"${quoted(key)}$space:$space${orOther(make)}" }
      .mkString(s"{$space", s",$space", "}")
  }

  private def quoted(text: String): String = "\"" + text.flatMap {
    case special @ ('"' | '\\') => s"\\$special"
    case other if other < ' ' || other == 'é' && dice.chance(30) => "\\" + f"u${other.toInt}%04x"
    case other => other.toString
  } + "\""
}
