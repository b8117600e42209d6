package io.firesteel.expressions.strings

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.expressions.{Expression, TryEval, UnaryExpression}
import org.apache.spark.sql.types.DataType

import io.firesteel.expressions.kernel.Invocations.Static
import io.firesteel.expressions.kernel.Kernel.withTwin
import io.firesteel.expressions.kernel.{Family, Translation}
import io.firesteel.expressions.nested.Lambdas
import io.firesteel.proto.EvalMode

object Ciphers extends Family {
  private val Decrypt: String = "ExpressionImplUtils.aesDecrypt"

  override val translations: PartialFunction[Expression, Translation] = {
    case e @ Static("ExpressionImplUtils.aesEncrypt", _) => withTwin("aes_encrypt", e)
    case e @ Static(Decrypt, _) => withTwin("aes_decrypt", e)
    case e @ TryEval(call @ Static(Decrypt, _)) if Lambdas.canAttempt(e) => Lambdas.attempt(e, DecryptedOrNull(call))
    case DecryptedOrNull(call) =>
      val kernel = withTwin("aes_decrypt", call, EvalMode.TRY)
      kernel.copy(twin = kernel.twin.map(TryEval))
  }
}

/** Decrypts to null if the key is wrong. An error would make `try_aes_decrypt` hand the whole batch to Spark. */
private final case class DecryptedOrNull(child: Expression) extends UnaryExpression with CodegenFallback {
  override def dataType: DataType = child.dataType

  override def nullable: Boolean = true

  override def eval(input: InternalRow): Any = TryEval(child).eval(input)

  override protected def withNewChildInternal(newChild: Expression): Expression = copy(newChild)
}
