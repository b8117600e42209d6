package io.firesteel.expressions.datetime

import org.apache.spark.sql.catalyst.expressions.{Expression, StringLiteral}
import org.apache.spark.sql.internal.SQLConf

/**
 * Which date patterns the kernels read as Java does. A pattern that varies by row is accepted, and the kernel hands
 * over the rows with one that it does not know.
 */
object DatePatterns {
  private val MostRepeats: Map[Char, Int] =
    Seq("a" -> 1, "dHhKkmsQq" -> 2, "DXxZ" -> 3, "MLE" -> 4, "y" -> 6, "S" -> 9).flatMap { case (letters, repeats) =>
      letters.toSeq.map(_ -> repeats)
    }.toMap

  /** Under this policy, Spark uses the Julian calendar and `SimpleDateFormat`. */
  def isLegacy: Boolean = policy == "LEGACY"

  /** Under the other policies, a text that cannot be parsed may be an error in any mode. */
  def isCorrected: Boolean = policy == "CORRECTED"

  def formats(pattern: Expression): Boolean = accepts(pattern, _ => true)

  def parses(pattern: Expression): Boolean = accepts(pattern, !"EQq".contains(_))

  def parsesTime(pattern: Expression): Boolean = accepts(pattern, "HhKkmsSa".contains(_))

  private def policy: String = SQLConf.get.legacyTimeParserPolicy.toString

  private def accepts(pattern: Expression, allowed: Char => Boolean): Boolean =
    !isLegacy && (pattern match {
      case StringLiteral(text) =>
        val unquoted = text.replaceAll("'[^']+'", " ")
        val fields = "([A-Za-z])\\1*+".r.findAllIn(unquoted)
        !text.contains("''") && !unquoted.contains("'") && !text.exists(c => c.isControl || "[]{}#".contains(c)) &&
        fields.forall(run => allowed(run.head) && run.length <= MostRepeats.getOrElse(run.head, 0))
      case _ => !pattern.foldable
    })
}
