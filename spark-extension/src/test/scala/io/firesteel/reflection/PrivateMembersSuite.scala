package io.firesteel.reflection

import java.io.File
import java.lang.management.ManagementFactory
import java.nio.charset.StandardCharsets.ISO_8859_1
import java.nio.file.{Files, Path}
import java.util.concurrent.TimeUnit

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.execution.columnar.InMemoryRelation
import org.apache.spark.sql.execution.firesteel.Shims
import org.apache.spark.sql.streaming.Trigger

import io.firesteel.testing.Differential
import io.firesteel.{Explanation, FiresteelExtension}

class PrivateMembersSuite extends Differential {
  test("this build of Spark has every private member") {
    assert(PrivateMembers.features.flatMap(_.obstacle).isEmpty)
  }

  test("a member of another type counts as missing") {
    assert(!new PrivateField[AnyRef]("FileStreamSink", "options", classOf[Shims.FileSink]).isMissing)
    assert(new PrivateField[String]("FileStreamSink", "options", classOf[Shims.FileSink]).isMissing)
    assert(
      new PrivateMethod[String]("FileSourceScanExec", "pushedDownFilters", classOf[FileSourceScanExec])(Nil).isMissing)
  }

  test("a missing member turns off only its own feature, with a reason") {
    val classes = Files.createDirectories(Path.of(newFolder()))
    copyWithout(classOf[Shims.FileSink], "partitionColumnNames", classes)
    copyWithout(Class.forName("org.apache.parquet.hadoop.ParquetFileWriter"), "addBloomFilter", classes)
    val output = runBefore(classes)
    def lacks(member: String, purpose: String) = s"this build of Spark lacks $member, which Firesteel needs to $purpose"
    val noSink = lacks("FileStreamSink.partitionColumnNames", "write a stream's files")
    val noFilters = lacks("ParquetFileWriter.addBloomFilter", "write Parquet's Bloom filters")

    val warnings = output.filter(_.contains("Part of Firesteel is off"))
    assert(warnings.size == 2 && Seq(noSink, noFilters).forall(reason => warnings.exists(_.endsWith(reason))), output)
    val expected = Seq(
      "plain write: ",
      s"write with a filter: WriteFiles: $noFilters",
      "read: ",
      "streamed rows: 100",
      "cache: NativeCacheSerializer")
    assert(expected.diff(output).isEmpty, output.mkString("\n"))
  }

  /** Copies a class file with one member renamed, as a vendor's build might have it. */
  private def copyWithout(original: Class[_], member: String, folder: Path): Unit = {
    val name = original.getName.replace('.', '/') + ".class"
    val bytes = Using.resource(original.getResourceAsStream("/" + name))(_.readAllBytes())
    val renamed = new String(bytes, ISO_8859_1).replace(member, member.reverse)
    Files.createDirectories(folder.resolve(name).getParent)
    Files.write(folder.resolve(name), renamed.getBytes(ISO_8859_1))
  }

  /** Runs the job in a JVM that finds `classes` before Spark's own, and gives the lines that it prints. */
  private def runBefore(classes: Path): Seq[String] = {
    val java = Path.of(sys.props("java.home"), "bin", "java").toString
    val options = ManagementFactory.getRuntimeMXBean.getInputArguments.asScala.toSeq
    val classPath = s"$classes${File.pathSeparator}${sys.props("java.class.path")}"
    val logging =
      Files.writeString(
        classes.resolve("warnings.properties"),
        Seq("rootLogger = warn, console", "appender.console.type = Console", "appender.console.name = console")
          .mkString("\n"))
    val command =
      (java +: options) ++ Seq(
        s"-Dlog4j2.configurationFile=$logging",
        FeaturesJob.getClass.getName.stripSuffix("$"),
        newFolder())
    val log = classes.resolve("output.log")
    val builder = new ProcessBuilder(command: _*).redirectErrorStream(true).redirectOutput(log.toFile)
    builder.environment.put("CLASSPATH", classPath)
    val process = builder.start()
    try assert(process.waitFor(5, TimeUnit.MINUTES) && process.exitValue == 0, Files.readString(log))
    finally process.destroyForcibly()
    Files.readAllLines(log).asScala.toSeq
  }
}

/** Uses several features in a folder, and prints what became of each. */
object FeaturesJob {
  def main(arguments: Array[String]): Unit = {
    val folder = arguments.head
    val spark =
      SparkSession
        .builder()
        .master("local[1]")
        .config("spark.sql.extensions", classOf[FiresteelExtension].getName)
        .config("spark.sql.warehouse.dir", s"$folder/warehouse")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", false)
        .getOrCreate()
    def printReasons(label: String, sql: String): Unit =
      println(s"$label: ${Explanation.reasons(spark.sql(sql).queryExecution).mkString("; ")}")

    printReasons("plain write", "CREATE TABLE plain USING parquet AS SELECT * FROM range(100)")
    printReasons(
      "write with a filter",
      "CREATE TABLE filtered USING parquet OPTIONS ('parquet.bloom.filter.enabled' = 'true') AS SELECT * FROM range(0)")
    printReasons("read", "SELECT sum(id) FROM plain")

    spark.readStream
      .schema("id BIGINT")
      .parquet(s"$folder/warehouse/plain")
      .writeStream
      .option("checkpointLocation", s"$folder/checkpoint")
      .trigger(Trigger.AvailableNow())
      .start(s"$folder/streamed")
      .awaitTermination()
    println(s"streamed rows: ${spark.read.parquet(s"$folder/streamed").count()}")

    val cached = spark.table("plain").cache().queryExecution.withCachedData.asInstanceOf[InMemoryRelation]
    println(s"cache: ${cached.cacheBuilder.serializer.getClass.getSimpleName}")
    spark.stop()
  }
}
