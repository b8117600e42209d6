package io.firesteel.tables.iceberg

import org.apache.hadoop.conf.Configuration
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.datasources.v2.{BatchScanExec, DataSourceV2ScanExecBase, MicroBatchScanExec}
import org.apache.spark.sql.types.{DataType, StructType}

import io.firesteel.bridge.Types
import io.firesteel.proto
import io.firesteel.proto.ParquetRead.TableRules
import io.firesteel.proto.ScanColumn.Role
import io.firesteel.reflection.Foreign
import io.firesteel.runtime.FragmentBuilder
import io.firesteel.sources.parquet.{ParquetFormat, PushedFilters}
import io.firesteel.sources.storage.ReadPattern
import io.firesteel.sources.{FromJulian, ScanSource, Splits}
import io.firesteel.tables.Libraries

/** A scan of an Iceberg table, whose tasks the library has planned. */
private[firesteel] final class IcebergSource(plan: DataSourceV2ScanExecBase) extends ScanSource {
  import IcebergSource._

  private val scan: Foreign = Foreign(plan.scan)
  private val table: Foreign = scan.table
  private val projection: Foreign = projectionOf(scan)
  private val columns: Seq[IcebergColumn] = IcebergColumn.all(projection.columns)

  private lazy val tasks: Seq[Foreign] = {
    val groups = plan match {
      case stream: MicroBatchScanExec => stream.inputPartitions.map(Foreign(_).taskGroup)
      case _ => scan.taskGroups.elements
    }
    groups.flatMap(_.tasks.elements)
  }

  /** The columns by which any file has rows deleted. None stands for a field that is nested. */
  private lazy val keys: Seq[Option[IcebergColumn]] = {
    val deletes = tasks.flatMap(_.deletes.elements)
    val schemas = table.schema +: table.schemas.values.elements
    val known = columns ++ schemas.flatMap(schema => IcebergColumn.all(schema.columns))
    deletes.flatMap(IcebergSplit.keyIds).distinct.sorted.map(id => known.find(_.id == id))
  }

  private def unselectedKeys: Seq[IcebergColumn] = keys.flatten.filterNot(key => columns.exists(_.id == key.id))

  /** The ids of the columns whose value may come from a file's partition. */
  private lazy val partitionSources: Set[Int] =
    table.specs.values.elements
      .flatMap(_.fields.elements)
      .filter(_.transform.isIdentity.as[Boolean])
      .map(_.sourceId.as[Int])
      .toSet

  override def obstacle: Option[String] = {
    def ofColumns = columns.flatMap(_.obstacle).headOption
    def hasUnknownColumns = columns.map(_.name) != plan.output.map(_.name)
    def nestedSource = columns.filterNot(_.isMetadata).flatMap(_.descendants).find(field => partitionSources(field.id))
    ofColumns
      .orElse(Option.when(hasUnknownColumns)("the scan has columns of an unknown kind"))
      .orElse(nestedSource.map(nested => s"the table is partitioned by the nested field ${nested.name}"))
      .orElse(tasks.iterator.flatMap(taskObstacle).nextOption())
      .orElse(keys.flatMap(keyObstacle).headOption)
  }

  override def describe(native: proto.Scan.Builder, builder: FragmentBuilder): Unit = {
    columns.foreach(column => native.addColumns(column.describe))
    for (key <- unselectedKeys)
      native.addKeyColumnsBuilder().setColumn(key.describe).setType(Types.toProto(key.dataType))
    val parquet =
      native.getParquetBuilder
        .setSkipping(skipping)
        .setCaseSensitive(true)
        .setRequiresIds(true)
        .setRebaseCallback(builder.callback(FromJulian))
        .setTableRules(rules)
    parquet.getAbilitiesBuilder.setIsVectorised(true).setWidens(true).setDecodesByteStreamSplit(true)
  }

  override def readPattern: ReadPattern = ParquetFormat.readPattern

  override def handsOverRows: Boolean = true

  override def splits(): Splits = {
    val selected = columns.zip(Types.of(plan.output))
    val all = selected ++ unselectedKeys.map(key => key -> key.dataType)
    def having(role: Role): Seq[(Int, DataType)] =
      all.collect { case (column, of) if column.role == role => column.id -> of }.toVector
    new IcebergSplits(plan.inputRDD, having(Role.STORED), having(Role.CONSTANT))
  }

  /** Iceberg's reader skips whole row groups, and never pages. */
  private def skipping: proto.ParquetRead.Skipping.Builder = {
    val stored = columns.zip(plan.schema).filter(_._1.role == Role.STORED)
    // A file's statistics do not tell of values that come from elsewhere, nor always of NaN.
    val usable = stored.collect {
      case (column, field) if !column.isMetadata && !partitionSources(column.id) && !Types.isFloating(field.dataType) =>
        field.name
    }
    val conditions =
      if (!plan.isInstanceOf[BatchScanExec] || !Queries(plan.scan.getClass.getSimpleName)) Nil
      else if (scan.has("filterExpressions")) scan.filterExpressions.elements
      else scan.filters.elements
    new PushedFilters(StructType(stored.map(_._2)), plan.conf)
      .describe(conditions.map(new IcebergFilters(usable.toSet).translate), new Configuration(false))
      .setByPageIndex(false)
      .setRules(proto.ParquetRead.Skipping.Rules.ICEBERG)
  }

  private def rules: TableRules.Builder = {
    val rules = TableRules.newBuilder()
    def add(fields: Foreign): Unit = for (field <- fields.fields.elements) {
      for (id <- field.id.ifPresent; name <- field.names.elements)
        rules.addAliasesBuilder().setId(id.as[Int]).setName(name.as[String])
      field.nestedMapping.ifPresent.foreach(add)
    }
    val properties = table.properties.as[java.util.Map[String, String]]
    for (json <- Option(properties.get("schema.name-mapping.default")))
      add(table.sibling("org.apache.iceberg.mapping.NameMappingParser").fromJson(json).asMappedFields)
    rules
  }
}

