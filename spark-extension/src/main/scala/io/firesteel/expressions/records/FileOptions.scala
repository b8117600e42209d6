package io.firesteel.expressions.records

import java.util.Locale

import org.apache.spark.sql.execution.firesteel.SparkText

/**
 * Tells the options that are known to be safe for native code from all others. Spark's own lists of a format's options
 * are not complete, so an option that nobody here has heard of is not safe.
 */
object FileOptions {

  /** Each native format honours these, or they mean nothing to it. */
  private val OfFormats: Set[String] = Set(
    "charset",
    "columnNameOfCorruptRecord",
    "compression",
    "dateFormat",
    "enableDateTimeParsingFallback",
    "encoding",
    "lineSep",
    "locale",
    "mode",
    "multiLine",
    "samplingRatio",
    "timeFormat",
    "timestampFormat",
    "timestampNTZFormat",
    "timeZone")

  /** Spark uses these before a file is opened: to list files, to run a stream, or to commit. */
  private val OfFiles: Set[String] = Set(
    "__clustering_columns",
    "__globPaths__",
    "__hive_compatible_bucketed_table_insertion__",
    "__partition_columns",
    "basePath",
    "checkpointLocation",
    "cleanSource",
    "discardCachedInputRatio",
    "fileNameOnly",
    "ignoreCorruptFiles",
    "ignoreInvalidPartitionPaths",
    "ignoreMissingFiles",
    "latestFirst",
    "maxBytesPerTrigger",
    "maxCachedFiles",
    "maxFileAge",
    "maxFilesPerTrigger",
    "maxRecordsPerFile",
    "mergeSchema",
    "modifiedAfter",
    "modifiedBefore",
    "partitionOverwriteMode",
    "path",
    "pathGlobFilter",
    "paths",
    "queryName",
    "recursiveFileLookup",
    "retention",
    "sourceArchiveDir",
    "transient_lastDdlTime")

  private val AlwaysSafe: Set[String] = lower(OfFormats ++ OfFiles)
  private val OfTextFormats: Set[String] = lower(SparkText.csvOptionNames ++ SparkText.jsonOptionNames)

  /**
   * @param known those that the native code honours, or that cannot matter to an ordinary record
   * @param own those that Spark lists for the format. People often pass those of another one.
   */
  def requireKnown(
      user: Map[String, String],
      known: Set[String],
      own: Set[String] = Set.empty): Either[String, Unit] = {
    val safe = AlwaysSafe ++ lower(known) ++ (OfTextFormats -- lower(own))
    // A name with a dot is one of Hadoop's settings.
    def isSafe(name: String): Boolean = safe(name.toLowerCase(Locale.ROOT)) || name.contains('.')
    user.collectFirst {
      case (name, value) if value == null || !isSafe(name) => s"the option $name is set"
    }.toLeft(())
  }

  private def lower(names: Set[String]): Set[String] = names.map(_.toLowerCase(Locale.ROOT))
}
