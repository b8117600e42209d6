package io.firesteel.rules

import java.util.concurrent.atomic.AtomicInteger

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.expressions.{Expression, UnaryExpression}
import org.apache.spark.sql.types.DataType

import io.firesteel.testing.Differential
import io.firesteel.{Explanation, Settings}

class PlanningErrorSuite extends Differential {
  test("a query that Firesteel fails to plan runs on Spark, unless native operators are forced") {
    spark.sessionState.functionRegistry
      .createOrReplaceTempFunction("nameless", children => Nameless(children.head), "scala_udf")
    def query = spark.sql("SELECT id FROM range(10) WHERE nameless(id) > 8 LIMIT 5")
    withConf("spark.sql.adaptive.enabled" -> false) {
      val outcome = same(query)
      assert(outcome.rows.map(_.getLong(0)) == Seq(9L) && !outcome.usesNative)
      assert(withConf(Settings.ForceNative -> true)(run(query, enabled = true)).error.isDefined)
    }
  }

  private def failingIn(culprit: String)(check: => Unit): Unit = {
    spark.sessionState.functionRegistry
      .createOrReplaceTempFunction("f", children => Unlinked(children.head, culprit), "scala_udf")
    table("t", spark.range(0, 3000, 1, 2).selectExpr("id", "id % 70 AS k"))
    val before = Unlinked.failures.get
    withConf(Settings.KeyFilterMinSize -> 1)(check)
    assert(Unlinked.failures.get > before)
  }

  private val queries = Seq(
    "SELECT f(id) + 1 FROM t WHERE f(k) > 3",
    "SELECT k, sum(f(id)), percentile(f(id), 0.5) FROM t GROUP BY k",
    "SELECT /*+ MERGE(b) */ * FROM t a JOIN t b ON a.id = f(b.k) WHERE b.id IN (1, 2)",
    "SELECT /*+ BROADCAST(b) */ * FROM t a JOIN t b ON a.id = b.k AND f(a.id) < b.id",
    "SELECT id, rank() OVER (PARTITION BY k ORDER BY id), max(f(id)) OVER () FROM t",
    "SELECT * FROM t DISTRIBUTE BY f(k)",
    "SELECT * FROM t WHERE f(id) > (SELECT max(f(k)) FROM t) ORDER BY f(id) LIMIT 5")

  for (culprit <- Seq(
      "NativeRule$.apply",
      "KeyFilterRule$.apply",
      "SeededRandomness$.apply",
      "Binding.natively",
      "Shuffle$.write"))
    test(s"a missing method in $culprit leaves the work to Spark") {
      failingIn(culprit) {
        for (sql <- queries; adaptive <- Seq(true, false))
          withConf("spark.sql.adaptive.enabled" -> adaptive)(assert(same(spark.sql(sql)).rows.nonEmpty, sql))
      }
    }

  test("a missing method does not keep a plan from being explained") {
    failingIn("NativeRule$.converted") {
      val reasons = Explanation.reasons(spark.sql(queries(1)).queryExecution)
      assert(reasons.exists(_.contains("NoSuchMethodError")))
    }
  }
}

/** Spark can run this without withTwin for its name. */
private final case class Nameless(child: Expression) extends UnaryExpression with CodegenFallback {
  override def prettyName: String = throw new UnsupportedOperationException("no name")
  override def toString: String = sql
  override def sql: String = "nameless"
  override def dataType: DataType = child.dataType
  override protected def nullSafeEval(value: Any): Any = value
  override protected def withNewChildInternal(newChild: Expression): Expression = copy(newChild)
}

/** Fails as a missing method would, but only when it is looked at from within `culprit`. */
private final case class Unlinked(value: Expression, culprit: String) extends Expression with CodegenFallback {

  override def children: Seq[Expression] = {
    if (new Throwable().getStackTrace.exists(_.toString.contains(culprit))) {
      Unlinked.failures.incrementAndGet()
      throw new NoSuchMethodError(culprit)
    }
    Seq(value)
  }

  override def nullable: Boolean = value.nullable
  override def dataType: DataType = value.dataType
  override def eval(row: InternalRow): Any = value.eval(row)
  override protected def withNewChildrenInternal(all: IndexedSeq[Expression]): Expression = copy(all.head)
}

private object Unlinked {
  val failures: AtomicInteger = new AtomicInteger
}
