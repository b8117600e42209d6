package io.firesteel.sources

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.hadoop.hdfs.MiniDFSCluster

import io.firesteel.testing.Writing

/** Files that are not local, on a real HDFS. */
class HdfsSuite extends Writing {
  test("Parquet on HDFS is written and read natively") {
    val conf = new Configuration
    conf.set(MiniDFSCluster.HDFS_MINIDFS_BASEDIR, newFolder())
    val cluster = new MiniDFSCluster.Builder(conf).build()
    try {
      val folder = s"${cluster.getURI}/a table"
      for (rows <- Seq(100000L, 70000L)) {
        // The second table replaces the first, so nothing of a file may be remembered.
        val table = spark.range(0, rows, 1, 2).selectExpr("id", "sha1(string(id)) AS text", "array(id % 3) AS list")
        table.write.mode("overwrite").option("parquet.block.row.count.limit", 9000L).parquet(folder)
        for (query <- Seq("id % 997 = 0", "id > 60000 AND text LIKE 'ab%'")) {
          val outcome =
            withConf("spark.sql.files.maxPartitionBytes" -> "1m")(native(spark.read.parquet(folder).where(query)))
          assert(outcome.rows.nonEmpty && outcome.metric("bytesRead") > 0 && outcome.metric("splitsReadBySpark") == 0)
        }
      }

      val folders = Iterator.from(0).map(number => s"${cluster.getURI}/written $number")
      val stored = spark.read.parquet(folder).selectExpr("*", "id % 2 AS part")
      nativeWrite(stored.write.partitionBy("part").parquet, folders.next())
      val failing = stored.coalesce(1).where("assert_true(id <> 60000) IS NULL")
      val (_, failed) = sameWrite(failing.write.option("maxRecordsPerFile", 9000L).parquet, folders.next())
      assert(failed.conditions.nonEmpty && failed.layout.isEmpty)

      val listed = spark.read.parquet(folder)
      cluster.getFileSystem
        .listStatus(new Path(folder))
        .foreach(file => cluster.getFileSystem.delete(file.getPath, false))
      assert(same(listed.select("id")).condition.contains("FAILED_READ_FILE.FILE_NOT_EXIST"))
    } finally cluster.shutdown()
  }
}
