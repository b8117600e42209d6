package io.firesteel.sources.orc

import java.nio.charset.StandardCharsets.UTF_8

import scala.collection.mutable
import scala.jdk.CollectionConverters._
import scala.util.Try

import org.apache.hadoop.conf.Configuration
import org.apache.orc.OrcProto.{CalendarKind, Footer, PostScript}
import org.apache.orc.{OrcConf, OrcUtils, TypeDescription}

import io.firesteel.bridge.{CallbackFactory, JvmCallback}
import io.firesteel.proto.{CallbackRequest, OrcColumn, OrcFile, OrcIndexes, OrcStripe, OrcTail}

/** What the native reader asks of ORC's own library. See `OrcRead` in `orc.proto`. */
private[firesteel] final case class OrcFooters(matcher: OrcMatcher, settings: OrcSettings) extends CallbackFactory {
  import OrcFooters._

  override def open(partition: Int): JvmCallback = new JvmCallback {
    private val hadoop: Configuration = settings.toHadoop
    private val times: JvmCallback = OrcZones.ToSpark.open(partition)

    /** Matching takes milliseconds, and most files of a task are alike. */
    private val layouts: mutable.Map[Seq[Any], Either[String, (Int, Seq[OrcColumn])]] = mutable.Map.empty
    private val pickers: mutable.Buffer[Option[RowGroupPicker]] = mutable.Buffer.empty

    override def answer(request: CallbackRequest, payload: Array[Byte]): Array[Byte] = request match {
      case CallbackRequest.MATCH_SCHEMA =>
        // If the library throws here, it will do so in Spark's reader too.
        val matched = Try(describe(OrcTail.parseFrom(payload))).fold(error => Left(error.toString), identity)
        matched.fold(OrcFile.newBuilder().setObstacle(_), identity).build().toByteArray
      case CallbackRequest.PICK_ROW_GROUPS =>
        val indexes = OrcIndexes.parseFrom(payload)
        pickers(indexes.getLayout).flatMap(_.pick(indexes)).orNull
      case CallbackRequest.DESCRIBE_ZONE => OrcZones.describe(new String(payload, UTF_8)).toByteArray
      case _ => times.answer(request, payload)
    }

    private def describe(tail: OrcTail): Either[String, OrcFile.Builder] = {
      val postscript = PostScript.parseFrom(tail.getPostscript.toByteArray)
      val footer = Footer.parseFrom(tail.getFooter.toByteArray)
      val isJulian =
        if (footer.hasCalendar) footer.getCalendar != CalendarKind.PROLEPTIC_GREGORIAN
        else !OrcConf.PROLEPTIC_GREGORIAN_DEFAULT.getBoolean(hadoop)
      val writer = Seq[Any](footer.getWriter, footer.getSoftwareVersion, postscript.getWriterVersion, isJulian)
      val key = writer ++ Seq[Any](footer.getRowIndexStride, footer.getTypesList, tail.getCondition)
      for {
        _ <- Either.cond(!footer.hasEncryption, (), "the file is encrypted")
        _ <- Either.cond(isReleased(postscript), (), "the file is in an unreleased version of the format")
        layout <- layouts.getOrElseUpdate(
          key,
          newLayout(OrcFooter(schemaOf(footer), postscript, footer, isJulian, tail.getCondition)))
        (number, columns) = layout
      } yield OrcFile
        .newBuilder()
        .setLayout(number)
        .addAllColumns(columns.asJava)
        .addAllStripes(stripesOf(footer, tail).asJava)
        .setRowGroupRows(footer.getRowIndexStride)
        .addAllFilteredColumns(pickers(number).toSeq.flatMap(_.columns).map(Int.box).asJava)
        .setIsJulian(isJulian)
        .setRowBytes(columns.map(decodedBytes(footer, _)).sum / math.max(footer.getNumberOfRows, 1))
    }

    private def newLayout(file: OrcFooter): Either[String, (Int, Seq[OrcColumn])] =
      matcher(file, hadoop).map { matched =>
        pickers += matched.picker
        (pickers.size - 1, matched.columns)
      }
  }
}

private[firesteel] object OrcFooters {
  private val BytesPerValue: Long = 12

  private def schemaOf(footer: Footer): TypeDescription = {
    OrcUtils.isValidTypeTree(footer.getTypesList, 0)
    OrcUtils.convertTypeFromProtobuf(footer.getTypesList, 0)
  }

  private def isReleased(postscript: PostScript): Boolean =
    Seq(Seq(0, 11), Seq(0, 12)).contains(postscript.getVersionList.asScala.map(_.intValue))

  /** A split has the stripes that start within it. */
  private def stripesOf(footer: Footer, tail: OrcTail): Seq[OrcStripe] = {
    val all = footer.getStripesList.asScala.toVector
    val firstRows =
      all.scanLeft(0L)((rows, stripe) => Math.addExact(rows, Math.toIntExact(stripe.getNumberOfRows).toLong))
    for {
      (stripe, firstRow) <- all.zip(firstRows)
      if stripe.getOffset >= tail.getSplitStart && stripe.getOffset < tail.getSplitStart + tail.getSplitLength
      if stripe.getNumberOfRows > 0
    } yield OrcStripe
      .newBuilder()
      .setOffset(stripe.getOffset)
      .setIndexBytes(stripe.getIndexLength)
      .setDataBytes(stripe.getDataLength)
      .setFooterBytes(stripe.getFooterLength)
      .setRows(stripe.getNumberOfRows)
      .setFirstRow(firstRow)
      .build()
  }

  /** An estimate for the whole file, from its statistics. */
  private def decodedBytes(footer: Footer, column: OrcColumn): Long =
    if (column.getKind == OrcColumn.Kind.MISSING || column.getId >= footer.getStatisticsCount) 0
    else {
      val own = footer.getStatistics(column.getId)
      BytesPerValue * own.getNumberOfValues + own.getStringStatistics.getSum + own.getBinaryStatistics.getSum +
        column.getChildrenList.asScala.map(decodedBytes(footer, _)).sum
    }
}
