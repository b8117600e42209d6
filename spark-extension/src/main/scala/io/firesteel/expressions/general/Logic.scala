package io.firesteel.expressions.general

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.NormalizeNaNAndZero
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.internal.SQLConf

import io.firesteel.expressions.kernel.{Family, Kernel, SameAs, Translation}

/** Conditions, nulls, and wrappers that change no value. */
object Logic extends Family with PredicateHelper {
  override val translations: PartialFunction[Expression, Translation] = {
    case Alias(child, _) => SameAs(child)
    case OnDemand(child, _) => SameAs(child)
    case tagged: TaggingExpression => SameAs(tagged.child)
    case DynamicPruningExpression(child) => SameAs(child)
    case replaceable: RuntimeReplaceable => SameAs(replaceable.replacement)
    case e: NormalizeNaNAndZero => Kernel.total("normalize_floats", e)
    case e: And => Kernel("and", splitConjunctivePredicates(e))
    case e: Or => Kernel("or", splitDisjunctivePredicates(e))
    case e: AllTrue => Kernel.total("all_true", e)
    case e: Not => Kernel.total("not", e)
    case e: IsNull => Kernel.total("is_null", e)
    case e: IsNotNull => Kernel.total("is_not_null", e)
    case e @ (_: If | _: CaseWhen) => Kernel.total("case", e)
    case e: Coalesce => Kernel.total("coalesce", e)
    case e: NaNvl => Kernel.total("unless_nan", e)
    case e: IsNaN => Kernel.total("is_nan", e)
    case e: AtLeastNNonNulls => Kernel("at_least_present", Literal(e.n) +: e.children)
  }

  /** The order of a filter's whole-stage code: null checks just before the terms that need them. */
  def filterTerms(condition: Expression): Seq[Expression] = {
    val (checks, terms) = nullChecksAndOthers(condition)
    val checked = AttributeSet(checks.flatMap(_.references))
    val ordered = terms.flatMap(term => term.references.toSeq.filter(checked.contains).map(IsNotNull(_)) :+ term)
    (ordered ++ checks).distinctBy {
      case IsNotNull(column: Attribute) => column.exprId
      case _ => new Object
    }
  }

  /**
   * The terms whose common parts a filter's whole-stage code computes once. It then computes all columns that they read
   * first, and each part just before the first term that has it.
   */
  def termsSharingParts(condition: Expression, conf: SQLConf): Seq[Expression] = {
    val (_, terms) = nullChecksAndOthers(condition)
    if (Shims.sharesPartsInFilter(terms, conf)) terms else Nil
  }

  private def nullChecksAndOthers(condition: Expression): (Seq[Expression], Seq[Expression]) =
    splitConjunctivePredicates(condition).partition {
      case IsNotNull(child) => isNullIntolerant(child)
      case _ => false
    }
}

/** The terms of a filter. Unlike `AND`, it stops at a null. Only native code evaluates it. */
final case class AllTrue(children: Seq[Expression]) extends Predicate with Unevaluable {
  override def nullable: Boolean = false

  override protected def withNewChildrenInternal(newChildren: IndexedSeq[Expression]): Expression = AllTrue(newChildren)
}
