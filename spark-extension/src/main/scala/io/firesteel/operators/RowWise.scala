package io.firesteel.operators

import scala.annotation.tailrec

import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator.isPrimitiveType
import org.apache.spark.sql.catalyst.expressions.{Coalesce => Coalesced, _}
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.types.{ArrayType, LongType, StringType}

import io.firesteel.bridge.Types
import io.firesteel.expressions.general.{AllTrue, Logic}
import io.firesteel.expressions.records.JsonFields
import io.firesteel.expressions.{CommonParts, Translator}
import io.firesteel.plan.{Demand, Harmless, WholeStage}
import io.firesteel.proto
import io.firesteel.runtime.{Fragment, FragmentBuilder, ChunkInput}

object Range extends Operator[RangeExec] {

  override def obstacle(plan: RangeExec): Option[String] =
    Option.when(!plan.numElements.isValidLong)("the range has more than 2^63 rows")

  override def execute(plan: RangeExec, context: OperatorContext): Fragment = {
    val spark = context.builder.sparkContext
    val slices =
      if (plan.isEmptyRange) spark.emptyRDD[Array[Byte]]
      else spark.parallelize(Seq.empty[Array[Byte]], plan.numSlices)
    val range = proto.Range.newBuilder().setStart(plan.start).setStep(plan.step).setSlices(plan.numSlices)
    context.builder.source(Seq(LongType), ChunkInput(slices))((node, _) =>
      node.setRange(range.setCount(plan.numElements.toLong)))
  }
}

object Project extends Operator[ProjectExec] {

  /** A projection that parses JSON or CSV natively does enough work to pay for converting its rows. */
  override def isLight(plan: ProjectExec): Boolean =
    !plan.projectList.exists(_.exists(isParser)) || jvmParts(plan).nonEmpty

  private def isParser(expr: Expression): Boolean = expr.isInstanceOf[JsonToStructs] || expr.isInstanceOf[CsvToStructs]

  override def inputs(plan: ProjectExec, demand: Demand): Seq[(SparkPlan, Demand)] =
    Seq(plan.child -> (if (plan.projectList.forall(_.deterministic)) demand else demand.inOrder))

  override def evaluatedPastLimit(plan: ProjectExec, demand: Demand): Seq[Expression] =
    if (demand.rows.isDefined) Nil else plan.projectList

  override def execute(plan: ProjectExec, context: OperatorContext): Fragment = {
    val input = context.demand.rows.foldLeft(context.input())(context.builder.limit(_, _))
    context.builder.projectSharing(input, plan.child.output, plan.projectList)
  }
}

object Filter extends Operator[FilterExec] {
  override def isLight(plan: FilterExec): Boolean = true

  override def inputs(plan: FilterExec, demand: Demand): Seq[(SparkPlan, Demand)] =
    Seq(
      plan.child -> (if (plan.condition.deterministic) demand.inexact
                     else demand.inexact.inOrder))

  override def evaluatedPastLimit(plan: FilterExec, demand: Demand): Seq[Expression] = plan.expressions

  override def execute(plan: FilterExec, context: OperatorContext): Fragment = {
    val builder = context.builder
    val terms = Logic.filterTerms(plan.condition)
    if (Harmless(plan.condition))
      filter(builder, context.input(), plan.child.output, AllTrue(terms))
    else if (WholeStage.includes(plan)) {
      val common = CommonParts.among(Logic.termsSharingParts(plan.condition, plan.conf), plan.conf)
      val replaced = terms.map(common.replaceIn(_))
      val (passed, columns) = termByTerm(builder, common, replaced, context.input(), plan.child.output)
      builder.project(passed, columns, plan.child.output)
    } else {
      val common = CommonParts.among(Seq(plan.condition), plan.conf)
      val (input, columns) = builder.append(context.input(), plan.child.output, common.levels)
      val passed = filter(builder, input, columns, common.replaceIn(plan.condition))
      builder.project(passed, columns, plan.child.output)
    }
  }

  /** Computes each common part for the rows that reach the first term that reads it. */
  @tailrec private def termByTerm(
      builder: FragmentBuilder,
      common: CommonParts,
      terms: Seq[Expression],
      input: Fragment,
      known: Seq[Attribute]): (Fragment, Seq[Attribute]) =
    if (terms.isEmpty) (input, known)
    else {
      def lacking(term: Expression, columns: Seq[Attribute]): Seq[Seq[Alias]] =
        common.levelsBelow(term).map(_.filterNot(part => columns.exists(_.exprId == part.exprId)))
      val (rows, columns) = builder.append(input, known, lacking(terms.head, known))
      val (now, later) = terms.span(lacking(_, columns).flatten.isEmpty)
      termByTerm(builder, common, later, filter(builder, rows, columns, AllTrue(now)), columns)
    }

  private def filter(
      builder: FragmentBuilder,
      input: Fragment,
      columns: Seq[Attribute],
      condition: Expression): Fragment = {
    val translated = builder.over(columns)(condition)
    builder.above(input)(_.getFilterBuilder.setCondition(translated))
  }
}

