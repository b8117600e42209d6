package io.firesteel.generated.trees

import scala.io.Source
import scala.util.{Random, Try, Using}

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.{ConstantFolding, ReplaceExpressions, SimplifyCasts}
import org.apache.spark.sql.catalyst.plans.logical.{LocalRelation, LogicalPlan, Project}
import org.apache.spark.sql.types.{DataType, IntegerType}

import io.firesteel.expressions.Translator
import io.firesteel.expressions.nested.Lambdas

/** A kind of operand, with its values and the columns that hold them. */
final case class Slot(name: String, sqlType: String, closed: Boolean, values: Seq[Literal]) {
  val dataType: DataType = values.head.dataType
  val columns: Seq[Attribute] = (0 to 2).map(index => AttributeReference(s"${name}_$index", dataType)())
}

/** An analysed expression whose operands are still to be chosen. */
final case class Template(text: String, approximate: Boolean, expression: Expression, operands: Seq[(Attribute, Slot)])

sealed trait Tree {
  def expression: Expression
  def depth: Int
  def sql: String
}

final case class Leaf(expression: Expression) extends Tree {
  override def depth: Int = 0
  override def sql: String = expression.sql
}

final case class Branch(template: Template, children: Seq[Tree]) extends Tree {
  override val depth: Int = 1 + children.map(_.depth).max

  override lazy val expression: Expression = {
    val operands = template.operands.map(_._1.exprId).zip(children).toMap
    val variables = template.expression.collect { case variable: NamedLambdaVariable =>
      variable.exprId -> variable.newInstance()
    }.toMap
    template.expression.transformUp {
      case operand: AttributeReference => operands(operand.exprId).expression
      case variable: NamedLambdaVariable => variables(variable.exprId)
    }
  }

  override def sql: String = {
    val operands = children.iterator.map(child => s"(${child.sql})")
    Grammar.Operand.replaceAllIn(template.text, _ => scala.util.matching.Regex.quoteReplacement(operands.next()))
  }
}

/**
 * The templates of `resources/generated`, under the session's current settings. Each is analysed once, so that a tree
 * costs no more than its substitutions.
 */
final class Grammar(spark: SparkSession) {
  import Grammar._

  val id: Attribute = AttributeReference("id", IntegerType, nullable = false)()

  /** Other versions lack some types and functions, and have fewer kernels. */
  private val isOtherSpark: Boolean = !spark.version.startsWith("4.1.")

  private def ifKnown[T](parse: String => Seq[T])(line: String): Seq[T] =
    if (isOtherSpark) Try(parse(line)).getOrElse(Nil) else parse(line)

  val slots: Seq[Slot] = read("slots").flatMap(ifKnown { line =>
    val Array(name, sqlType, values) = line.split(" : ", 3): @unchecked
    val casts = (values.split(";").toSeq :+ "NULL").map(value => s"cast($value as $sqlType)")
    val literals = analyse(casts, Nil).map(value => Literal(value.eval(), value.dataType))
    Seq(Slot(name.stripSuffix("!"), sqlType, name.endsWith("!"), literals))
  })

  val columns: Seq[Attribute] = id +: slots.flatMap(_.columns)

  val templates: Seq[Template] = Families
    .flatMap(read)
    .flatMap(ifKnown { line =>
      val texts = expand(line.stripPrefix("~ "))
      val named = texts.map { text =>
        val positions = Iterator.from(0)
        val used = Operand.findAllMatchIn(text).zipWithIndex.map { case (found, position) =>
          (s"${found.group(1)}_$position", slot(found.group(1)))
        }
        (used.toSeq, Operand.replaceAllIn(text, found => s"${found.group(1)}_${positions.next()}"))
      }
      val attributes =
        named
          .flatMap(_._1)
          .distinctBy(_._1)
          .map { case (name, of) =>
            name -> AttributeReference(name, of.dataType)()
          }
          .toMap
      analyse(named.map(_._2), attributes.values.toSeq).zip(texts).zip(named).map {
        case ((expression, text), (used, _)) =>
          val operands = used.map { case (name, of) => (attributes(name), of) }
          Template(text, line.startsWith("~ "), expression, operands)
      }
    })
    .filter(template => !isOtherSpark || Translator.jvmParts(template.expression).isEmpty)

