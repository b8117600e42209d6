package io.firesteel.tables
package iceberg

import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.iceberg.Schema
import org.apache.iceberg.expressions.{Binder, Expression, Expressions}
import org.apache.iceberg.mapping.{MappingUtil, NameMappingParser}
import org.apache.iceberg.orc.ORCSchemaUtil
import org.apache.iceberg.shaded.org.apache.orc.OrcFile.{WriterImplementation, WriterVersion}
import org.apache.iceberg.shaded.org.apache.orc.OrcProto.{BloomFilterIndex, Footer, RowIndex, Stream, StripeFooter}
import org.apache.iceberg.shaded.org.apache.orc.impl.RecordReaderImpl
import org.apache.iceberg.shaded.org.apache.orc.storage.ql.io.sarg.SearchArgument
import org.apache.iceberg.shaded.org.apache.{orc => shaded}
import org.apache.iceberg.util.SerializationUtil
import org.apache.orc.impl.SchemaEvolution
import org.apache.orc.{Reader, TypeDescription}

import io.firesteel.proto.{OrcIndexes, OrcStripe}
import io.firesteel.reflection.{Foreign, SentToTasks}
import io.firesteel.sources.orc.{OrcFooter, OrcMatch, OrcMatcher, RowGroupPicker}

/**
 * Has Iceberg find the columns of an ORC file, and turn a task's condition into a search argument. It has its own copy
 * of ORC's library, under other names.
 *
 * @param wanted the stored columns of the scan
 * @param nameMapping the table's, for files without ids
 */
private final case class IcebergOrcMatcher(wanted: Schema, nameMapping: Option[String], isCaseSensitive: Boolean)
    extends OrcMatcher
    with SentToTasks {

  override def apply(file: OrcFooter, settings: Configuration): Either[String, OrcMatch] = {
    val stored = shaded.OrcUtils.convertTypeFromProtobuf(Footer.parseFrom(file.footer.toByteArray).getTypesList, 0)
    val projection = ORCSchemaUtil.buildOrcProjection(wanted, withIds(stored))
    val read = TypeDescription.fromString(projection.toString)
    val options =
      new Reader.Options(settings).forcePositionalEvolution(false).isSchemaEvolutionCaseAware(isCaseSensitive)
    val evolution = new SchemaEvolution(file.schema, read, options)
    val columns = read.getChildren.asScala.toVector.zip(IcebergColumn.all(wanted)).map { case (field, column) =>
      OrcMatcher.column(evolution, field, column.dataType)
    }
    OrcMatcher.all(columns).map(OrcMatch(_, picker(file, stored, projection, settings)))
  }

  private def withIds(stored: shaded.TypeDescription): shaded.TypeDescription = {
    val schemas = Foreign.ofClass(classOf[ORCSchemaUtil])
    def mapping = nameMapping.fold(MappingUtil.create(wanted))(NameMappingParser.fromJson(_: String))
    if (schemas.hasIds(stored).as[Boolean]) stored
    else schemas.applyNameMapping(stored, mapping).as[shaded.TypeDescription]
  }

  private def picker(
      file: OrcFooter,
      stored: shaded.TypeDescription,
      projection: shaded.TypeDescription,
      settings: Configuration): Option[RowGroupPicker] = {
    val condition = SerializationUtil.deserializeFromBytes[Expression](file.condition.toByteArray)
    Option.when(condition != Expressions.alwaysTrue && file.footer.getRowIndexStride > 0) {
      val argument = Foreign(wanted)
        .sibling("org.apache.iceberg.orc.ExpressionToSearchArgument")
        .convert(Binder.bind(wanted.asStruct, condition, isCaseSensitive), projection)
      val options =
        new shaded.Reader.Options(settings).forcePositionalEvolution(false).isSchemaEvolutionCaseAware(isCaseSensitive)
      new IcebergPicker(argument.as[SearchArgument], new shaded.impl.SchemaEvolution(stored, projection, options), file)
    }
  }
}

private final class IcebergPicker(filters: SearchArgument, evolution: shaded.impl.SchemaEvolution, file: OrcFooter)
    extends RowGroupPicker(file) {

  override val columns: Seq[Int] =
    RecordReaderImpl.mapSargColumnsToOrcInternalColIdx(filters.getLeaves, evolution).filter(_ > 0).distinct.toSeq

  private val applier: RecordReaderImpl.SargApplier = {
    val version = WriterVersion.from(WriterImplementation.from(file.footer.getWriter), file.postscript.getWriterVersion)
    val stride = file.footer.getRowIndexStride.toLong
    new RecordReaderImpl.SargApplier(filters, stride, evolution, version, true, !file.isJulian, false)
  }

  override protected def pickRowGroups(stripe: OrcIndexes): Array[Boolean] = applier.pickRowGroups(
    IcebergOrcFile.sizeOf(OrcStripe.newBuilder().setRows(stripe.getRows).build()),
    byId(indexed(stripe))(column => RowIndex.parseFrom(column.getRowIndex.toByteArray)),
    byId(withBloomFilters(stripe))(column =>
      if (column.getHasUtf8BloomFilters) Stream.Kind.BLOOM_FILTER_UTF8 else Stream.Kind.BLOOM_FILTER),
    StripeFooter.parseFrom(stripe.getStripeFooter.toByteArray).getColumnsList,
    byId(withBloomFilters(stripe))(column => BloomFilterIndex.parseFrom(column.getBloomFilters.toByteArray)),
    false)
}
