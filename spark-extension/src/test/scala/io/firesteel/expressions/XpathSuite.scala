package io.firesteel.expressions

import io.firesteel.testing.KernelChecks

class XpathSuite extends KernelChecks {
  private def element(depth: Int, words: Seq[String]): String = {
    val name = pick("a", "b", "b", "c", "b-1")
    val attributes = Seq("id", "k").filter(_ => random.nextBoolean()).map(key => s""" $key="${pick(words: _*)}"""")
    val content = Seq.fill(if (depth == 0) 1 else random.nextInt(5)) {
      if (depth == 0 || random.nextInt(3) == 0) pick(words: _*) else element(depth - 1, words)
    }
    if (content.isEmpty) s"<$name${attributes.mkString}/>"
    else s"<$name${attributes.mkString}>${content.mkString}</$name>"
  }

  private def documents(name: String, words: String*): String = {
    val rows = Seq.fill(600) {
      val start = pick("", "", "\n", """<?xml version="1.0" encoding="UTF-8"?>""")
      Seq(orNull(s"$start<a>${element(3, words)}${element(1, words)}</a>${pick("", " \n")}"))
    }
    rowsIn(name, "x string", rows :+ Seq(""))
    name
  }

  private val paths: Seq[String] = list("""
    a/b; /a/*/c; //b; //b//b; a//c/text(); //text(); a/b/@id; //@k; //b[2]; a/*[1]/*[2]/text()
    //b[@id]; //*[@id="1"]/@k; //b[c="x"]; //*[b]/b-1; a/b[@k = "a/b"]; text(); nothing
  """)

  private def calls(functions: String*): Seq[String] =
    for (function <- functions; path <- paths) yield s"$function(x, '$path')"

  test("paths find Spark's nodes") {
    val words = Seq("1", "x", "", " ", "é€😀", "a/b", "&lt;&amp;&quot;", "\r\n", "\t", ">")
    computed(documents("words", words: _*), calls("xpath", "xpath_string", "xpath_boolean"))
  }

  test("numbers are Spark's") {
    val table = documents("numbers", "1", "-7", "70000", "2.5", "3000000000", " 4 ", "x", "1e3", ".")
    val totals =
      for (function <- Seq("sum", "count"); path <- paths)
        yield s"xpath_double(x, '$function($path)')"
    exact(table, totals ++ calls("xpath_short", "xpath_int", "xpath_long", "xpath_float"))
    computed(table, Seq("xpath_int(x, 'count(//b)')"))
  }

  test("unusual documents are handed over") {
    val unusual = Seq(
      "<a>x<![CDATA[y]]>z</a>",
      "<a>x<!-- c -->y</a>",
      "<a xmlns='u'><b>1</b></a>",
      "<p:a><b>1</b></p:a>",
      "<a><:b>1</:b></a>",
      "<a>&#65;</a>",
      "<a>\r&lt;</a>",
      "<!DOCTYPE a [<!ENTITY e 'v'>]><a>&e;</a>",
      "<a>" * 80 + "x" + "</a>" * 80,
      "<a>" + "x" * 200000 + "</a>")
    rowsIn("unusual", "x string", unusual.map(Seq(_)))
    assert(exact("unusual", Seq("xpath(x, '//text()')")) == unusual.size)
  }

  test("malformed documents raise Spark's error") {
    val malformed =
      Seq("<a>", "<a></b>", "<a/><a/>", "\uFEFF<a/>", "<a b='1'c='2'/>", " ", "<a/>x") ++
        Seq("<a>]]></a>", "<a>\u0001</a>", "<a>&x;</a>", "<a b='<'/>", "<a b='1' b='1'/>", "<a>&</a>")
    for (document <- malformed) withClue(document) {
      rowsIn("malformed", "x string", Seq(Seq(document)))
      failing("malformed", Seq("xpath_string(x, 'a')"))
    }
  }

  test("other paths are left to Spark") {
    val table = documents("others", "1")
    for (path <- Seq("a/b[last()]", "a | b", "a/..", "div", "a/b[1][1]", "@*"))
      assert(native(spark.table(table).selectExpr(s"xpath(x, '$path')")).usesJvm, path)
  }
}
