package io.firesteel.expressions.general

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.firesteel.Shims

import io.firesteel.bridge.Types
import io.firesteel.expressions.kernel.Invocations.Named
import io.firesteel.expressions.kernel.Kernel.total
import io.firesteel.expressions.kernel.{Family, Kernel, Translation}

/** Hashes, digests and seeded random values. */
object Hashes extends Family {
  override val translations: PartialFunction[Expression, Translation] = {
    case e @ Shims.Murmur3(seed) if isPlain(e) => Kernel("murmur3", Literal(seed) +: e.children).eager
    case e: XxHash64 if isPlain(e) => Kernel("xxhash64", Literal(e.seed) +: e.children).eager
    case e: Md5 => total("md5", e)
    case e: Sha1 => total("sha1", e)
    case e: Sha2 => total("sha2", e)
    case e: Crc32 => total("crc32", e)
    case e: Randn if e.child.foldable => Kernel("randn", Seq(seed(e.child)))
    case Named("RandStr", Seq(length @ IntegerLiteral(count), from: Literal))
        if (0 to MaxRandomLength).contains(count) =>
      Kernel("randstr", Seq(seed(from), length))
    case e: Uuid if e.randomSeed.isDefined => Kernel("uuid", Seq(Literal(e.randomSeed.get)))
    case e: Shuffle if e.randomSeed.isDefined => Kernel("shuffle", Seq(Literal(e.randomSeed.get), e.child))
    case _: MonotonicallyIncreasingID => Kernel("increasing_id", Nil)
    case _: SparkPartitionID => Kernel("partition_id", Nil)
  }

  /** Longer strings would make a batch very large, and a random kernel cannot hand rows over. */
  private final val MaxRandomLength = 4096

  private def isPlain(e: Expression): Boolean = e.children.forall(child => Types.isComparable(child.dataType))

  private def seed(constant: Expression): Literal =
    Literal(Option(constant.eval()).fold(0L)(_.asInstanceOf[Number].longValue))
}