private[firesteel] object IcebergSource {
  private val Package: String = "org.apache.iceberg.spark.source"

  private val Queries: Set[String] = Set("SparkBatchQueryScan", "SparkIncrementalAppendScan")

  /** These must give all rows of their files, which are to be written anew. */
  private val Rewrites: Set[String] = Set("SparkCopyOnWriteScan", "SparkStagedScan")

  private val Scans: Set[String] = (Queries ++ Rewrites).map(name => s"$Package.$name")

  val sources: PartialFunction[SparkPlan, Either[String, ScanSource]] = {
    case plan: DataSourceV2ScanExecBase if Scans(plan.scan.getClass.getName) =>
      val scan = Foreign(plan.scan)
      Libraries.unknownIceberg(scan).orElse(Libraries.unknownIcebergTable(scan.table)).toLeft(new IcebergSource(plan))
  }

  /** The columns of a scan, or of one of its partitions. The name depends on Spark's version. */
  def projectionOf(owner: Foreign): Foreign =
    if (owner.has("expectedSchema")) owner.expectedSchema else owner.projection

  private def taskObstacle(task: Foreign): Option[String] =
    if (!task.isFileScanTask.as[Boolean] || task.isDataTask.as[Boolean])
      Some(s"Iceberg has planned a ${task.toClass.getSimpleName}")
    else Some(task.file.format.toString).filter(_ != "PARQUET").map(format => s"the Iceberg table has $format files")

  private def keyObstacle(key: Option[IcebergColumn]): Option[String] = key match {
    case None => Some("rows are deleted by the value of a nested field")
    case Some(column) =>
      column.obstacle.orElse(
        Option.when(Types.isNested(column.dataType) || Types.isFloating(column.dataType))(
          s"rows are deleted by the value of ${column.name}, which is a ${column.dataType.sql}"))
  }
}
