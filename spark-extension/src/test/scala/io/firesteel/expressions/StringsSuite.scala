package io.firesteel.expressions

import io.firesteel.testing.KernelChecks

class StringsSuite extends KernelChecks {
  private val schema = "s STRING, t STRING, u STRING, i INT, j INT, b BINARY, c BINARY"

  private lazy val tables: Unit = {
    val letters = Seq("a", "b", "A", "ab", " ", ",", ".", "7", "'", "Robert", "long enough words")
    val accented = letters ++ Seq("é", "Ж", "日", "😀")
    val rare = accented ++ Seq("ß", "İ", "Σ", "ǆ", "ﬁ", "\t", "\u0000", "\uFFFD", "\u0301")
    def rows(count: Int, string: Int => Any, number: => Int) = Seq.fill(count) {
      def bytes = randomBytes(pick(0, 1, 2, 5, 20, 130))
      Seq(string(9), string(1), string(2), number, number, bytes, bytes.take(2)).map(orNull)
    }
    def damaged(parts: Int): Array[Byte] = {
      val bytes = text(parts, rare: _*).getBytes("UTF-8")
      if (random.nextInt(6) == 0) bytes.patch(random.nextInt(9), Seq(pick(0x80, 0xfe).toByte), 0)
      else bytes
    }
    rowsIn("plain", schema, rows(300, text(_, letters: _*), 1 + random.nextInt(9)))
    rowsIn("accented", schema, rows(300, text(_, accented: _*), 1 + random.nextInt(9)))
    rowsIn("rare", schema, rows(3000, damaged, random.nextInt(25) - 10))
    rowsIn("extreme", schema, rows(300, damaged, pick(Int.MinValue, Int.MaxValue, -1, 0, 1, 3)))
  }

  private val positions = list("""
    substring(s, i, j); substring(s, i); substring(b, i, j); left(s, i); right(s, i)
    overlay(s, t, i, j); overlay(s, t, i); overlay(b, c, i, j); locate(t, s, i); locate('a', s, i)
    substring_index(s, t, i | 1); substring_index(s, 'ab', j % 4); chr(i * 37L)
    split_part(s, t, nullif(greatest(i, -2147483647), 0)); split_part(s, ' ', -2); substring('constant text, not short', i)
  """)

  private val anyText = positions ++ list("""
    length(s); length(b); octet_length(s); bit_length(b); instr(s, t); instr(s, 'ab'); ascii(u)
    startswith(s, t); endswith(s, t); contains(s, t); contains(s, 'b'); contains(b, c)
    startswith(b, c); endswith(b, c); replace(s, t, u); replace(s, 'a'); find_in_set(t, s)
    concat(s, '-', t); concat(b, c); concat_ws(t, s, u, array(s, NULL, u), split(u, 'a'))
    concat_ws('/', s, t); trim(s); ltrim(s); rtrim(s); btrim(s, u); trim(LEADING t FROM s)
    trim(TRAILING 'a b' FROM s); lpad(s, i * 3, u); rpad(s, i * 3, u); lpad(s, 12); lpad(b, i, c)
    rpad(b, i, c); repeat(u, i); space(i); reverse(s); upper(s); lower(s); initcap(s); quote(s)
    translate(s, 'abé', 'Ж'); translate(s, t, 'xy'); soundex(s); levenshtein(s, u)
    levenshtein(s, reverse(s), abs(i)); levenshtein(u, t, 1); is_valid_utf8(s); make_valid_utf8(b)
    try_validate_utf8(s); base64(b); unbase64(base64(b)); hex(s); hex(b); hex(i); bin(i); unhex(s)
    unhex(substring(hex(b), 2)); url_encode(s); url_decode(url_encode(s)); md5(s); sha1(b); crc32(b)
    sha2(s, 224); sha2(s, 0); sha2(b, 128 * i); elt(abs(i) % 2 + 1, s, t); s LIKE translate(t || u, ' .😀', '%_')
    s LIKE '%a_b%'; s LIKE 'a%b%'; s LIKE '_%é'; s LIKE 'a#%%' ESCAPE '#'; s ILIKE '%A_B%'
    s LIKE ANY ('a_%', '%b_', NULL); s LIKE ALL ('%a_%', '%b_%'); s NOT LIKE ANY ('%a_%', '_%b%')
    s NOT LIKE ALL ('a_%', NULL)
  """)

  private val asciiText = list("""
    mask(s); mask(s, NULL, 'é', NULL, '*'); luhn_check(s); luhn_check(string(i * 3917 + j))
    encode(s, 'us-ascii'); decode(encode(s, 'ISO-8859-1'), 'iso-8859-1')
  """)

  test("ordinary text is computed in Rust") {
    tables
    computed("plain", anyText ++ asciiText)
    val charsets = Seq("UTF-8", "UTF-16", "UTF-16LE", "UTF-16BE").flatMap { name =>
      Seq(s"encode(s, '$name')", s"decode(encode(s, '$name'), '$name')")
    }
    computed("accented", anyText ++ charsets :+ "decode(b, 'ISO-8859-1')")
  }

  test("rare characters, invalid UTF-8 and extreme positions") {
    tables
    val lenient = list("try_url_decode(concat(s, '%', t, u)); unbase64(hex(b)); elt(i, s, t, u)")
    assert(exact("rare", anyText ++ asciiText.take(4) ++ lenient, ansi = false) > 0)
    exact("extreme", positions, ansi = false)
    failing("extreme", list("split_part(s, t, nullif(i, 0))"))
  }

