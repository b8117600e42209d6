package org.apache.spark.sql.execution.firesteel

import java.io.DataOutputStream

import org.apache.arrow.memory.BufferAllocator
import org.apache.arrow.vector.types.pojo.Schema
import org.apache.spark.api.python._
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.PythonUDF
import org.apache.spark.sql.errors.QueryExecutionErrors.arrowDataTypeMismatchError
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.execution.python.EvalPythonExec.ArgumentMetadata
import org.apache.spark.sql.execution.python.{ArrowPythonRunner, RowInputArrowPythonRunner}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{DataType, StructType, UserDefinedType}
import org.apache.spark.sql.util.ArrowUtils
import org.apache.spark.sql.vectorized.ColumnarBatch
import org.apache.spark.{JobArtifactSet, SparkEnv, TaskContext}

/**
 * Runs the Python functions of one node through Spark's own runners, on input that is encoded already. It is made on
 * the driver, and used in tasks.
 *
 * @param node has the metrics of Spark's node among its own
 */
final class PythonWorkers(udfs: Seq[PythonUDF], evalType: Int, node: SparkPlan) extends Serializable {
  import PythonWorkers._

  private val setup: RunnerSetup =
    RunnerSetup(
      udfs.map(udf => (ChainedPythonFunctions(chain(udf)), udf.resultId.id)).toVector,
      evalType,
      node.conf.sessionLocalTimeZone,
      node.conf.arrowUseLargeVarTypes,
      ArrowPythonRunner.getPythonRunnerConfMap(node.conf),
      node.metrics,
      JobArtifactSet.getCurrentJobArtifactState.map(_.uuid),
      Option.when(node.conf.pythonWorkerLoggingEnabled)(node.session.sessionUUID),
      node.conf.pythonUDFProfiler)

  private val returnTypes: Seq[DataType] = udfs.map(_.dataType).toVector

  def arrowSchema(schema: StructType): Schema = PythonRunners.arrowSchema(schema, setup)

  /** Gives a column for each UDF. */
  def evaluate(schema: StructType, places: Array[Array[ArgumentMetadata]], input: Encoded): Iterator[ColumnarBatch] = {
    val declared = returnTypes.map(_.transformRecursively { case defined: UserDefinedType[_] =>
      defined.sqlType
    })
    PythonRunners.ofArguments(setup, schema, places).run(input, setup).tapEach { batch =>
      val actual = Seq.tabulate(batch.numCols)(batch.column(_).dataType)
      if (!DataType.equalsIgnoreCompatibleCollation(declared, actual))
        throw arrowDataTypeMismatchError("pandas_udf()", declared, actual)
    }
  }

  /** This and the next two give one column, a struct. */
  def map(schema: StructType, input: Encoded): Iterator[ColumnarBatch] =
    apply(schema, Array(0), input).tapEach { batch =>
      def actual: DataType = batch.column(0).dataType
      if (SQLConf.get.pysparkArrowValidateSchema &&
        !DataType.equalsIgnoreCompatibleNullability(actual, returnTypes.head))
        throw arrowDataTypeMismatchError(PythonEvalType.toString(evalType), returnTypes, Seq(actual))
    }

  def apply(schema: StructType, offsets: Array[Int], input: Encoded): Iterator[ColumnarBatch] =
    PythonRunners.ofBatches(setup, schema, offsets).run(input, setup)

  def applyToPairs(left: StructType, right: StructType, offsets: Array[Int], input: Encoded): Iterator[ColumnarBatch] =
    PythonRunners.ofPairs(setup, left, right, offsets).run(input, setup)
}

object PythonWorkers {

  /** All that a worker is sent after its functions. */
  type Encoded = Iterator[Array[Byte]]

  def allocator: BufferAllocator = ArrowUtils.rootAllocator

  /** A UDF that is the only argument of another runs in the same call. */
  private def chain(udf: PythonUDF): Seq[PythonFunction] = udf.children match {
    case Seq(inner: PythonUDF) => chain(inner) :+ udf.func
    case _ => Seq(udf.func)
  }
}

/** What all of Spark's runners are made with. */
private final case class RunnerSetup(
    functions: Seq[(ChainedPythonFunctions, Long)],
    evalType: Int,
    timeZone: String,
    largeOffsets: Boolean,
    conf: Map[String, String],
    metrics: Map[String, SQLMetric],
    artifacts: Option[String],
    session: Option[String],
    profiler: Option[String])

/** Lets Spark's own writer send a worker its functions, and then sends input that native code has encoded. */
private trait EncodedInput[In] extends BasePythonRunner[In, ColumnarBatch] {
  private var encoded: PythonWorkers.Encoded = Iterator.empty

  def run(input: PythonWorkers.Encoded, setup: RunnerSetup): Iterator[ColumnarBatch] = {
    encoded = input.tapEach(bytes => setup.metrics("pythonDataSent") += bytes.length.toLong)
    compute(Iterator.empty, TaskContext.getPartitionId(), TaskContext.get())
  }

  abstract override protected def newWriter(
      env: SparkEnv,
      worker: PythonWorker,
      unused: Iterator[In],
      partition: Int,
      task: TaskContext): Writer = {
    val sparkWriter = super.newWriter(env, worker, unused, partition, task)
    new Writer(env, worker, unused, partition, task) {
      override def open(out: DataOutputStream): Unit = sparkWriter.open(out)

      override def exception: Option[Throwable] = sparkWriter.exception.orElse(super.exception)

      override protected def writeCommand(out: DataOutputStream): Unit = ()

      override def writeNextInputToStream(out: DataOutputStream): Boolean = {
        val next = encoded.nextOption()
        next.foreach(out.write(_))
        next.isDefined
      }
    }
  }
}

/** Spark's Arrow runners allocate vectors for their input rows. They get no rows here, so those are freed. */
private trait EncodedArrowInput extends RowInputArrowPythonRunner with EncodedInput[Iterator[InternalRow]] {
  root.close()
  allocator.close()
}
