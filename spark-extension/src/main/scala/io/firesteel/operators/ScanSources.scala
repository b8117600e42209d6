package io.firesteel.operators

import org.apache.spark.sql.execution.SparkPlan

import io.firesteel.sources.avro.AvroFormat
import io.firesteel.sources.parquet.ParquetFormat
import io.firesteel.sources.text.{CsvFormat, JsonFormat, TextFormat}
import io.firesteel.sources.{FileSource, Format, ScanSource}
import io.firesteel.tables.delta.DeltaSource
import io.firesteel.tables.iceberg.IcebergSource

/** The file formats and the kinds of table that are read natively. */
object ScanSources {
  private val formats: Seq[Format] = Seq(ParquetFormat, CsvFormat, JsonFormat, TextFormat, AvroFormat)

  /** Each knows the scans of one kind of table. */
  private val all: PartialFunction[SparkPlan, Either[String, ScanSource]] =
    FileSource.sources(formats).andThen(Right(_)).orElse(DeltaSource.sources).orElse(IcebergSource.sources)

  /** Gives a reason instead if the table is of a known kind, but its release or one of its features is not known. */
  def of(plan: SparkPlan): Option[Either[String, ScanSource]] = all.lift(plan)
}