  test("the case of every character, with and without ICU") {
    val all = (1 until 0x20000).filter(code => code < 0xd800 || code > 0xdfff)
    val sample = all.filter(code => code < 0x2800 || code >> 8 == 0xff || code % 61 == 0)
    rowsIn("letters", "s STRING", sample.map(Character.toString).map(c => Seq(s"${c}x$c $c")))
    for (icu <- Seq(true, false)) withConf("spark.sql.icu.caseMappings.enabled" -> icu) {
      exact("letters", list("upper(s); lower(s); initcap(s)"))
    }
  }

  test("errors are Spark's") {
    tables
    failing(
      "rare",
      list("""
        validate_utf8(s); decode(b, 'UTF-8'); encode(s, 'US-ASCII'); encode(s, 'nonsense')
        elt(i, s, t); split_part(s, t, i); to_binary(s, 'hex'); to_binary(s, 'base64')
        url_decode(concat(s, '%')); s LIKE concat(t, '\\x'); parse_url(s, 'HOST')
        format_string('%d', s); conv(repeat('z', i + 20), 36, 10); to_number(s, '999')
      """))
  }

  test("CHAR and VARCHAR") {
    tables
    val typed = list("cast(u AS CHAR(40)); cast(concat(t, space(30)) AS VARCHAR(20))")
    spark.sql(s"CREATE TABLE padded (c CHAR(40), v VARCHAR(20)) USING parquet")
    try {
      spark.table("accented").selectExpr(typed: _*).write.insertInto("padded")
      computed("padded", list("c; v; length(c)"))
    } finally spark.sql("DROP TABLE padded")
  }

  test("URLs") {
    def url(odd: String*) = {
      def part(ordinary: String*) = if (random.nextInt(8) > 0) pick(ordinary: _*) else pick(odd: _*)
      part("http://", "s3a://") + part("", "me:pw@") + part("a-b.example", "localhost", "10.0.0.1") +
        part("", ":8080") + part("", "/", "/a/b%20c.html") + part("", "?", "?k=1&kk=&x=k=2", "?x&k=") +
        part("", "#", "#top?k=3")
    }
    val odd = Seq("", " ", "_", "-", ".", ":", "@", "%", "é", "[", "1", ".9", "#", "?", "//", "|")
    val parts = "HOST PATH QUERY REF PROTOCOL FILE AUTHORITY USERINFO host".split(" ").toSeq
    val calls =
      (parts.map(part => s"'$part'") ++ Seq("'QUERY', 'k'", "'QUERY', 'kk'", "'REF', 'k'")).map(arguments =>
        s"try_parse_url(s, $arguments)")
    rowsIn("urls", "s STRING", Seq.fill(400)(url("\u0000")).filterNot(_.contains(0.toChar)).map(Seq(_)))
    rowsIn("odd_urls", "s STRING", Seq.fill(3000)(Seq(url(odd: _*))))
    computed("urls", calls)
    exact("odd_urls", calls :+ "try_parse_url(s, 'QUERY', '.')")
  }

  test("numbers in other bases and formats") {
    val schema = "l BIGINT, d DOUBLE, m DECIMAL(12, 3), i INT, s STRING"
    def row(long: Long, double: Double, string: String) =
      Seq[Any](long, double, java.math.BigDecimal.valueOf(long % 1000000000L, 3), random.nextInt(7) - 1, string)
        .map(orNull)
    def amount = pick(1, -1) * (2000L + random.nextInt(90000000))
    rowsIn("amounts", schema, Seq.fill(500)(row(amount, amount / 1000.0, amount.toString)))
    rowsIn(
      "odd_amounts",
      schema,
      Seq.fill(3000)(
        row(
          pick(random.nextLong() >> random.nextInt(64), 0L, 5L, -500L, 50L, Long.MinValue),
          pick(random.nextGaussian() * pick(1e-9, 1, 1e9, 1e30), amount % 999 / 1e3, -0.0, 1 / 0.0),
          text(6, "1", "23", "456", "0", ",", ".", "-", "$", " ", "f", "FFFFFFFF"))))
    val patterns = Seq("#,##0.00", "#.##", "#.00", "000", "#", "##,####.0#", "0,000.0")
    val formats = Seq("9999999.999", "$9,999,999D9999", "0000000.000S", "9G000G999.999")
    val calls = list("""
      conv(s, 10, 16); conv(s, 16, -10); conv(s, i + 11, 36); conv(hex(l), 16, -2); format_number(d, i)
      format_number(m, i); format_number(l, i); format_number(float(d), 2)
      format_string('%d|%5d|%-9d|%,d|%+012d|%s %%', l, i, i, l, l, l)
      format_string('%2$s %1$8s %s %s', s, i > 2, d); format_string('%04X %x', abs(nvl(i, 0)), l & 255)
      format_string('%1$f|%1$.2f|%1$,14.1f|%1$+09.0f|%1$s', nvl(d, 0))
    """) ++ patterns.flatMap(p => Seq("d", "m", "l").map(of => s"format_number($of, '$p')")) ++
      formats.flatMap(f => Seq(s"to_char(m, '$f')"))
    computed("amounts", calls :+ "to_number(string(abs(m)), '999999.999')")
    val reads = (formats ++ Seq("999", "00.0", "99,999S", "$9.99")).flatMap { format =>
      Seq(s"try_to_number(s, '$format')", s"try_to_number(trim(to_char(m, '$format')), '$format')")
    }
    exact("odd_amounts", calls ++ reads, ansi = false)
  }

  test("seeded random values") {
    tables
    val calls = "rand(3); randn(-7); randstr(15, 2); uuid(5); shuffle(split(s, ' '), 9)"
    rowsIn("parts", "s STRING", Seq.fill(3)(Seq.fill(50)(Seq(orNull(text(9, "a ", "b ", "c"))))): _*)
    val others = "monotonically_increasing_id(); spark_partition_id(); if(s > 'b', randn(1), 0)"
    computed("parts", list(calls) ++ list(others))
  }
}
