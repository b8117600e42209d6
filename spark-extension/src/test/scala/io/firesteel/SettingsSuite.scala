package io.firesteel

import io.firesteel.testing.{Differential, GeneratedDocs}

class SettingsSuite extends Differential {
  test("the table of settings is current") {
    val rows = Settings.described.map { case Settings.Description(key, default, meaning) =>
      s"| `$key` | $default | $meaning |"
    }
    GeneratedDocs.check(
      "settings.md",
      this,
      ("| Setting | Default | Meaning |" +: "|---|---|---|" +: rows).mkString("\n"))
  }

  test("a wrong value is named") {
    val outcome = withConf(Settings.MemoryLimit -> "plenty")(run(spark.range(9).groupBy().count(), enabled = true))
    assert(outcome.error.get.getMessage.contains(s"${Settings.MemoryLimit} must be a size such as 2g, but is 'plenty'"))
  }
}
