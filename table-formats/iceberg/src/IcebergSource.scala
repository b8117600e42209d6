package io.firesteel.tables
package iceberg

import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.iceberg.expressions.Expression
import org.apache.iceberg.expressions.Expression.Operation.{IS_NAN, NOT_NAN}
import org.apache.iceberg.mapping.{MappedFields, NameMappingParser}
import org.apache.iceberg.{FileFormat, ScanTask, ScanTaskGroup, Schema, Table, TableProperties}
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.datasources.v2.{BatchScanExec, DataSourceV2ScanExecBase, MicroBatchScanExec}
import org.apache.spark.sql.execution.firesteel.SparkVariants
import org.apache.spark.sql.types.{DataType, StructType}

import io.firesteel.bridge.Types
import io.firesteel.proto
import io.firesteel.proto.ParquetRead.TableRules
import io.firesteel.proto.ScanColumn.Role
import io.firesteel.reflection.Foreign
import io.firesteel.runtime.FragmentBuilder
import io.firesteel.sources.orc.{OrcFooters, OrcFormat, OrcSettings}
import io.firesteel.sources.parquet.{ParquetFormat, PushedFilters}
import io.firesteel.sources.storage.ReadPattern
import io.firesteel.sources.{FromJulian, ScanSource, Splits}
import io.firesteel.tables.iceberg.IcebergFormat.{SparkPackage, release}

/** A scan of an Iceberg table, whose tasks the library has planned. */
private final class IcebergSource(plan: DataSourceV2ScanExecBase) extends ScanSource {
  import IcebergSource._

  private val scan: Foreign = Foreign(plan.scan)
  private val table: Table = scan.table.as[Table]
  private val columns: Seq[IcebergColumn] = IcebergColumn.all(projectionOf(scan))

  private lazy val tasks: Seq[ScanTask] = {
    val groups = plan match {
      case stream: MicroBatchScanExec => stream.inputPartitions.map(Foreign(_).taskGroup)
      case _ => scan.taskGroups.elements
    }
    groups.flatMap(_.as[ScanTaskGroup[ScanTask]].tasks.asScala)
  }

  /** What the library skips row groups by. */
  private lazy val conditions: Seq[Expression] =
    if (!plan.isInstanceOf[BatchScanExec] || !Queries(plan.scan.getClass.getSimpleName)) Nil
    else (if (scan.has("filterExpressions")) scan.filterExpressions else scan.filters).elements.map(_.as[Expression])

  /** The columns by which any file has rows deleted. None stands for a field that is nested. */
  private lazy val keys: Seq[Option[IcebergColumn]] = {
    val deletes = tasks.flatMap(_.asFileScanTask.deletes.asScala)
    val known = columns ++ (table.schema +: table.schemas.values.asScala.toSeq).flatMap(IcebergColumn.all)
    deletes.flatMap(IcebergDeletes.keyIds).distinct.sorted.map(id => known.find(_.id == id))
  }

  private def unselectedKeys: Seq[IcebergColumn] = keys.flatten.filterNot(key => columns.exists(_.id == key.id))

  /** The ids of the columns whose value may come from a file's partition. */
  private lazy val partitionSources: Set[Int] =
    table.specs.values.asScala.flatMap(_.identitySourceIds.asScala).map(_.intValue).toSet

  override def obstacle: Option[String] = {
    def ofColumns = columns.flatMap(_.obstacle).headOption
    def hasUnknownColumns = columns.map(_.name) != plan.output.map(_.name)
    def nestedSource = columns.filterNot(_.isMetadata).flatMap(_.descendants).find(field => partitionSources(field.id))
    ofColumns
      .orElse(Option.when(hasUnknownColumns)("the scan has columns of an unknown kind"))
      .orElse(nestedSource.map(nested => s"the table is partitioned by the nested field ${nested.name}"))
      .orElse(tasks.iterator.flatMap(taskObstacle).nextOption())
      .orElse(keys.flatMap(keyObstacle).headOption)
      .orElse(formatObstacle)
  }

  /** The format of most bytes. Files of any other go to the library. */
  private lazy val format: FileFormat = {
    val bytes = tasks.map(_.asFileScanTask).groupBy(_.file.format).map { case (of, own) => of -> own.map(_.length).sum }
    if (bytes.isEmpty) FileFormat.PARQUET else bytes.maxBy(_._2)._1
  }

  private def formatObstacle: Option[String] = format match {
    case FileFormat.PARQUET => if (release.isAtLeast(1, 12)) None else wrongSkipping
    case FileFormat.ORC =>
      storedColumns
        .find(column => column.isMetadata || column.hasVariants)
        .map(column => s"Iceberg reads ${column.name} from ORC files itself")
        .orElse(OrcFormat.unsupportedSetting(hadoop))
    case other => Some(s"the Iceberg table has $other files")
  }

  private def storedColumns: Seq[IcebergColumn] = (columns ++ unselectedKeys).filter(_.role == Role.STORED)

  private lazy val hadoop: Configuration = plan.session.sessionState.newHadoopConf()

  private def nameMapping: Option[String] = Option(table.properties.get(TableProperties.DEFAULT_NAME_MAPPING))

