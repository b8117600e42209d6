"""Python functions get the same batches, and give the same rows and errors, as on Spark."""

import os
import re

import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as f

from firesteel_dev.spark import launch, python_session
from firesteel_dev.spark.python_session import SPARK_LINE, configured, plan_of, switch
from firesteel_dev.toolchain import jar

FEEDS_NATIVELY = SPARK_LINE >= "4.1"
needs_arrow_udfs = pytest.mark.skipif(not FEEDS_NATIVELY, reason="this Spark lacks them")
ARROW = "spark.sql.execution.arrow"
COLUMNS = {
    "flag": "id % 2 = 0",
    "small": "CAST(id % 100 AS SMALLINT)",
    "ratio": "array(double('NaN'), -0.0D, 0.0D, id % 7, id % 3)[int(id % 5)]",
    "price": "CAST(id / 7 AS DECIMAL(12, 2))",
    "wide": "CAST(id * -1e20 AS DECIMAL(30, 3))",
    "name": "repeat(concat('é', id % 9), CAST(id % 8 AS INT))",
    "bytes": "CAST(string(id) AS BINARY)",
    "day": "date_add(DATE '2020-01-01', CAST(id % 900 AS INT))",
    "at": "timestamp_seconds(1600000000 + id * 999)",
    "local": "CAST(timestamp_seconds(id) AS TIMESTAMP_NTZ)",
    "span": "make_dt_interval(0, 0, 0, id)",
    "list": "array(id, NULL)",
    "lookup": "map(string(id), array(id % 3))",
    "pair": "named_struct('a', id, 'b', array(string(id)))",
}


@pytest.fixture(scope="module")
def session():
    settings = {
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.log.level": "OFF",
    }
    with python_session.started(
        launch.firesteel(jar.existing(SPARK_LINE)).with_settings(settings)
    ) as spark:
        yield spark


def rows(spark, count=2500):
    nullable = [
        f"IF(id % {11 + index} = 0, NULL, {sql}) AS {name}"
        for index, (name, sql) in enumerate(COLUMNS.items())
    ]
    return spark.range(0, count, 1, 2).selectExpr("id", *nullable)


def same(spark, query, settings=None, left_to_spark=None):
    """`query` makes a new DataFrame for each run, since a DataFrame keeps its first plan."""
    answers = []
    for is_on in (False, True):
        with configured(spark, switch(is_on) | (settings or {})):
            df = query()
            answers.append(sorted(map(repr, df.collect())))
    assert answers[1] == answers[0]
    assert answers[0]
    reasons = spark._jvm.io.firesteel.Explanation.reasons(df._jdf.queryExecution())
    if left_to_spark or not FEEDS_NATIVELY:
        expected = left_to_spark if FEEDS_NATIVELY else "since Spark 4.1"
        assert expected in " ".join(reasons)
    else:
        operators = [name for name in plan_of(df).fallbacks() if not name.startswith("jvm(")]
        assert operators == [], plan_of(df).render()


def same_error(spark, query):
    """Gives the error's class and last line."""
    errors = []
    for is_on in (False, True):
        with configured(spark, switch(is_on)), pytest.raises(Exception) as caught:  # noqa: PT011
            query().collect()
        lines = [line for line in str(caught.value).splitlines() if not line.startswith("\t")]
        causes = re.findall(r"\w+(?:Error|Exception)\b.*|\[[A-Z_.]+\].*", "\n".join(lines))
        errors.append((caught.type, re.sub(r"\d{3,}", "N", causes[-1])))
    assert errors[1] == errors[0]
    return errors[1][1]


def describing():
    def describe(batches):
        for batch in batches:
            batch.validate(full=True)
            text = f"{batch.num_rows} {batch.schema}"
            hidden = [len(c.values) for c in batch.columns if pa.types.is_list(c.type)]
            yield pa.RecordBatch.from_pydict({"text": [f"{text} {hidden}"]})

    return describe


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {f"{ARROW}.maxRecordsPerBatch": "700"},
        {f"{ARROW}.maxRecordsPerBatch": "0", f"{ARROW}.maxBytesPerBatch": "20000"},
        {f"{ARROW}.useLargeVarTypes": "true", f"{ARROW}.maxBytesPerBatch": "50000"},
    ],
)
def test_batches_have_sparks_schema_and_ends(session, settings):
    same(session, lambda: rows(session).mapInArrow(describing(), "text string"), settings)
    same(
        session, lambda: rows(session).mapInArrow(lambda same: same, rows(session).schema), settings
    )


