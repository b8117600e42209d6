package io.firesteel.generated

import scala.util.Random

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback

import io.firesteel.expressions.Translator
import io.firesteel.generated.trees.{Branch, Grammar, Leaf, Traps, Trial}
import io.firesteel.testing.Differential

/**
 * Compares random expression trees with Spark, over values at the edges of their types.
 *
 * `FIRESTEEL_TREES` sets how many trees are tried in all, and `FIRESTEEL_SEED` which. With `FIRESTEEL_COMPILED=true`,
 * the oracle is always Spark's generated code and not its interpreter.
 */
class GeneratedSuite extends Differential {
  private val trees = sys.env.getOrElse("FIRESTEEL_TREES", "2000").toInt
  private val seed = sys.env.getOrElse("FIRESTEEL_SEED", "1").toLong
  private val compiled = sys.env.get("FIRESTEEL_COMPILED").contains("true")

  private val RowCount = 64
  private val TreesPerJob = 100
  private val MaxReported = 100

  private val modes = Seq((true, "America/Sao_Paulo", "EXCEPTION"), (false, "Europe/Berlin", "LAST_WIN"))

  for ((ansi, zone, repeatedKeys) <- modes) {
    def configured(body: => Unit): Unit =
      withConf(
        "spark.sql.ansi.enabled" -> ansi,
        "spark.sql.session.timeZone" -> zone,
        "spark.sql.mapKeyDedupPolicy" -> repeatedKeys,
        "spark.sql.timeType.enabled" -> true,
        "spark.sql.alwaysInlineCommonExpr" -> true,
        "spark.sql.subexpressionElimination.enabled" -> false,
        "spark.sql.leafNodeDefaultParallelism" -> 1)(body)
    lazy val grammar = new Grammar(spark)

    test(s"every template runs in Rust with ansi=$ansi") {
      configured {
        val onJvm = grammar.templates.filter(template => Translator.jvmParts(template.expression).nonEmpty)
        assert(onJvm.map(_.text).isEmpty)
      }
    }

    test(s"every template gives Spark's values and errors with ansi=$ansi") {
      configured(check(grammar, new Random(seed), grammar.templates.iterator.map(grammar.plain)))
    }

    if (ansi) test("operands are skipped as Spark skips them, inside a lambda too") {
      configured {
        val (traps, rows) = (new Traps(grammar), grammar.rows(new Random(seed), 8))
        val found = Seq(traps.trees, traps.trees.map(traps.inLambda)).flatMap { all =>
          val isCompiled = !all.forall(_.expression.isInstanceOf[CodegenFallback])
          all.grouped(TreesPerJob).flatMap(differences(grammar, rows, _, isCompiled))
        }
        val report = found.map { case (tree, problem) => s"${tree.sql} $problem" }
        if (report.nonEmpty) fail(report.mkString("\n"))
      }
    }

    test(s"random trees give Spark's values and errors with ansi=$ansi") {
      val random = new Random(2 * seed + (if (ansi) 1 else 0))
      configured(check(grammar, random, Iterator.fill(trees / modes.size)(grammar.tree(random, 3))))
    }
  }

  private def check(grammar: Grammar, random: Random, all: Iterator[Branch]): Unit = {
    val failures = all.grouped(TreesPerJob).flatMap { batch =>
      val rows = grammar.rows(random, RowCount)
      differences(grammar, rows, batch, compiled).flatMap(found => shrunk(grammar, rows, found._1))
    }
    val distinct = failures.take(MaxReported).toVector.distinctBy(_._1.template.text)
    val report = distinct.map { case (tree, problem) => s"${tree.sql} $problem" }
    if (report.nonEmpty) fail(report.mkString(s"With seed $seed:\n", "\n", ""))
  }

  private def differences(
      grammar: Grammar,
      rows: Seq[InternalRow],
      batch: Seq[Branch],
      compiled: Boolean): Seq[(Branch, String)] =
    withConf("spark.sql.codegen.factoryMode" -> (if (compiled) "FALLBACK" else "NO_CODEGEN")) {
      new Trial(grammar, rows, compiled).differences(batch)
    }

  /** The smallest tree that still differs from generated code, which is what queries run. */
  private def shrunk(grammar: Grammar, rows: Seq[InternalRow], tree: Branch): Option[(Branch, String)] = {
    def differing(candidates: Seq[Branch]) =
      candidates.iterator.flatMap(tree => differences(grammar, rows, Seq(tree), compiled = true)).nextOption()
    def shrink(found: (Branch, String)): (Branch, String) = differing(smaller(found._1)).fold(found)(shrink)
    differing(Seq(tree)).map(shrink)
  }

  /** Each operand on its own, and the tree with one operand simplified. */
  private def smaller(tree: Branch): Seq[Branch] = {
    val operands = tree.children.zipWithIndex.collect { case (branch: Branch, index) =>
      (branch, index)
    }
    operands.map(_._1) ++ operands.flatMap { case (operand, index) =>
      val slot = tree.template.operands(index)._2
      val simpler =
        Leaf(slot.columns.head) +: smaller(operand).filter(_.expression.dataType == operand.expression.dataType)
      simpler.map(child => tree.copy(children = tree.children.updated(index, child)))
    }
  }
}
