"""PySpark's own session, for work that calls Python functions. One runs at a time."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import pyspark
from py4j import java_gateway
from pyspark.sql import DataFrame, SparkSession

from firesteel_dev.spark.launch import FIRESTEEL_SWITCH, Launch, environment
from firesteel_dev.spark.plans import PlanNode, read_plan

SPARK_LINE = pyspark.__version__.rpartition(".")[0]


@contextmanager
def started(launch: Launch) -> Iterator[SparkSession]:
    arguments = shlex.join([*launch.arguments(), "pyspark-shell"])
    plain_handler = java_gateway.get_return_value
    with mock.patch.dict(os.environ, environment(), PYSPARK_SUBMIT_ARGS=arguments, clear=True):
        spark = SparkSession.builder.getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()
        _end_jvm()
        # PySpark's error handler calls the JVM that has ended, so it would break later sessions.
        java_gateway.get_return_value = plain_handler


def _end_jvm() -> None:
    """Ends the JVM, which PySpark would otherwise reuse with its jars and settings."""
    context: Any = pyspark.SparkContext
    gateway, context._gateway, context._jvm = context._gateway, None, None
    gateway.shutdown()
    # The JVM exits when its standard input is closed.
    gateway.proc.stdin.close()
    gateway.proc.wait()


@contextmanager
def configured(spark: SparkSession, settings: dict[str, str]) -> Iterator[None]:
    """Applies settings for a block, and then unsets them. Earlier values are not restored."""
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key in settings:
            spark.conf.unset(key)


def switch(is_on: bool) -> dict[str, str]:
    return {FIRESTEEL_SWITCH: str(is_on).lower()}


def plan_of(df: DataFrame) -> PlanNode:
    return read_plan(df._jdf.queryExecution().executedPlan())


def jvm_process_id(spark: SparkSession) -> int:
    jvm: Any = spark._jvm
    return int(jvm.ProcessHandle.current().pid())
