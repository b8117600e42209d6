package io.firesteel.tables
package delta

import org.apache.hadoop.conf.Configuration
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.delta.DeltaConfigs
import org.apache.spark.sql.delta.actions.Metadata
import org.apache.spark.sql.delta.sources.DeltaSQLConf
import org.apache.spark.sql.execution.datasources.{OutputWriter, WriteTaskStatsTracker}
import org.apache.spark.sql.internal.SQLConf

import io.firesteel.reflection.Foreign
import io.firesteel.tables.delta.DeltaFormat.release

/** How Delta shreds variants, and finds their statistics in a file's footer. Older releases do neither. */
private object DeltaVariants {
  private val Shredding: String = "delta.enableVariantShredding"
  private val FromFooter: String = "PARSE_FOOTER_FOR_VARIANT_DATA_SKIPPING_STATS"

  private def shims: Foreign = Foreign(DeltaConfigs).module("org.apache.spark.sql.delta.shims.VariantShreddingShims")

  /** What Delta adds to the options of the Parquet format. */
  def options(metadata: Metadata): Map[String, String] =
    if (!release.isAtLeast(4, 1)) Map.empty
    else {
      val shreds = Foreign(DeltaConfigs).ENABLE_VARIANT_SHREDDING.fromMetaData(metadata)
      shims.getVariantInferShreddingSchemaOptions(shreds).as[Map[String, String]]
    }

  /** Such an aggregate looks at no row, and its buffer stays null. */
  def comesFromFooter(aggregate: AggregateExpression): Boolean =
    Set("MinVariantStats", "MaxVariantStats")(aggregate.aggregateFunction.getClass.getSimpleName)

  /** Has Delta tell a tracker of the footer of a closed file, as its own writer would. */
  def readFooter(file: String, tracker: WriteTaskStatsTracker, job: Configuration): Unit = {
    val conf = SQLConf.get
    def isWanted =
      Foreign(conf).getConf(Foreign(DeltaSQLConf).selectDynamic(FromFooter)).as[Boolean] &&
        conf.getConfString("spark.sql.variant.writeShredding.enabled", "true").toBoolean
    if (job.getBoolean(Shredding, false) && isWanted) {
      val closed = new OutputWriter {
        override def path(): String = file

        override def write(row: InternalRow): Unit = throw new IllegalStateException(s"$file is closed")

        override def close(): Unit = ()
      }
      shims.extractAndInjectVariantStats(
        closed,
        Seq(tracker),
        conf.getConf(SQLConf.PARQUET_REBASE_MODE_IN_READ).toString,
        job)
    }
  }
}
