package org.apache.spark.sql.execution.firesteel

import org.apache.arrow.vector.types.pojo.Schema
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.python.EvalPythonExec.ArgumentMetadata
import org.apache.spark.sql.execution.python._
import org.apache.spark.sql.types.StructType
import org.apache.spark.sql.util.ArrowUtils

/** The constructors of Spark's runners. */
private object PythonRunners {
  def arrowSchema(schema: StructType, setup: RunnerSetup): Schema =
    ArrowUtils.toArrowSchema(schema, setup.timeZone, setup.largeOffsets)

  def ofArguments(setup: RunnerSetup, schema: StructType, places: Array[Array[ArgumentMetadata]]): EncodedInput[_] =
    new ArrowPythonWithNamedArgumentRunner(
      setup.functions,
      setup.evalType,
      places,
      schema,
      setup.timeZone,
      setup.largeOffsets,
      setup.conf,
      setup.metrics,
      setup.artifacts,
      setup.session) with EncodedArrowInput

  def ofBatches(setup: RunnerSetup, schema: StructType, offsets: Array[Int]): EncodedInput[_] =
    new ArrowPythonRunner(
      setup.functions,
      setup.evalType,
      Array(offsets),
      schema,
      setup.timeZone,
      setup.largeOffsets,
      setup.conf,
      setup.metrics,
      setup.artifacts,
      setup.session) with EncodedArrowInput

  def ofPairs(setup: RunnerSetup, left: StructType, right: StructType, offsets: Array[Int]): EncodedInput[_] =
    new CoGroupedArrowPythonRunner(
      setup.functions,
      setup.evalType,
      Array(offsets),
      left,
      right,
      setup.timeZone,
      setup.largeOffsets,
      setup.conf,
      setup.metrics,
      setup.artifacts,
      setup.session) with EncodedInput[(Iterator[InternalRow], Iterator[InternalRow])]
}
