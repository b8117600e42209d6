"""Runs the query in its argument twice, and prints the rows with tabs between values."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
for _ in range(2):
    for row in spark.sql(sys.argv[1]).collect():
        print(*row, sep="\t")
spark.stop()
