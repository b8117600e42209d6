"""Runs a user's queries with Firesteel on and off."""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from firesteel import results
from firesteel.sessions import reasons
from firesteel.statements import Statement

SWITCH = "spark.firesteel.enabled"
FAILURES = (PySparkException, Py4JJavaError)
COMMANDS = ("Command", "ParsedStatement", "InsertIntoDir")


@dataclass
class Run:
    seconds: float = 0
    rows: list[Any] = field(default_factory=list)
    types: str = ""
    error: str | None = None
    reasons: list[str] = field(default_factory=list)


def compare(spark: SparkSession, statements: Sequence[Statement], runs: int) -> bool:
    """Reports on each statement, and returns whether all gave the same rows and none failed."""
    outcomes = []
    for number, statement in enumerate(statements, 1):
        title = f"line {statement.line}: {' '.join(statement.text.split())[:60]}"
        print(f"[{number}/{len(statements)}] running {title}", file=sys.stderr, flush=True)
        if _is_query(spark, statement.text):
            outcome, lines = _compare_query(spark, statement.text, runs)
        elif error := _run(spark, statement.text, enabled=False).error:
            outcome, lines = "FAILED", [error]
        else:
            outcome, lines = "ran once", []
        print("\n    ".join([f"{outcome:<9} {title}", *lines]), flush=True)
        outcomes.append(outcome)
    print(", ".join(f"{outcomes.count(o)} {o.lower()}" for o in dict.fromkeys(outcomes)))
    return not {"DIFFERENT", "FAILED"} & {*outcomes}


def _compare_query(spark: SparkSession, sql: str, runs: int) -> tuple[str, list[str]]:
    turns = [[_run(spark, sql, enabled) for enabled in (False, True)] for _ in range(runs)]
    for off, on in turns:
        if problem := _difference(off, on):
            if _difference(off, _run(spark, sql, enabled=False)):
                return "varies", ["Spark's own answer changes from run to run"]
            return "DIFFERENT", [problem]
    off, on = (min(side, key=lambda run: run.seconds) for side in zip(*turns, strict=True))
    if off.error:
        return "FAILED", [f"on both: {off.error}"]
    times = f"Spark {off.seconds:.2f} s, Firesteel {on.seconds:.2f} s"
    summary = f"{len(on.rows)} rows; {times}, {off.seconds / on.seconds:.1f}x"
    return "same", [summary, *(f"on Spark: {reason}" for reason in on.reasons)]


def _difference(off: Run, on: Run) -> str | None:
    if _condition(off.error) != _condition(on.error):
        return f"Spark gives {off.error or 'rows'}; Firesteel gives {on.error or 'rows'}"
    if off.types != on.types:
        return f"Spark gives {off.types}, Firesteel {on.types}"
    return results.difference(off.rows, on.rows)


def _condition(error: str | None) -> str | None:
    return error and next(iter(re.findall(r"\[([A-Z_0-9.]+)\]", error)), "unnamed")


def _run(spark: SparkSession, sql: str, enabled: bool) -> Run:
    spark.conf.set(SWITCH, str(enabled).lower())
    began = time.perf_counter()
    try:
        frame = spark.sql(sql)
        rows = frame.collect()
    except FAILURES as error:
        cause = error.java_exception.toString() if isinstance(error, Py4JJavaError) else error
        return Run(error=str(cause).strip().partition("\n")[0])
    seconds = time.perf_counter() - began
    return Run(seconds, rows, frame.schema.simpleString(), None, reasons(frame) if enabled else [])


def _is_query(spark: SparkSession, sql: str) -> bool:
    """Only what Spark's parser takes for a plain query may run twice."""
    parser = spark._jsparkSession.sessionState().sqlParser()
    try:
        parser.parseQuery(sql)
        plan = parser.parsePlan(sql)
    except FAILURES:
        return False
    jvm: Any = spark._jvm
    package = "org.apache.spark.sql.catalyst.plans.logical"
    commands = [jvm.java.lang.Class.forName(f"{package}.{name}") for name in COMMANDS]
    return not any(command.isInstance(node) for node in _nodes(plan) for command in commands)


def _nodes(plan: Any) -> Iterator[Any]:
    yield plan
    children = plan.children()
    for index in range(children.size()):
        yield from _nodes(children.apply(index))