def test_pandas_udfs_of_each_type(session):
    def query():
        df = rows(session)
        echoes = [
            f.pandas_udf(lambda same: same, field.dataType.simpleString())(field.name).alias(
                f"{field.name}2"
            )
            for field in df.schema
            if field.name != "lookup"
        ]
        return df.select("*", *echoes)

    same(session, query)


def test_arguments_of_every_form(session):
    add = f.pandas_udf(lambda a, b: a + b, "bigint")
    twice = f.pandas_udf(lambda a: a * 2, "bigint")

    def query():
        df = session.range(0, 30000, 1, 2).withColumn("next", f.col("id") + 1)
        sums = add("id", f.lit(1)), add(twice("id"), "id"), twice(twice(f.col("next") * 3))
        return df.where(twice("id") % 3 == 0).select(*map(f.sum, sums))

    same(session, query)
    same(session, lambda: session.range(10**9).select(twice("id")).limit(3))


@needs_arrow_udfs
def test_arrow_udfs(session):
    def query():
        fields = f.arrow_udf(lambda pair: pair.field("a"), "bigint")("pair")
        named = f.udf(lambda a, b: f"{a} {b}", useArrow=True)(b="name", a="price")
        return rows(session).select(fields, named, f.udf(lambda: 1, "int", useArrow=True)())

    same(session, query)
    variant = f.udf(str, useArrow=True)(f.parse_json(f.col("id").cast("string")))
    same(session, lambda: session.range(50).select("id", variant))


def test_an_iterator_may_read_everything_first(session):
    def all_at_once(batches):
        yield pd.concat(list(batches)) + 1

    def query():
        later = f.pandas_udf(all_at_once, "bigint", f.PandasUDFType.SCALAR_ITER)
        df = session.range(0, 50000, 1, 2).selectExpr("id", "repeat(id, 9) AS text")
        return df.select(f.sum(later("id") * f.length("text") % 7))

    same(session, query)


def test_plain_udfs(session):
    def query():
        text = f.udf(lambda *values: repr(values), useArrow=False)
        none = f.udf(lambda: None, "int", useArrow=False)
        return rows(session).select("*", text(*COLUMNS), text(text(f.col("id") + 1)), none())

    same(session, query)


def test_invalid_text_survives(session):
    def query():
        df = session.range(20).selectExpr("CAST(unhex(repeat('ff', int(id))) AS STRING) AS s")
        return df.mapInArrow(lambda same: same, "s string").selectExpr("hex(s)")

    same(session, query)


@pytest.mark.parametrize("barrier", [False, True])
def test_empty_partitions_are_mapped(session, barrier):
    def count(frames):
        yield pd.DataFrame({"n": [sum(map(len, frames))]})

    df = session.range(0, 100, 1, 2)
    same(session, lambda: df.where("id * 2 < 20").mapInPandas(count, "n bigint", barrier))


@pytest.mark.parametrize("keys", [[], ["small"], ["ratio", "flag"], ["name", "list"]])
def test_groups(session, keys):
    def summary(key, group):
        return pd.DataFrame({"text": [f"{len(key)} {sorted(group.id)} {list(group.dtypes)}"]})

    def new_df():
        # Spark does not take back the timestamps that it gives to `applyInArrow`.
        return rows(session, 200).drop("at")

    settings = {f"{ARROW}.maxRecordsPerBatch": "9"}
    same(session, lambda: new_df().groupBy(*keys).applyInPandas(summary, "text string"), settings)
    if FEEDS_NATIVELY:
        schema = new_df().schema
        same(session, lambda: new_df().groupBy(*keys).applyInArrow(lambda t: t, schema), settings)