  /** Before 1.12, the library may skip row groups that hold rows for these conditions. Its answer is Spark's. */
  private def wrongSkipping: Option[String] = conditions.flatMap(IcebergFilters.predicates).collectFirst {
    case test if test.op == IS_NAN || test.op == NOT_NAN => "this release of Iceberg has rules of its own for NaN"
    case test if columns.exists(column => column.hasDefault && column.name.equalsIgnoreCase(test.ref.name)) =>
      s"this release of Iceberg has rules of its own for a condition on ${test.ref.name}, which has a default"
  }

  override def describe(native: proto.Scan.Builder, builder: FragmentBuilder): Unit = {
    columns.foreach(column => native.addColumns(column.describe))
    for (key <- unselectedKeys)
      native.addKeyColumnsBuilder().setColumn(key.describe).setType(Types.toProto(key.dataType))
    if (format == FileFormat.ORC) describeOrc(native.getOrcBuilder, builder)
    else describeParquet(native.getParquetBuilder, builder)
  }

  private def describeOrc(orc: proto.OrcRead.Builder, builder: FragmentBuilder): Unit = {
    val wanted = new Schema(storedColumns.map(_.field).asJava)
    val matcher = IcebergOrcMatcher(wanted, nameMapping, plan.conf.caseSensitiveAnalysis)
    orc.setHasPlainTimes(true).setCallback(builder.callback(OrcFooters(matcher, OrcSettings.of(hadoop))))
  }

  private def describeParquet(parquet: proto.ParquetRead.Builder, builder: FragmentBuilder): Unit = {
    parquet
      .setSkipping(skipping)
      .setCaseSensitive(true)
      .setRequiresIds(true)
      .setRebaseCallback(builder.callback(FromJulian))
      .setTableRules(rules)
    parquet.getAbilitiesBuilder.setIsVectorised(true).setWidens(true).setDecodesByteStreamSplit(true)
    if (storedColumns.exists(_.hasVariants))
      parquet.getVariantsBuilder.setReadsShredded(true).setSortsKeysAsUtf16(SparkVariants.sortsKeysAsUtf16)
  }

  override def readPattern: ReadPattern = ParquetFormat.readPattern

  override def handsOverRows: Boolean = true

  override def splits(): Splits = {
    val selected = columns.zip(Types.of(plan.output))
    val all = selected ++ unselectedKeys.map(key => key -> key.dataType)
    def having(role: Role): Seq[(Int, DataType)] =
      all.collect { case (column, of) if column.role == role => column.id -> of }.toVector
    IcebergSplits(plan.inputRDD, format, having(Role.STORED), having(Role.CONSTANT))
  }

  /** Iceberg's reader skips whole row groups, and never pages. */
  private def skipping: proto.ParquetRead.Skipping.Builder = {
    val stored = columns.zip(plan.schema).filter(_._1.role == Role.STORED)
    // A file's statistics do not tell of values that come from elsewhere, nor always of NaN.
    val usable = stored.collect {
      case (column, field) if !column.isMetadata && !partitionSources(column.id) && !Types.isFloating(field.dataType) =>
        field.name
    }
    new PushedFilters(StructType(stored.map(_._2)), plan.conf)
      .describe(conditions.map(new IcebergFilters(usable.toSet).translate), new Configuration(false))
      .setByPageIndex(false)
      .setRules(proto.ParquetRead.Skipping.Rules.ICEBERG)
  }

  private def rules: TableRules.Builder = {
    val rules = TableRules.newBuilder()
    def add(fields: MappedFields): Unit = for (field <- fields.fields.asScala) {
      for (id <- Option(field.id); name <- field.names.asScala) rules.addAliasesBuilder().setId(id).setName(name)
      Option(field.nestedMapping).foreach(add)
    }
    nameMapping.foreach(json => add(NameMappingParser.fromJson(json).asMappedFields))
    rules
  }
}

private object IcebergSource {
  private val Queries: Set[String] = Set("SparkBatchQueryScan", "SparkIncrementalAppendScan")

  /** These must give all rows of their files, which are to be written anew. */
  private val Rewrites: Set[String] = Set("SparkCopyOnWriteScan", "SparkStagedScan")

  private val Scans: Set[String] = (Queries ++ Rewrites).map(name => s"$SparkPackage.$name")

  val sources: PartialFunction[SparkPlan, Either[String, ScanSource]] = {
    case plan: DataSourceV2ScanExecBase if Scans(plan.scan.getClass.getName) =>
      release
        .obstacle("reads")
        .orElse(IcebergFormat.tableObstacle(Foreign(plan.scan).table.as[Table]))
        .toLeft(new IcebergSource(plan))
  }

  /** The columns of a scan, or of one of its partitions. The name depends on Spark's version. */
  def projectionOf(owner: Foreign): Schema =
    (if (owner.has("expectedSchema")) owner.expectedSchema else owner.projection).as[Schema]

  private def taskObstacle(task: ScanTask): Option[String] =
    Option.when(!task.isFileScanTask || task.isDataTask)(s"Iceberg has planned a ${task.getClass.getSimpleName}")

  private def keyObstacle(key: Option[IcebergColumn]): Option[String] = key match {
    case None => Some("rows are deleted by the value of a nested field")
    case Some(column) =>
      column.obstacle.orElse(
        Option.when(Types.isNested(column.dataType) || Types.isFloating(column.dataType))(
          s"rows are deleted by the value of ${column.name}, which is a ${column.dataType.sql}"))
  }
}
