package io.firesteel

import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.expressions.{Expression, UnaryExpression}
import org.apache.spark.sql.types.DataType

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
}

/** Spark can run this without asking for its name. */
private final case class Nameless(child: Expression) extends UnaryExpression with CodegenFallback {
  override def prettyName: String = throw new UnsupportedOperationException("no name")
  override def toString: String = sql
  override def sql: String = "nameless"
  override def dataType: DataType = child.dataType
  override protected def nullSafeEval(value: Any): Any = value
  override protected def withNewChildInternal(newChild: Expression): Expression = copy(newChild)
}