def test_cogroups(session):
    def sides():
        left = rows(session).where("id % 10 < 7").withColumn("key", f.col("small") % 10)
        right = session.range(900).selectExpr("IF(id % 9 = 0, NULL, int(id % 9 + 5)) AS key", "id")
        return left.groupBy("key").cogroup(right.groupBy("key"))

    def pandas(key, left, right):
        return pd.DataFrame({"text": [f"{key} {sorted(left.id)} {sorted(right.id)} {left.dtypes}"]})

    def arrow(left, right):
        return pa.table({"text": [f"{left.num_rows} {right.num_rows} {left.schema}"]})

    same(session, lambda: sides().applyInPandas(pandas, "text string"))
    if FEEDS_NATIVELY:
        same(session, lambda: sides().applyInArrow(arrow, "text string"))


@needs_arrow_udfs
def test_other_functions_stay_on_spark(session):
    mean = f.pandas_udf(lambda v: v.mean(), "double", f.PandasUDFType.GROUPED_AGG)
    same(
        session, lambda: rows(session).groupBy("flag").agg(mean("id")), left_to_spark="fed by Spark"
    )


FAULTS = {
    "raises": (lambda v: 1 // 0, "ZeroDivisionError"),
    "wrong length": (lambda v: v[1:], "MISMATCH"),
    "wrong type": (lambda v: pd.Series([[1]] * len(v)), "Error"),
    "kills its worker": (lambda v: os._exit(3), "Exception"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_udf_gives_sparks_error(session, fault):
    function, word = FAULTS[fault]
    df = session.range(0, 9000, 1, 1)
    udf = f.pandas_udf(function, "bigint")
    assert word in same_error(session, lambda: df.select(f.sum(udf("id"))))


@pytest.mark.parametrize(
    "function",
    [
        lambda batches: (pa.RecordBatch.from_pydict({"id": ["text"]}) for _ in batches),
        lambda batches: (pa.RecordBatch.from_pydict({"other": [1.5], "id": [1]}) for _ in batches),
        lambda batches: (1 for _ in batches),
        lambda batches: os._exit(3),
    ],
)
def test_a_faulty_map_gives_sparks_error(session, function):
    df = session.range(0, 100, 1, 1)
    assert same_error(session, lambda: df.mapInArrow(function, "id bigint").select(f.sum("id")))


def test_an_error_below_python_is_itself(session):
    udf = f.pandas_udf(lambda v: v, "bigint")
    failing = f.expr("id DIV (id - 20000)")
    with configured(session, {"spark.sql.ansi.enabled": "true"}):
        error = same_error(session, lambda: session.range(0, 30000, 1, 1).select(udf(failing)))
    assert "DIVIDE_BY_ZERO" in error


def native_peak(spark, work):
    usage = spark._jvm.io.firesteel.bridge.NativeUsage
    before = usage.read().bytes()
    work()
    return usage.read().peakBytes() - before


@pytest.mark.skipif(not FEEDS_NATIVELY, reason="this Spark feeds Python itself")
@pytest.mark.parametrize(
    "call",
    [
        lambda t: t.select(f.pandas_udf(lambda doc: doc.str.len(), "int")("doc"), "doc"),
        lambda t: t.select(f.udf(len, "int", useArrow=False)("doc"), "doc"),
        lambda t: t.mapInArrow(lambda batches: batches, t.schema),
        lambda t: t.groupBy(f.expr("id div 9000")).applyInPandas(lambda g: g, t.schema),
    ],
    ids=["pandas_udf", "udf", "mapInArrow", "applyInPandas"],
)
def test_ten_times_the_input_takes_the_same_memory(session, call):
    def peak(count):
        docs = session.range(0, count, 1, 1).selectExpr("id", "repeat(string(id + 1e6), 30) AS doc")
        query = call(docs).selectExpr("max(hash(*))")
        bytes_held = native_peak(session, query.collect)
        assert plan_of(query).fallbacks() == []
        return bytes_held

    with configured(session, {"spark.firesteel.memory.limit": "32m"}):
        few, many = peak(30_003), peak(300_030)
    assert many < 1.5 * few + 12e6
