package io.firesteel.tables.delta

import com.google.protobuf.ByteString
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.execution.datasources.PartitionedFile
import org.apache.spark.sql.types.ByteType

import io.firesteel.bridge.RowChunks
import io.firesteel.proto.FileSplit
import io.firesteel.reflection.Foreign
import io.firesteel.sources.FileSplits
import io.firesteel.tables.MarkedRows

/**
 * Has Delta load a file's deletion vector, in the task that reads the file.
 *
 * @param flagColumn the stored column that tells Delta's filter if a row is deleted. The native scan leaves such rows
 *   out, so it is always zero.
 */
private final class DeletionVectors(tablePath: Option[String], flagColumn: Int) extends FileSplits.Annotator {
  import DeletionVectors._

  override def usesHadoop(file: PartitionedFile): Boolean = file.otherConstantMetadataColumnValues.contains(VectorKey)

  override def add(file: PartitionedFile, hadoop: => Configuration, split: FileSplit.Builder): Unit = {
    split.addSubstitutesBuilder().setColumn(flagColumn).setValue(NotDeleted)
    val attached = file.otherConstantMetadataColumnValues
    (attached.get(VectorKey), attached.get(MeaningKey), tablePath) match {
      case (None, None, _) =>
      case (Some(vector), Some(meaning), Some(table)) if KeepsMarked.contains(meaning.toString) =>
        load(Foreign(meaning), vector, new Path(table), hadoop).addTo(split)
        split.setKeepsMarkedRows(KeepsMarked(meaning.toString))
      case _ => split.setDeclined("its deletion vector is of an unknown kind")
    }
  }
}

private object DeletionVectors {
  private val Package: String = "org.apache.spark.sql.delta"
  private val VectorKey: String = "row_index_filter_id_encoded"
  private val MeaningKey: String = "row_index_filter_type"

  /** The change feed reads just the rows that a vector marks. */
  private val KeepsMarked: Map[String, Boolean] = Map("IF_CONTAINED" -> false, "IF_NOT_CONTAINED" -> true)

  private val NotDeleted: ByteString = RowChunks.ofValue(0.toByte, ByteType)

  private def load(delta: Foreign, encoded: Any, table: Path, hadoop: Configuration): MarkedRows = {
    val vector = delta.module(s"$Package.actions.DeletionVectorDescriptor").deserializeFromBase64(encoded)
    val rows = new MarkedRows
    if (vector.cardinality.as[Long] != 0) {
      val store = delta.module(s"$Package.storage.dv.DeletionVectorStore").createInstance(hadoop)
      val stored = delta.module(s"$Package.deletionvectors.StoredBitmap").create(vector, table)
      stored.load(store).forEach((position: Long) => rows.add(position))
    }
    rows
  }
}
