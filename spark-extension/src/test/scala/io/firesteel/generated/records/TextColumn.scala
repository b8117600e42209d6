package io.firesteel.generated.records

import io.firesteel.generated.plans.Dice

/**
 * A column of a text file, with ways to spell its values.
 *
 * @param ordinary makes a value as programs write it
 * @param odd what else people put there
 */
final case class TextColumn(sql: String, ordinary: Dice => String, odd: Seq[String]) {
  def isText: Boolean = sql == "string" || sql.startsWith("date") || sql.startsWith("time")
}

object TextColumn {
  private val OddNumbers: Seq[String] =
    ("+7 -0 007 7. .5 . - 1e3 1.5E-2 1e400 0x1F 12d 1,250 128 -129 255 2147483648 9223372036854775808 " +
      "0.125 99999.995 NaN nan Inf -Inf Infinity ４２ 0.1234567890123456789012345 true x").split(' ').toSeq ++
      Seq(" 7", "7 ", "", " NaN", "-NaN", "+Infinity", "NA", "N/A", "e", ",")

  private val OddTimes: Seq[String] = Seq(
    "2021-3-4",
    "2021",
    "2021-02-30",
    "1582-10-10",
    "0001-01-01",
    "+12021-03-14",
    "2021-03-14",
    "2021-03-14 02:30:00",
    "2021-11-07T01:30:00",
    "2021-03-14t09:08:07z",
    "2021-03-14T09:08:07.123456789+05:30",
    "2021-03-14 09:08:07 UTC",
    "2021-03-14 24:00:00",
    "14/03/2021",
    "1615712887",
    " 2021-03-14",
    "NA",
    "T",
    "-",
    "epoch",
    "")

  private val Snippets: Seq[String] =
    Seq("a", "word", "NA", " ", " ", ",", ";", "|", "\t", "\"", "\"", "'", "\\", "#", "é", "🔥", "\n")

  def text(dice: Dice): String = dice.several(0, 5)(dice.oneOf(Snippets)).mkString

  private def day(dice: Dice): String =
    f"${dice.between(1890, 2040)}-${dice.between(1, 12)}%02d-${dice.between(1, 28)}%02d"

  private def time(dice: Dice): String =
    f"${dice.between(0, 23)}%02d:${dice.between(0, 59)}%02d:${dice.between(0, 59)}%02d"

  private def fraction(dice: Dice): String = s"${dice.between(-999, 999)}.${dice.between(0, 999)}"

  private val strings: TextColumn =
    TextColumn("string", text, Seq("\u0000", "\u0001", "a\rb", "\uFEFFa", "\uFFFF", "a\r\nb"))

  val all: Seq[TextColumn] = Seq(
    strings,
    strings,
    strings,
    TextColumn("boolean", _.pick("true", "false"), Seq("TRUE", "False", "t", "1", " true")),
    TextColumn("tinyint", _.between(-128, 127).toString, OddNumbers),
    TextColumn("int", _.between(-99999, 99999).toString, OddNumbers),
    TextColumn("bigint", dice => (dice.between(-99999, 99999) * 92233720368547L).toString, OddNumbers),
    TextColumn("float", fraction, OddNumbers),
    TextColumn("double", dice => fraction(dice) + dice.maybe(20)(s"E${dice.between(-30, 30)}"), OddNumbers),
    TextColumn("decimal(7, 2)", fraction, OddNumbers),
    TextColumn("decimal(30, 12)", fraction, OddNumbers :+ "0.000000001"),
    TextColumn("date", day, OddTimes),
    TextColumn(
      "timestamp",
      dice => day(dice) + dice.pick(" ", "T") + time(dice) + dice.pick("", "", ".25", "Z", ".5-03:00"),
      OddTimes),
    TextColumn(
      "timestamp_ntz",
      dice => day(dice) + dice.pick(" ", "T") + time(dice) + dice.pick("", ".123456"),
      OddTimes))
}
