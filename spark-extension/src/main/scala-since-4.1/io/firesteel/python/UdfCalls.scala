package io.firesteel.python

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.python.EvalPythonExec.ArgumentMetadata

/** The Python UDFs of one node, apart from their arguments. Equal arguments are sent once. */
final class UdfCalls(udfs: Seq[PythonUDF]) {
  private val found: ArrayBuffer[(Expression, Attribute)] = ArrayBuffer.empty

  /** The UDFs over `columns`. */
  val bound: Seq[PythonUDF] = udfs.map(bind).toVector

  val arguments: Seq[Expression] = found.map(_._1).toVector

  val columns: Seq[Attribute] = found.map(_._2).toVector

  /** For each UDF, where the first function of its chain finds its arguments. */
  def places: Array[Array[ArgumentMetadata]] = bound
    .map(innermost(_).children.map {
      case NamedArgumentExpression(name, value) => ArgumentMetadata(columns.indexOf(value), Some(name))
      case value => ArgumentMetadata(columns.indexOf(value), None)
    }.toArray)
    .toArray

  private def innermost(udf: PythonUDF): PythonUDF = udf.children match {
    case Seq(inner: PythonUDF) => innermost(inner)
    case _ => udf
  }

  private def bind(udf: PythonUDF): PythonUDF = udf.copy(children = udf.children.toVector.map {
    case inner: PythonUDF => bind(inner)
    case NamedArgumentExpression(name, value) => NamedArgumentExpression(name, columnOf(value))
    case value => columnOf(value)
  })

  private def columnOf(value: Expression): Attribute =
    found.find(_._1.semanticEquals(value)).map(_._2).getOrElse {
      found += value -> AttributeReference(s"_${found.size}", value.dataType)()
      found.last._2
    }
}
