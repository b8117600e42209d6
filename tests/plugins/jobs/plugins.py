"""Starts a session with each argument as its plug-ins, and prints a line about what happened."""

import sys

from pyspark import SparkContext
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

for plugins in sys.argv[1:]:
    try:
        spark = SparkSession.builder.config("spark.firesteel.plugins", plugins).getOrCreate()
        words = spark.range(2).select(F.concat(F.lit("a "), "id").alias("text"))
        parts = words.select(F.call_function("split_into", "text", F.lit("x,y")))
        print("outcome:", *parts.columns, *(row[0].y for row in parts.collect()))
    except Exception as error:
        print("outcome:", " ".join(str(error).split()))
    SparkContext.getOrCreate().stop()
