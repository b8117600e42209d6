"""Runs a stateful stream to the end of its input, once for each argument after the first.

The first is the folder to work in. Each other names an output, an engine and how to end.
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

spark = SparkSession.builder.config("spark.sql.shuffle.partitions", "4").getOrCreate()
folder = sys.argv[1]
for output, enabled, end in (argument.split(",") for argument in sys.argv[2:]):
    spark.conf.set("spark.firesteel.enabled", enabled)
    source = spark.readStream.schema("key INT, at TIMESTAMP").option("maxFilesPerTrigger", 1)
    marked = source.json(f"{folder}/events").withWatermark("at", "5 seconds")
    counts = marked.groupBy(f.window("at", "1 minute"), "key").count()
    if end == "hang":
        # One task of a later batch waits, while the others store their state and files.
        nap = "IF(key = 7 AND window.start = timestamp_seconds(120), 600000L, 0L)"
        counts = counts.where(f"reflect('java.lang.Thread', 'sleep', {nap} + count * 0) != 'x'")
    writer = counts.writeStream.option("checkpointLocation", f"{folder}/{output}-checkpoint")
    writer.trigger(availableNow=True).start(f"{folder}/{output}", "parquet").awaitTermination()
    print("rows", sorted(spark.read.parquet(f"{folder}/{output}").collect()))
