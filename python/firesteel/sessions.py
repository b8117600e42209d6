"""Turning Firesteel on in a session, and asking what it left to Spark."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING, Any

from firesteel.jars import jar

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

EXTENSION = "io.firesteel.FiresteelExtension"
JARS, EXTENSIONS = "spark.jars", "spark.sql.extensions"
ON_THE_SERVER = (
    "A client cannot add Firesteel to a Spark Connect server; "
    "start the server with the flags that `python -m firesteel` prints"
)


def enable(builder: SparkSession.Builder) -> SparkSession.Builder:
    """Adds the jar and the extension to those that the session would otherwise have."""
    ours = {JARS: jar().as_uri(), EXTENSIONS: EXTENSION}
    options: dict[str, Any] = builder._options
    create = builder.getOrCreate

    def others(key: str, listed: str | None) -> list[str]:
        return [
            item
            for item in map(str.strip, (listed or "").split(","))
            if item not in ("", ours[key])
        ]

    def add_ours(defaults: dict[str, str | None]) -> None:
        for key, item in ours.items():
            options[key] = ",".join(
                [*(others(key, options.get(key)) or others(key, defaults.get(key))), item]
            )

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
        jvm = _start_jvm({k: v for k, v in options.items() if k not in ours or others(k, v)})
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


def reasons(frame: DataFrame) -> list[str]:
    """What of a query is left to Spark, and why. Before the query has run, what to expect."""
    jvm: Any = frame.sparkSession._jvm
    return list(jvm.io.firesteel.Explanation.reasons(frame._jdf.queryExecution()))
