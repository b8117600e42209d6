package io.firesteel.sources.orc

import scala.jdk.CollectionConverters._
import scala.reflect.ClassTag

import org.apache.hadoop.hive.ql.io.sarg.SearchArgument
import org.apache.orc.OrcFile.{WriterImplementation, WriterVersion}
import org.apache.orc.OrcProto.{BloomFilterIndex, RowIndex, Stream, StripeFooter}
import org.apache.orc.StripeInformation
import org.apache.orc.impl.{RecordReaderImpl, SchemaEvolution}

import io.firesteel.proto.OrcIndexes.Column
import io.firesteel.proto.{OrcIndexes, OrcStripe}

/** Has ORC's own library test the statistics and Bloom filters of row groups, so the same are skipped as on Spark. */
private[firesteel] abstract class RowGroupPicker(file: OrcFooter) {

  /** The ids of the columns that the filters test. */
  def columns: Seq[Int]

  /** Whether each row group is to be read, or null if all are. */
  protected def pickRowGroups(stripe: OrcIndexes): Array[Boolean]

  /** A flag for each row group, unless all are to be read. */
  final def pick(stripe: OrcIndexes): Option[Array[Byte]] =
    Option(pickRowGroups(stripe)).map(_.map(isPicked => (if (isPicked) 1 else 0).toByte))

  /** Gives the array that the library takes, with an entry or a null for each column of the file. */
  protected final def byId[T: ClassTag](columns: Iterable[Column])(entry: Column => T): Array[T] = {
    val entries = new Array[T](file.schema.getMaximumId + 1)
    columns.foreach(column => entries(column.getId) = entry(column))
    entries
  }

  protected final def indexed(stripe: OrcIndexes): Iterable[Column] =
    stripe.getColumnsList.asScala.filter(_.hasRowIndex)

  protected final def withBloomFilters(stripe: OrcIndexes): Iterable[Column] =
    stripe.getColumnsList.asScala.filter(_.hasBloomFilters && trustsBloomFilters)

  /** Early releases of ORC's C++ library hashed integers in another way. */
  private val trustsBloomFilters: Boolean =
    WriterImplementation.from(file.footer.getWriter) != WriterImplementation.ORC_CPP ||
      file.footer.hasSoftwareVersion && !file.footer.getSoftwareVersion.matches("""(1\.6\.(\d|1[01])|1\.7\.0)(-.*)?""")
}

private final class SparkRowGroupPicker(filters: SearchArgument, evolution: SchemaEvolution, file: OrcFooter)
    extends RowGroupPicker(file) {

  override val columns: Seq[Int] =
    RecordReaderImpl.mapSargColumnsToOrcInternalColIdx(filters.getLeaves, evolution).filter(_ > 0).distinct.toSeq

  private val applier: RecordReaderImpl.SargApplier = {
    val version = WriterVersion.from(WriterImplementation.from(file.footer.getWriter), file.postscript.getWriterVersion)
    val stride = file.footer.getRowIndexStride.toLong
    new RecordReaderImpl.SargApplier(filters, stride, evolution, version, false, !file.isJulian, false)
  }

  override protected def pickRowGroups(stripe: OrcIndexes): Array[Boolean] = applier.pickRowGroups(
    new StripeSize(OrcStripe.newBuilder().setRows(stripe.getRows).build()),
    byId(indexed(stripe))(column => RowIndex.parseFrom(column.getRowIndex.toByteArray)),
    byId(withBloomFilters(stripe))(column =>
      if (column.getHasUtf8BloomFilters) Stream.Kind.BLOOM_FILTER_UTF8 else Stream.Kind.BLOOM_FILTER),
    StripeFooter.parseFrom(stripe.getStripeFooter.toByteArray).getColumnsList,
    byId(withBloomFilters(stripe))(column => BloomFilterIndex.parseFrom(column.getBloomFilters.toByteArray)),
    false)
}

/** A stripe as ORC's library takes it, where its place in the file does not matter. */
private[firesteel] final class StripeSize(stripe: OrcStripe) extends StripeInformation {
  override def getOffset: Long = stripe.getOffset

  override def getLength: Long = getIndexLength + getDataLength + getFooterLength

  override def getIndexLength: Long = stripe.getIndexBytes

  override def getDataLength: Long = stripe.getDataBytes

  override def getFooterLength: Long = stripe.getFooterBytes

  override def getNumberOfRows: Long = stripe.getRows

  override def getStripeId: Long = 0

  override def hasEncryptionStripeId: Boolean = false

  override def getEncryptionStripeId: Long = 0

  override def getEncryptedLocalKeys: Array[Array[Byte]] = Array.empty
}
