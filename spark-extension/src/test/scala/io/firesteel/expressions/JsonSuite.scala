package io.firesteel.expressions

import io.firesteel.testing.KernelChecks

class JsonSuite extends KernelChecks {
  private val paths = list("""
    $; $.a; $.a.b; $['b'].a; $[0]; $[1].a; $.a[0]; $[*]; $[*].a; $.a[*].b; $.b[*][0]; $.é
  """)

  private val lookups = paths.map(path => s"""get_json_object(s, "$path")""") ++
    list("json_array_length(s); json_object_keys(s)")

  private val plainScalars = list("""
    1; -20; 0.5; 1e3; -1.25E-7; true; false; null; "x"; ""; "a\"b\\\/\n\U0001\U00e9"; "é, long text"
  """)

  private def document(depth: Int, scalars: Seq[String]): String = {
    def items(item: => String) = Seq.fill(random.nextInt(4))(item).mkString(pick(",", " ,\n"))
    def member = pick("\"a\"", "\"b\"", "\"a\"", "\"é\"", "\"\\u0061\"") + pick(":", " : ")
    random.nextInt(if (depth == 0) 1 else 5) match {
      // Scala would read a small u as an escape of its own.
      case 0 => pick(scalars: _*).replace('U', 'u')
      case 1 | 2 => s"[${items(document(depth - 1, scalars))}]"
      case _ => s"{${items(member + document(depth - 1, scalars))} }"
    }
  }

  private val schemas = list("""
    a INT, b STRING; a ARRAY<DOUBLE>, b STRUCT<a: BOOLEAN>; ARRAY<STRING>; MAP<STRING, STRING>
    a DECIMAL(5, 1), b FLOAT; ARRAY<STRUCT<a: TINYINT, b: DATE>>; MAP<STRING, ARRAY<BIGINT>>
  """)

  test("strict documents are searched in Rust") {
    rowsIn("strict", "s STRING", Seq.fill(1000)(Seq(orNull(document(3, plainScalars)))))
    computed("strict", lookups)
    rowsIn("cut", "s STRING", list("""[; [1,2; {"a":[1,; {"a":"b; {"a":1,"b"; {"a":""").map(Seq(_)))
    computed("cut", lookups)
  }

  test("odd and broken documents") {
    val scalars = plainScalars ++ list("""
      -0; -0.0; 01; 1.; 1e999; 2e23; 123456789012345678901234; 300; NaN; 'q'; "😀"; "\Ud83d\Ude00"
      "\Ud83d"; "\q"; tru; "2024-02-29"; "2023-02-29"; "1500-01-01"; 99999.95; "NaN"; "1"
    """)
    def damaged(text: String) = random.nextInt(12) match {
      case 0 => text.take(random.nextInt(text.length))
      case 1 => text.patch(random.nextInt(text.length), pick(",", "]", "}", "\t", " x", ""), 1)
      case 2 => pick("", " ", text + text, "[" * 2000, "[" * 70 + "]" * 70)
      case _ => text
    }
    rowsIn("odd", "s STRING", Seq.fill(4000)(Seq(damaged(document(3, scalars)))))
    val more = list("$[0][*]; $. a; a; $[x]; $.a.").map(path => s"get_json_object(s, '$path')")
    exact("odd", lookups ++ more ++ schemas.map(schema => s"from_json(s, '$schema')"))
  }

