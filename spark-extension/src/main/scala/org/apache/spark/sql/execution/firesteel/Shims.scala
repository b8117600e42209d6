package org.apache.spark.sql.execution.firesteel

/** The calls that differ between Spark versions. Each trait has two forms, under `spark-shims`. */
object Shims extends ChangedIn40 with ChangedIn41 with ChangedIn42 with ChangedIn43
