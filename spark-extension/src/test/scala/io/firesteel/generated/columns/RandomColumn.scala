package io.firesteel.generated.columns

import io.firesteel.generated.plans.Dice

/** Makes SQL for a column of random type, whose values follow from `id` in one of the patterns that encoders look for. */
final class RandomColumn(dice: Dice, mapKeys: Seq[String] = Seq("key", "string(key)")) {
  private def noise: String = s"xxhash64(id, ${dice.between(0, 9999)})"

  private def ofBits(bits: Int): String = s"shiftright($noise, ${64 - bits})"

  /** A long that fits in so many bits. */
  private def integer(bits: Int): String = {
    val width = dice.between(1, bits)
    val any = dice.weighted[() => String](
      3 -> (() => ofBits(width)),
      1 -> (() => ofBits(bits)),
      2 -> (() => s"shiftright(xxhash64(id div ${dice.pick(2, 3, 9, 11, 600, 99999)}), ${64 - width})"),
      2 -> (() => s"(id * ${dice.between(-3, 3)} + ${dice.between(-99, 99)})"),
      2 -> (() => s"(${dice.pick(1, -1)} * (id * 9 + pmod($noise, ${dice.pick(2, 9)})))"),
      3 -> (() => s"if(pmod($noise, ${dice.pick(25, 90, 400)}) = 0, ${ofBits(width)}, ${ofBits(width / 3 + 1)})"),
      1 -> (() => s"if($noise > 0, shiftleft(-1L, ${bits - 1}), ~shiftleft(-1L, ${bits - 1}))"))()
    s"shiftright(shiftleft($any, ${64 - bits}), ${64 - bits})"
  }

  private def real: String =
    s"if(pmod($noise, ${dice.pick(50, 3000, 999999)}) = 0, ${dice.pick("-0d", "double('NaN')", "double('-inf')")}, " +
      s"${integer(40)} / 8d)"

  private def text: String = {
    val number = integer(dice.pick(3, 9, 60))
    dice.pick(
      s"string($number)",
      s"repeat(concat('é', $number), int(pmod($number, ${dice.pick(2, 9)})))",
      s"concat(repeat('語', if(id % 700 = 0, 400, 0)), $number)",
      s"string(unhex(hex($number)))")
  }

  private def decimal: String = {
    val (precision, scale) = dice.pick((5, 0), (9, 2), (18, 6), (18, 18), (19, 3), (38, 0), (38, 10))
    val digits = s"decimal(${integer(31)} % ${"9" * math.min(precision - scale, 9).max(1)})"
    val factor = if (precision == scale) "0.07" else s"${"9" * (precision - scale - 12).max(0)}.25"
    s"try_cast(try_multiply($digits, $factor) AS decimal($precision, $scale))"
  }

  /** Most are within a lifetime of 1970, and others are before the Gregorian calendar. */
  private def micros: String =
    dice.pick(integer(52), integer(22), s"${integer(32)} * 1000000", s"${integer(40)} * 1000", integer(56))

  private def scalar: String = dice.pick[() => String](
    () => s"${integer(3)} > 0",
    () => s"tinyint(${integer(8)})",
    () => s"smallint(${integer(16)})",
    () => s"int(${integer(32)})",
    () => integer(64),
    () => integer(64),
    () => s"float($real)",
    () => real,
    () => text,
    () => text,
    () => s"binary($text)",
    () => decimal,
    () => decimal,
    () => s"date_from_unix_date(int(${integer(dice.pick(15, 20))}))",
    () => s"timestamp_micros($micros)",
    () => s"timestamp_micros($micros)",
    () => s"timestamp_ntz'1970-01-01' + make_dt_interval(int(${integer(19)}))",
    () => s"make_ym_interval(int(${integer(9)}))")()

  def sql(depth: Int = 2): String = {
    def inner: String = sql(depth - 1)
    val value = dice.between(0, if (depth == 0) 0 else 9) match {
      case 1 => s"array_repeat($inner, int(pmod(${integer(9)}, ${dice.pick(1, 4, 30)})))"
      case 2 => s"named_struct('a', $inner, 'b', $inner)"
      case 3 =>
        val keys = s"array_distinct(slice(array($noise % 9, 5, -$noise % 7), 1, int(id % 4)))"
        s"map_from_entries(transform($keys, key -> (${dice.oneOf(mapKeys)}, $inner)))"
      case _ => scalar
    }
    val isNull = dice.pick("false", "false", s"pmod($noise, 9) = 0", s"pmod($noise, 90) > 0", "id div 1300 % 2 = 0")
    s"if($isNull, null, $value)"
  }
}