  test("values are written and read back in Rust") {
    val nested = "a ARRAY<INT>, m MAP<INT, DOUBLE>, b BINARY"
    def row = Seq[Any](
      text(4, "a", "\"", "\\", "\n", "\u0001", "\u007f", "é", "😀", "longer text"),
      random.nextLong(),
      random.nextGaussian() * pick(1e-9, 1, 1e9),
      java.math.BigDecimal.valueOf(random.nextInt(2000) - 1000L, pick(0, 9)),
      java.sql.Date.valueOf(java.time.LocalDate.ofEpochDay(random.nextInt(40000).toLong)),
      Seq.fill(random.nextInt(3))(orNull(random.nextInt())),
      Map(random.nextInt() -> orNull(pick(1.5, Double.NaN, Double.NegativeInfinity))),
      randomBytes(random.nextInt(70))).map(orNull)
    val flat = "s STRING, l BIGINT, d DOUBLE, n DECIMAL(20, 9), day DATE"
    rowsIn("values", s"$flat, $nested", Seq.fill(500)(row))
    val calls = list(s"""
      to_json(struct(*)); to_json(a); to_json(m); to_json(array(struct(l > 0, float(l % 999)), NULL))
      from_json(to_json(struct(*)), '$flat, a ARRAY<INT>, absent STRUCT<x: INT>')
      from_json(to_json(struct(struct(l, a) x, struct(l) y)), 'MAP<STRING, STRUCT<l: BIGINT, a: STRING>>')
    """)
    for (skip <- Seq(true, false)) withConf("spark.sql.jsonGenerator.ignoreNullFields" -> skip) {
      computed("values", calls)
    }
  }

  test("variants") {
    val scalars = plainScalars ++ list("""
      127; -129; 40000; 5000000000; 123456789012345678901234; -0; -0.0; 0.0000000001; 1e999; "12"; 'q'
    """) :+ s""""${"long" * 70}""""
    val wide = (1 to 300).map(n => s""""k$n": [$n]""").mkString("{", ",", """, "a": 7}""")
    val ordinary = Seq(wide, """{"b": {"a": null}, "a": 3}""", s"[${"2," * 300}{}]", """{"a":""")
    rowsIn("few", "s STRING", (ordinary :+ null).map(Seq(_)))
    rowsIn("many", "s STRING", Seq.fill(2000)(Seq(orNull(document(pick(1, 2, 3), scalars)))))
    val reads = for {
      path <- list("$.a; $['b'].a; $[1]")
      to <- list("tinyint; bigint; double; string; variant")
    } yield s"""try_variant_get(try_parse_json(s), "$path", '$to')"""
    val calls = reads ++ list("try_parse_json(s); is_variant_null(try_parse_json(s))")
    computed("few", calls)
    exact("many", calls :+ "try_variant_get(try_parse_json(s), '$[0]', 'boolean')")
    failing("many", list("parse_json(s); variant_get(try_parse_json(s), '$[0]', 'int')"))
  }

  test("timestamps") {
    def stamp =
      f"${1990 + random.nextInt(60)}-03-${8 + random.nextInt(7)}%02d" + pick("T", " ") +
        s"0${random.nextInt(4)}:30:59" + pick("", ".5", ".123456")
    def zoned = stamp.replace(' ', 'T') + pick("Z", "+05:45", "-08:00")
    def odd = pick("1500-01-01T00:00:00", "2020-1-2", "2020-02-30 00:00:00", stamp + "z", zoned)
    def row(instant: String, local: String) = Seq(s"""{"t": "$instant", "n": "$local"}""")
    rowsIn("stamps", "s STRING", Seq.fill(300)(row(pick(stamp, zoned), stamp)))
    rowsIn("odd_stamps", "s STRING", Seq.fill(300)(row(odd, odd)))
    val (schema, options) = ("'t TIMESTAMP, n TIMESTAMP_NTZ'", "map('timestampFormat', 'dd/MM/yyyy HH.mm')")
    val calls = list(s"""
      from_json(s, $schema); to_json(from_json(s, $schema), map('ignoreNullFields', 'false'))
      from_json(to_json(from_json(s, $schema), $options), $schema, $options)
    """)
    withConf("spark.sql.session.timeZone" -> "America/Los_Angeles") {
      computed("stamps", calls)
      exact("odd_stamps", calls)
      failing("odd_stamps", Seq(s"from_json(s, $schema, map('mode', 'FAILFAST'))"))
    }
  }
}
