package io.firesteel.expressions

import io.firesteel.testing.KernelChecks

class CiphersSuite extends KernelChecks {
  private lazy val messages: String = {
    val rows =
      Seq.fill(1500)(
        Seq(
          orNull(randomBytes(pick(0, 1, 15, 16, 17, 32, 100, 5000))),
          orNull(randomBytes(pick(16, 24, 32))),
          randomBytes(16),
          randomBytes(pick(0, 7))))
    rowsIn("messages", "text binary, key binary, iv binary, aad binary", rows)
    "messages"
  }

  private val repeatable: Map[String, String] = Map(
    "ECB" -> "aes_encrypt(text, key, 'ecb', 'PKCS')",
    "CBC" -> "aes_encrypt(text, key, 'CBC', 'default', iv)",
    "GCM" -> "aes_encrypt(text, key, 'GCM', 'NONE', substr(iv, 1, 12))")

  test("a given vector gives Spark's bytes") {
    val withData = "aes_encrypt(text, key, 'GCM', 'DEFAULT', substr(iv, 1, 12), aad)"
    val opened = repeatable.map { case (mode, sealing) => s"aes_decrypt($sealing, key, '$mode')" }
    exact(messages, repeatable.values.toSeq ++ opened :+ withData)
    computed(messages, Seq(repeatable("ECB"), "aes_decrypt(aes_encrypt(text, key), key)"))
  }

  test("Spark opens what a random vector sealed, and no vector repeats") {
    for (mode <- Seq("GCM", "CBC")) {
      val query = s"SELECT aes_encrypt(text, key, '$mode') sealed, text, key FROM $messages"
      val outcome = run(spark.sql(query), enabled = true)
      assert(outcome.usesNative && !outcome.usesJvm && outcome.twinRows == 0)
      val rows = outcome.rows.filterNot(_.isNullAt(0))
      assert(rows.map(_.getAs[Array[Byte]](0).take(12).toSeq).distinct.size == rows.size)
      val stored = spark.createDataFrame(spark.sparkContext.parallelize(rows), rows.head.schema)
      val wrong = run(stored.where(s"aes_decrypt(sealed, key, '$mode') != text"), enabled = false)
      assert(rows.nonEmpty && wrong.error.isEmpty && wrong.rows.isEmpty)
    }
  }

  test("a wrong key or a damaged message is null for try_aes_decrypt") {
    exact(
      messages,
      repeatable.toSeq.flatMap { case (mode, sealing) =>
        Seq(
          s"try_aes_decrypt($sealing, iv, '$mode')",
          s"try_aes_decrypt($sealing, key, '$mode', 'DEFAULT', aad)",
          s"try_aes_decrypt($sealing, aad, '$mode')",
          s"try_aes_decrypt(text, key, '$mode')")
      })
    computed(messages, Seq("try_aes_decrypt(aes_encrypt(text, key), iv)"))
  }

  test("bad arguments raise Spark's errors") {
    failing(
      messages,
      list("""
        aes_encrypt(text, aad); aes_encrypt(text, key, 'CTR'); aes_encrypt(text, key, 'GCM', 'PKCS')
        aes_encrypt(text, key, 'ECB', 'PKCS', iv); aes_encrypt(text, key, 'GCM', 'NONE', iv)
        aes_encrypt(text, key, 'CBC', 'PKCS', iv, aad); aes_decrypt(aes_encrypt(text, key), iv)
      """))
  }
}