  private val giving: Map[String, Seq[Template]] =
    slots
      .filterNot(_.closed)
      .map { slot =>
        slot.name -> templates.filter(template =>
          !template.approximate && DataType.equalsIgnoreNullability(template.expression.dataType, slot.dataType))
      }
      .toMap
      .filter(_._2.nonEmpty)

  def rows(random: Random, count: Int): Seq[InternalRow] = (0 until count).map { row =>
    InternalRow.fromSeq(row +: slots.flatMap(slot => slot.columns.map(_ => any(random, slot.values).value)))
  }

  /** A template over columns alone. */
  def plain(template: Template): Branch =
    Branch(
      template,
      template.operands.zipWithIndex.map { case ((_, slot), position) =>
        Leaf(slot.columns(position % slot.columns.size))
      })

  def tree(random: Random, depth: Int): Branch =
    Iterator.continually(grow(random, any(random, templates), depth)).filter(hasAnswer).next()

  /**
   * Spark cannot plan a tree whose nullability depends on a constant that fails. Nor can a row be judged on its own if
   * it depends on the one before.
   */
  private def hasAnswer(tree: Tree): Boolean =
    Try(tree.expression.foreach(_.nullable)).isSuccess && !tree.expression.exists(Lambdas.catchesInMap)

  private def grow(random: Random, template: Template, depth: Int): Branch =
    Branch(
      template,
      template.operands.map { case (_, slot) =>
        giving.get(slot.name).filter(_ => depth > 1 && random.nextInt(5) < 3) match {
          case Some(choices) => grow(random, any(random, choices), depth - 1)
          case None => Leaf(any(random, if (random.nextInt(5) == 0) slot.values else slot.columns))
        }
      })

  private def slot(name: String): Slot =
    slots.find(_.name == name).getOrElse(throw new IllegalArgumentException(s"no slot $name"))

  private def expand(line: String): Seq[String] = line match {
    case Binding(variable, names, rest) =>
      names.split(",").toSeq.flatMap { name =>
        val filled = rest.replace(s"{$variable", s"{$name").replace(s"#$variable", slot(name).sqlType)
        expand(filled.stripPrefix(": "))
      }
    case Choice(before, choices, after) =>
      choices.split(";", -1).toSeq.flatMap(choice => expand(before + choice + after))
    case _ => Seq(line)
  }

  private def analyse(texts: Seq[String], columns: Seq[Attribute]): Seq[Expression] = {
    val parsed = texts.map(text => Alias(spark.sessionState.sqlParser.parseExpression(text), "e")())
    val analysed = spark.sessionState.executePlan(Project(parsed, LocalRelation(columns))).analyzed
    val rules = Seq(ReplaceExpressions, SimplifyCasts, ConstantFolding)
    rules.foldLeft[LogicalPlan](analysed)((plan, rule) => rule(plan)).expressions.map(_.children.head)
  }
}

object Grammar {
  private val Families = Seq("numbers", "dates", "collections", "strings")

  val Operand: scala.util.matching.Regex = """\{(\w+)\}""".r
  private val Binding = """([A-Z])=(\S+) (.*)""".r
  private val Choice = """(.*?)\[\[(.*?)\]\](?!\])(.*)""".r

  private def any[T](random: Random, choices: Seq[T]): T = choices(random.nextInt(choices.size))

  private def read(name: String): Seq[String] =
    Using
      .resource(Source.fromResource(s"generated/$name.txt")(scala.io.Codec.UTF8))(_.mkString)
      .replace("\n  ", " ")
      .linesIterator
      .filter(line => line.nonEmpty && !line.startsWith("#"))
      .toVector
}
