"""Turning Firesteel on in a session, and asking what it left to Spark."""

from __future__ import annotations

import os
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from firesteel import jars

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

EXTENSION = "io.firesteel.FiresteelExtension"
JARS, EXTENSIONS = "spark.jars", "spark.sql.extensions"
SWITCH = "spark.firesteel.enabled"
ABSENT = f"Firesteel is not in this session: {EXTENSIONS} lacks {EXTENSION}"
ON_THE_SERVER = (
    "A client cannot add Firesteel to a Spark Connect server; "
    "start the server with the flags that `python -m firesteel` prints"
)


def enable(
    builder: SparkSession.Builder, jar: str | os.PathLike[str] | None = None
) -> SparkSession.Builder:
    """Adds the jar and the extension to those that the session would otherwise have."""
    ours = {JARS: (jars.checked(jar) if jar else jars.jar()).as_uri(), EXTENSIONS: EXTENSION}
    options: dict[str, Any] = builder._options
    create = builder.getOrCreate

    def users_items(key: str, listed: str | None) -> list[str]:
        """The items of a setting's comma-separated list, without Firesteel's own."""
        items = map(str.strip, (listed or "").split(","))
        return [item for item in items if item not in ("", ours[key])]

    def add_ours(defaults: dict[str, str | None]) -> None:
        for key, item in ours.items():
            existing = users_items(key, options.get(key)) or users_items(key, defaults.get(key))
            options[key] = ",".join([*existing, item])

    def get_or_create() -> SparkSession:
        from pyspark import SparkContext

        running = SparkContext._active_spark_context
        remote = options.get("spark.remote", os.environ.get("SPARK_REMOTE", "")).startswith("sc://")
        if remote:
            warnings.warn(ON_THE_SERVER, stacklevel=2)
        elif running and EXTENSION not in (running.getConf().get(EXTENSIONS) or ""):
            warnings.warn("Spark is running without Firesteel; stop it first", stacklevel=2)
        if remote or running:
            for key in ours:
                options.pop(key, None)
            return create()
        # Only the JVM knows what spark-submit's flags and spark-defaults.conf have listed.
        # A list that holds only our item would override theirs, so the JVM starts without it.
        users_options = {
            key: value
            for key, value in options.items()
            if key not in ours or users_items(key, value)
        }
        jvm = _start_jvm(users_options)
        add_ours({key: jvm.System.getProperty(key) for key in ours})
        jvm.Thread.currentThread().getContextClassLoader().addURL(jvm.java.net.URL(ours[JARS]))
        return create()

    add_ours({})
    builder.getOrCreate = get_or_create  # type: ignore[method-assign]
    return builder


def _start_jvm(options: dict[str, Any]) -> Any:
    from pyspark import SparkConf, SparkContext

    SparkContext._ensure_initialized(conf=SparkConf().setAll(list(options.items())))
    return SparkContext._jvm


def is_installed(spark: SparkSession) -> bool:
    return EXTENSION in (spark.conf.get(EXTENSIONS, "") or "")


@contextmanager
def switched(spark: SparkSession, is_on: bool) -> Iterator[None]:
    before = spark.conf.get(SWITCH, None)
    spark.conf.set(SWITCH, str(is_on).lower())
    try:
        yield
    finally:
        if before is None:
            spark.conf.unset(SWITCH)
        else:
            spark.conf.set(SWITCH, before)


def in_a_session_of_its_own(df: DataFrame) -> DataFrame:
    """The same query in a copy of its session, whose settings no other thread sees."""
    with _as_view(df) as view:
        return _copy(df.sparkSession).table(view).toDF(*df.columns)


def _copy(spark: SparkSession) -> SparkSession:
    if not _is_remote(spark):
        return type(spark)(spark.sparkContext, spark._jsparkSession.cloneSession())
    if not hasattr(spark, "cloneSession"):
        raise RuntimeError("Spark Connect can copy a session only since Spark 4.1")
    copy: SparkSession = spark.cloneSession()
    return copy


def _is_remote(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


@contextmanager
def _as_view(df: DataFrame) -> Iterator[str]:
    """The view's columns are numbered, since a DataFrame may repeat a column's name."""
    view = f"firesteel_{uuid.uuid4().hex}"
    df.toDF(*(f"c{index}" for index in range(len(df.columns)))).createTempView(view)
    try:
        yield view
    finally:
        _forget_view(df.sparkSession, view)


def _forget_view(spark: SparkSession, view: str) -> None:
    if _is_remote(spark):
        spark.catalog.dropTempView(view)
    else:
        # The public method would also uncache the DataFrame that the view was made from.
        spark._jsparkSession.sessionState().catalog().dropTempView(view)


def reasons(frame: DataFrame) -> list[str]:
    """The parts of a query that are left to Spark, each with its reason.

    For a query that has not run yet, they come from the plan that it is expected to have.
    """
    spark = frame.sparkSession
    if _is_remote(spark):
        return _reasons_from_server(frame)
    jvm: Any = spark._jvm
    explanation = jvm.io.firesteel.Explanation
    # Py4J takes a class that it cannot find for a package.
    if type(explanation).__name__ == "JavaPackage":
        return [ABSENT]
    return list(explanation.reasons(frame._jdf.queryExecution()))


def _reasons_from_server(df: DataFrame) -> list[str]:
    """Parses the text of `EXPLAIN`, since a client of Spark Connect cannot reach the plan."""
    spark = df.sparkSession
    with _as_view(df) as view:
        text: str = spark.sql(f"EXPLAIN TABLE {view}").collect()[0][0]
    if "== Firesteel ==" not in text:
        return [f"{SWITCH} is false" if is_installed(spark) else ABSENT]
    bullet_list = text.partition("\nLeft to Spark:")[2].rstrip("\n")
    return bullet_list.split("\n- ")[1:]
