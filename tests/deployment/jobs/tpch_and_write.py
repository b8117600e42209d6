"""Runs the queries of a JSON file over a folder of tables, and then writes `lineitem` by month."""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession

queries, tables, output = map(Path, sys.argv[1:])
with SparkSession.builder.getOrCreate() as spark:
    for file in tables.glob("*.parquet"):
        spark.read.parquet(file.as_uri()).createOrReplaceTempView(file.stem)
    for sql in json.loads(queries.read_text()).values():
        df = spark.sql(sql)
        assert df.collect()
        assert "Native" in df._jdf.queryExecution().executedPlan().toString()
    rows = spark.sql("SELECT *, date_format(l_shipdate, 'yyyy-MM') AS month FROM lineitem")
    rows.write.partitionBy("month").parquet(output.as_uri())
