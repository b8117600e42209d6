package io.firesteel.tables

import org.apache.spark.SPARK_VERSION

import io.firesteel.reflection.Foreign

/**
 * Which releases of the table libraries Firesteel knows. Each check takes any object of the library, to find its class
 * loader.
 */
object Libraries {

  /** By the line of Spark. A library's inner workings differ even between its builds for them. */
  private val DeltaLines: Map[String, String] = Map("3.5" -> "3.3", "4.1" -> "4.4")
  private val IcebergLines: Map[String, String] = Map("3.5" -> "1.12", "4.1" -> "1.12")

  /** A native write stands for one of Delta's methods, to which any release may add a step. */
  private val DeltaWriters: Set[String] = Set("3.3.2", "4.4.1")

  private val NewestIcebergFormat: Int = 3

  private val DeltaReaderFeatures: Set[String] = Set(
    "catalogManaged",
    "catalogOwned-preview",
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview")

  private val DeltaWriterFeatures: Set[String] = Set(
    "allowColumnDefaults",
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "checkpointProtection",
    "clustering",
    "domainMetadata",
    "generatedColumns",
    "identityColumns",
    "inCommitTimestamp",
    "invariants",
    "materializePartitionColumns",
    "rowTracking")

  def deltaVersion(any: Foreign): String = any.module("io.delta.package").VERSION.as[String]

  def unknownDelta(any: Foreign): Option[String] = unknown("Delta", deltaVersion(any), DeltaLines)

  def unknownDeltaRead(protocol: Foreign): Option[String] =
    unknownFeature(protocol.readerFeatureNames, DeltaReaderFeatures)

  def unknownDeltaWriter(any: Foreign): Option[String] =
    Some(deltaVersion(any)).filterNot(DeltaWriters).map(version => s"Firesteel does not know how Delta $version writes")

  def unknownDeltaWriterFeature(protocol: Foreign): Option[String] =
    unknownFeature(protocol.writerFeatureNames, DeltaReaderFeatures ++ DeltaWriterFeatures)

  def unknownIceberg(any: Foreign): Option[String] = {
    val version = any.sibling("org.apache.iceberg.IcebergBuild").version.as[String]
    unknown("Iceberg", version, IcebergLines)
  }

  def unknownIcebergTable(table: Foreign): Option[String] = {
    def format = table.sibling("org.apache.iceberg.TableUtil").formatVersion(table).as[Int]
    if (table.isA("org.apache.iceberg.BaseMetadataTable")) Some("it is a metadata table of Iceberg")
    else if (format > NewestIcebergFormat) Some(s"the Iceberg table has format version $format")
    else
      Option.unless(table.encryption.isA("org.apache.iceberg.encryption.PlaintextEncryptionManager"))(
        "the Iceberg table is encrypted")
  }

  private def unknownFeature(names: Foreign, known: Set[String]): Option[String] =
    names.as[Set[String]].diff(known).headOption.map(name => s"the table has the feature $name")

  private def unknown(name: String, version: String, lines: Map[String, String]): Option[String] =
    Option.unless(lines.get(SPARK_VERSION.take(3)).exists(line => version.startsWith(s"$line.")))(
      s"Firesteel does not know $name $version on Spark $SPARK_VERSION")
}
