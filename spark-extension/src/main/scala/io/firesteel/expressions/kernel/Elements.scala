package io.firesteel.expressions.kernel

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.ArrayType

/** Builds expressions over the elements of arrays. */
object Elements {

  /** An array with `change` applied to each element. */
  def mapped(array: Expression)(change: Expression => Expression): Expression = {
    val of = array.dataType.asInstanceOf[ArrayType]
    val element = NamedLambdaVariable("element", of.elementType, of.containsNull)
    val transform = ArrayTransform(array, LambdaFunction(change(element), Seq(element)))
    transform.setTagValue(Interpreted.StandIn, ())
    transform
  }
}
