package io.firesteel.tables.delta

import org.apache.spark.sql.catalyst.FileSourceOptions
import org.apache.spark.sql.catalyst.expressions.{Attribute, EqualTo, Literal}
import org.apache.spark.sql.connector.read.Scan
import org.apache.spark.sql.execution.adaptive.QueryStageExec
import org.apache.spark.sql.execution.datasources.FileFormat
import org.apache.spark.sql.execution.{FileSourceScanExec, RDDScanExec, SparkPlan}
import org.apache.spark.sql.sources.Filter
import org.apache.spark.sql.types.{StructField, StructType}

import io.firesteel.plan.Streams
import io.firesteel.proto
import io.firesteel.proto.ScanColumn
import io.firesteel.reflection.Foreign
import io.firesteel.runtime.FragmentBuilder
import io.firesteel.sources.parquet.ParquetFormat
import io.firesteel.sources.storage.ReadPattern
import io.firesteel.sources.{FileRead, FileSource, Format, ScanSource}
import io.firesteel.tables.Libraries

/** Scans of Delta tables. Delta has chosen the files, which are Parquet under physical names. */
object DeltaSource {
  private val Package: String = "org.apache.spark.sql.delta"

  /** Delta's reader computes these two columns. */
  private val IsDeleted: String = "__delta_internal_is_row_deleted"
  private val RowIndex: String = "__delta_internal_row_index"

  val sources: PartialFunction[SparkPlan, Either[String, ScanSource]] = {
    case scan: FileSourceScanExec if Files.standsFor(scan.relation.fileFormat) =>
      val format = Foreign(scan.relation.fileFormat)
      Libraries
        .unknownDelta(format)
        .orElse(Libraries.unknownDeltaRead(format.protocol))
        .orElse(Option.when(Streams.isSource(scan) && scan.output.exists(_.name == IsDeleted))(
          "the stream's progress counts the rows that deletion vectors mark"))
        .toLeft(source(scan, format))
  }

  /** Whether a plan is one of Delta's own queries over its log. They are too small to gain. */
  def readsLog(plan: SparkPlan): Boolean = plan.exists {
    case stage: QueryStageExec => readsLog(stage.plan)
    case scan: FileSourceScanExec => scan.relation.location.getClass.getName == s"$Package.DeltaLogFileIndex"
    case scan: RDDScanExec => scan.nodeName.contains("Delta Table State")
    case _ => false
  }

  private def source(scan: FileSourceScanExec, format: Foreign): ScanSource = {
    val logical = FileSource.readOf(scan)
    val read =
      logical.copy(
        data = format.prepareSchemaForRead(logical.data).as[StructType],
        pushed = () => format.prepareFiltersForRead(logical.pushed()).as[Seq[Filter]])
    val stored = read.data.filterNot(field => field.name == RowIndex || ParquetFormat.isRowIndex(field))
    val vectors =
      Some(stored.indexWhere(_.name == IsDeleted))
        .filter(_ >= 0)
        .map(new DeletionVectors(format.tablePath.as[Option[String]], _))
    new FileSource(Files, read, FileSource.metadataOf(scan), () => scan.inputRDD, vectors)
  }

  private object Files extends Format {
    override def readPattern: ReadPattern = ParquetFormat.readPattern

    override def standsFor(format: FileFormat): Boolean = format.getClass.getName == s"$Package.DeltaParquetFileFormat"

    override val pushedFilters: PartialFunction[Scan, Seq[Filter]] = PartialFunction.empty

    override def obstacle(read: FileRead): Option[String] = {
      val marksRows = read.data.fieldNames.contains(IsDeleted)
      val countsRows = read.data.fieldNames.contains(RowIndex)
      if (marksRows && !dropsDeletedRows(read)) Some("the query asks for deleted rows")
      else if ((marksRows || countsRows) && new FileSourceOptions(read.options).ignoreCorruptFiles)
        Some("ignoreCorruptFiles is set, and the table has deletion vectors")
      else ParquetFormat.obstacle(read)
    }

    override def column(field: StructField, read: FileRead): ScanColumn.Builder =
      if (field.name == RowIndex) ScanColumn.newBuilder().setRole(ScanColumn.Role.ROW_INDEX)
      else ParquetFormat.column(field, read)

    override def describe(read: FileRead, scan: proto.Scan.Builder, builder: FragmentBuilder): Unit = {
      val stored = StructType(read.data.filter(_.name != RowIndex))
      ParquetFormat.describe(read.copy(data = stored), scan, builder)
    }

    private def dropsDeletedRows(read: FileRead): Boolean = read.conditions.exists {
      case EqualTo(flag: Attribute, Literal(0, _)) => flag.name == IsDeleted
      case _ => false
    }
  }
}
