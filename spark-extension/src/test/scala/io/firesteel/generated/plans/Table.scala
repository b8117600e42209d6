package io.firesteel.generated.plans

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.types.StructType
import org.apache.spark.sql.{Row, SparkSession}

import io.firesteel.generated.plans.Kind._

/**
 * A Parquet table with the columns of [[Table.columns]].
 *
 * @param weight how often it is picked
 * @param isBad whether the row with this id holds the values that make expressions fail
 * @param longest the length of its longest array
 */
final case class Table(
    name: String,
    weight: Int,
    rows: Int,
    isBad: Int => Boolean,
    files: Int = 1,
    longest: Int = 3,
    partitioned: Boolean = false) {

  def isOneFile: Boolean = files == 1 && !partitioned

  def write(spark: SparkSession, folder: String): Unit = {
    val dice = new Dice(0, name.hashCode.toLong)
    val writer =
      spark
        .createDataFrame((1 to rows).map(row(dice, _)).asJava, Table.schema)
        .coalesce(1)
        .write
        .option("maxRecordsPerFile", (rows / files).toLong)
        .option("parquet.page.row.count.limit", 500L)
    (if (partitioned) writer.partitionBy("ok") else writer).parquet(s"$folder/$name")
  }

  def register(spark: SparkSession, folder: String): Unit =
    spark.read.schema(Table.schema).parquet(s"$folder/$name").createOrReplaceTempView(name)

  /** Bad rows have keys of their own, so that a join or a filter on the key can guard them. */
  private def row(dice: Dice, id: Int): Row = {
    def orNull(value: Any): Any = if (dice.chance(10)) null else value
    def items(count: Int): Seq[Any] = Seq.fill(count)(orNull(dice.between(1, 9)))
    if (isBad(id)) {
      val (big, real) = dice.pick(Long.MaxValue -> Double.NaN, Long.MaxValue -> 9.0, 0L -> 9.5)
      val money = new java.math.BigDecimal("99999999.99")
      Row(dice.pick(2, 5), id, 0, big, real, money, dice.pick("n/a", ""), "b", items(0), false)
    } else {
      val isLong = longest > 3 && id % 2 == 0
      val word = dice.pick("a", "A", "b", "B", "ab", "é", "É", "a word of more than twelve bytes")
      Row(
        orNull(dice.weighted(5 -> 1, 2 -> 3, 1 -> 4, 2 -> dice.between(6, 6 + rows / 4))),
        id,
        orNull(dice.between(1, 3)),
        orNull(dice.between(1, 200).toLong),
        orNull(dice.between(-8, 16) / 4.0),
        orNull(java.math.BigDecimal.valueOf(dice.between(-500, 5000).toLong, 2)),
        orNull(dice.between(1, 12).toString),
        if (isLong) word * (20 * longest / word.length) else orNull(word),
        if (isLong) items(longest) else orNull(items(dice.between(2, 3))),
        true)
    }
  }
}

object Table {
  private val fields: Seq[(String, String, Kind)] = Seq(
    ("k", "INT", Small),
    ("id", "INT", Small),
    ("n", "INT", Small),
    ("big", "BIGINT", Big),
    ("w", "DOUBLE", Real),
    ("price", "DECIMAL(10, 2)", Money),
    ("raw", "STRING", Text),
    ("word", "STRING", Text),
    ("items", "ARRAY<INT>", Ints),
    ("ok", "BOOLEAN", Truth))

  private val schema: StructType =
    StructType.fromDDL(fields.map { case (name, sql, _) => s"$name $sql" }.mkString(", "))

  /** The first is a skewed key, and the second is unique. */
  def columns(alias: String): Seq[Term] = fields.map { case (name, _, kind) => Term(s"$alias.$name", kind) }

  /** Whether a term reads a column whose zeros or words make most expressions fail. */
  def showsBadRows(term: Term): Boolean = term.sql.matches(""".*\.(n|raw)\b.*""")

  val clean: Table = Table("clean", 24, rows = 8, _ => false)
  val vacant: Table = Table("vacant", 1, rows = 0, _ => false)

  val all: Seq[Table] = Seq(
    clean,
    Table("mixed", 36, rows = 30, _ % 7 == 4),
    Table("late", 18, rows = 12, _ == 11),
    Table("halves", 8, rows = 24, _ > 12, files = 2),
    Table("parted", 4, rows = 20, _ % 5 == 0, partitioned = true),
    Table("bulky", 3, rows = 5, _ == 5, longest = 2000),
    Table("lengthy", 2, rows = 9000, _ == 8500),
    vacant)
}
