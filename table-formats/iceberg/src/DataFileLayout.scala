package io.firesteel.tables
package iceberg

import org.apache.iceberg.{DataFile, DataFiles, FileFormat, MetricsConfig, Schema}

import io.firesteel.proto
import io.firesteel.sinks.OutputFile

/** What the data files of a write look like in one file format. */
private trait DataFileLayout {

  /** Why the library must write the files. */
  def obstacle: Option[String]

  def describe(files: proto.FileWrite.Builder): Unit

  def create(output: org.apache.iceberg.io.OutputFile): IcebergFile
}

private object DataFileLayout {

  /** @param properties those by which the files are encoded. The table's may change during a write. */
  def of(format: FileFormat, schema: Schema, properties: Map[String, String]): Option[DataFileLayout] =
    PartialFunction.condOpt(format) {
      case FileFormat.PARQUET => new IcebergParquetLayout(schema, properties)
      case FileFormat.ORC => new IcebergOrcLayout(schema, properties)
    }
}

/** One data file of an Iceberg table, which is written through the table's `FileIO`. */
private trait IcebergFile extends OutputFile {

  /** Completes the file's entry, once the file is closed. */
  def describe(dataFile: DataFiles.Builder, metricsConfig: MetricsConfig): DataFile
}
