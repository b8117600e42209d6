package io.firesteel.expressions

import java.util.regex.Pattern

import scala.util.Try

import io.firesteel.testing.KernelChecks

class RegexSuite extends KernelChecks {
  private val calls = list("""
    s RLIKE p; regexp_extract(s, p, 0); regexp_extract_all(s, p, g); regexp_instr(s, p)
    regexp_replace(s, p, concat('<$', g, '\\$>')); split(s, p); split(s, p, 3); regexp_count(s, p)
  """)

  private def groups(pattern: String): Int = Pattern.compile(pattern).matcher("").groupCount()

  private def pairs(pattern: String, texts: Seq[Any]): Seq[Seq[Any]] =
    texts.map(Seq(_, pattern, random.nextInt(groups(pattern) + 1)))

  test("everyday patterns are computed in Rust") {
    val patterns = list("""
      ,; \s+; (\d+)-(\d+); ^[\w.+-]+@([a-z0-9-]+\.)+[a-z]{2,}$; [^a-zA-Z0-9]; (?i)error|warn(ing)?
      \|; ^\s*(.*?)\s*$; (a|ab)(c|bcd)?; \Q.+\E; [\x{4e00}-\x{9fff}]+; x*; \p{Punct}; (?s)a.b; é
      (\w)\1+; (?<=\d)-(?=\d); (?<!\w)(?<x>[a-c])(?!\k<x>); \d++-; (?>a|ab)b; (?i)(w).*\1
    """)
    val words = Seq("ab", "bcd", " ", ",", "12-3", "me@a.org", "Warning", "|", ".+", "é", "日", "\tx")
    val texts = Seq.fill(60)(orNull(text(4, words: _*)))
    rowsIn("everyday", "s STRING, p STRING, g INT", patterns.flatMap(pairs(_, texts)))
    val constant = list("""
      split(s, ''); split(s, '[, ]', 2); regexp_replace(s, '(a)(b)', '$2$1$12'); regexp_substr(s, 'b+')
      str_to_map(concat('k:', replace(s, ','), ',v,:'))
    """)
    computed("everyday", calls ++ constant)
    exact("everyday", list("regexp_replace(s, p, '#', 3); str_to_map(s, '#', p)"))
    failing(
      "everyday",
      list("""
        regexp_extract(s, p, 7); regexp_replace(s, p, '$9'); regexp_replace(s, p, 'a$')
        s RLIKE concat(p, '('); str_to_map(concat(s, ',a,a'))
      """))
  }

  test("patterns that need Java's engine show in the plan") {
    rowsIn("words", "s STRING", Seq(Seq("aab"), Seq("ab")))
    for (pattern <- list("""[a-z&&[^b]]; (?x)a b; \Ga""")) {
      assert(native(spark.table("words").selectExpr(s"s RLIKE r'$pattern'")).usesJvm, pattern)
    }
  }

  test("a pattern with too many ways gives Java's answer") {
    rowsIn("runs", "s STRING", Seq(Seq("a" * 40 + "c"), Seq("a" * 40 + "b"), Seq("ab")))
    computed("runs", Seq("regexp_extract(s, '^(a+)a+a+a+a+b', 1)"))
    exact("runs", Seq("regexp_extract(s, '^(a+)a+a+a+a+(?=b)', 1)"))
  }

  test("generated patterns") {
    val atoms = list("""
      a; b; a; b; A; .; é; 😀; -; \d; \W; \s; \S; [ab]; [^a]; [a-c-]; []a]; [^\d\n]; [A-b]; [\w-a]; ]; }
      \.; \x41; \p{L}; \P{Lower}; [ -\x{FFFF}]; [^😀]; \Qa.\E; \n; ^; $; \b; \B; \z; \Z; (?i); (?m); (?s)
      \1; \1; \2; \k<n>
    """)
    val openings = list("(; (; (; (; (?:; (?i:; (?<n>; (?=; (?!; (?<=; (?<!; (?>")
    val counts = Seq.fill(7)("") ++ list("*; +; ?; *?; +?; ??; {2}; {0,2}; {1,}?; *+; ?+; {2}+")
    def atom(depth: Int): String =
      if (depth == 0 || random.nextInt(4) > 0) pick(atoms: _*)
      else pick(openings: _*) + alternatives(depth - 1) + ")"
    def repeated(depth: Int) = atom(depth) + pick(counts: _*)
    def alternatives(depth: Int): String = {
      val shared = pick("", "", repeated(0))
      Seq.fill(pick(1, 1, 2, 3))(shared + Seq.fill(pick(0, 1, 1, 2, 3))(repeated(depth)).mkString).mkString("|")
    }
    val patterns = Iterator.continually(alternatives(2)).filter(p => Try(groups(p)).isSuccess)
    def texts =
      Seq.fill(8)(text(7, "a", "b", "A", "1", " ", "-", "ab", "\n")) ++
        Seq.fill(4)(text(5, "a", "b", "B", ".", "é", "É", "😀", "\r", "\n", "\u2028", "]"))
    val count = sys.props.getOrElse("firesteel.test.patterns", "1200").toInt
    // A task compiles only so many patterns.
    val files = patterns.take(count).map(pairs(_, texts)).grouped(60).map(_.flatten).toSeq
    rowsIn("generated", "s STRING, p STRING, g INT", files: _*)
    exact("generated", calls)
  }
}
