"""Runs the query in its argument in three sessions of one JVM, the last on a new SparkContext."""

import sys

from pyspark.sql import SparkSession


def show(session: SparkSession) -> None:
    for row in session.sql(sys.argv[1]).collect():
        print(*row, sep="\t")


first = SparkSession.builder.getOrCreate()
show(first)
show(first.newSession())
first.stop()

restarted = SparkSession.builder.getOrCreate()
show(restarted)
restarted.stop()