object Expand extends Operator[ExpandExec] {
  override def isLight(plan: ExpandExec): Boolean = true

  override def inputs(plan: ExpandExec, demand: Demand): Seq[(SparkPlan, Demand)] = Seq(plan.child -> demand.inexact)

  override def evaluatedPastLimit(plan: ExpandExec, demand: Demand): Seq[Expression] = plan.expressions

  override def execute(plan: ExpandExec, context: OperatorContext): Fragment = {
    val expand = proto.Expand.newBuilder().setInOrder(context.demand.ordered)
    val input = context.builder.over(plan.child.output)
    plan.projections.foreach(exprs => expand.addProjectionsBuilder().addAllExprs(input.all(exprs)))
    context.builder.node(Types.of(plan.output), context.input())(_.setExpand(expand))
  }
}

object Generate extends Operator[GenerateExec] {
  override def isLight(plan: GenerateExec): Boolean = true

  override def inputs(plan: GenerateExec, demand: Demand): Seq[(SparkPlan, Demand)] = Seq(plan.child -> demand.inexact)

  override def obstacle(plan: GenerateExec): Option[String] =
    Option.when(collection(plan).isEmpty)(s"the generator ${plan.generator.prettyName} has no native form")

  override def jvmParts(plan: GenerateExec): Seq[Expression] = collection(plan).toSeq.flatMap(Translator.jvmParts)

  /** The array or map whose elements become the rows. */
  private def collection(plan: GenerateExec): Option[Expression] = plan.generator match {
    case _: ExplodeBase | _: Inline => plan.generator.children.headOption
    case JsonTuple(json +: keys) if json.dataType == StringType =>
      val names = keys.collect { case StringLiteral(name) => name }
      Option.when(names.distinct.size == keys.size)(CreateArray(Seq(JsonFields(json, names))))
    case stack: Stack if stack.children.head.eval().asInstanceOf[Int] <= stack.children.size =>
      Some(rowsOf(stack)).filter(_.checkInputDataTypes().isSuccess)
    case _ => None
  }

  /** The rows of `stack` as an array of structs. As in Spark, nulls fill the places that have no argument. */
  private def rowsOf(stack: Stack): Expression = {
    val types = stack.elementSchema.map(_.dataType)
    val count = stack.children.head.eval().asInstanceOf[Int]
    val values = stack.children.tail
    CreateArray(Seq.tabulate(count) { row =>
      CreateNamedStruct(types.zipWithIndex.flatMap { case (of, column) =>
        val value = values.lift(row * types.size + column).getOrElse(Literal(null, of))
        Seq(Literal(s"col$column"), value)
      })
    })
  }

  override def evaluatedPastLimit(plan: GenerateExec, demand: Demand): Seq[Expression] = plan.generator.children

  override def execute(plan: GenerateExec, context: OperatorContext): Fragment = {
    val elements = collection(plan).get
    val generate = proto.Generate.newBuilder().setCollection(context.builder.over(plan.child.output)(elements))
    plan.generator match {
      case explode: ExplodeBase =>
        generate.setPosition(explode.position).setSpreadFields(!elements.dataType.isInstanceOf[ArrayType])
      case _ => generate.setSpreadFields(true)
    }
    plan.requiredChildOutput.foreach(column =>
      generate.addKept(plan.child.output.indexWhere(_.exprId == column.exprId)))
    val generated =
      context.builder.node(Types.of(plan.output), context.input())(_.setGenerate(generate.setOuter(plan.outer)))
    context.builder.project(generated, plan.output, plan.requiredChildOutput ++ asDeclared(plan))
  }

  /**
   * Spark fixes a generated column's nullability before it guards a Scala UDF against nulls. If the column is then
   * declared never to be null, its rows hold a zero in the place of one.
   */
  private def asDeclared(plan: GenerateExec): Seq[Expression] =
    plan.generatorOutput.zip(plan.generator.elementSchema).map {
      case (column, field)
          if field.nullable && !column.nullable && isPrimitiveType(column.dataType) && !WholeStage.includes(plan) =>
        Coalesced(Seq(column.withNullability(true), Literal.default(column.dataType)))
      case (column, _) => column
    }
}

object Sample extends Operator[SampleExec] {
  override def isLight(plan: SampleExec): Boolean = true

  override def inputs(plan: SampleExec, demand: Demand): Seq[(SparkPlan, Demand)] =
    Seq(plan.child -> demand.inexact.inOrder)

  override def obstacle(plan: SampleExec): Option[String] =
    Option.when(plan.withReplacement)("sampling with replacement uses Spark's Poisson generator")

  override def execute(plan: SampleExec, context: OperatorContext): Fragment =
    context.builder.above(context.input())(
      _.getSampleBuilder.setLower(plan.lowerBound).setUpper(plan.upperBound).setSeed(Shims.seed(plan)))
}
