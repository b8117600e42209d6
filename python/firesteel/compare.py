"""Runs a user's statements with Firesteel on and off. Called with a DataFrame, it checks that."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from pyspark.sql import SparkSession

from firesteel import frames, parsing, results, writes
from firesteel.frames import FAILURES, Comparison, condition
from firesteel.sessions import SWITCH, reasons
from firesteel.statements import Statement


@dataclass
class Run:
    seconds: float = 0
    rows: list[Any] = field(default_factory=list)
    types: str = ""
    error: str | None = None
    reasons: list[str] = field(default_factory=list)


def compare(
    spark: SparkSession, statements: Sequence[Statement], runs: int, scratch: str | None = None
) -> bool:
    """Reports on each statement, and returns whether all gave the same rows and none failed."""
    outcomes = []
    for number, statement in enumerate(statements, 1):
        title = f"line {statement.line}: {' '.join(statement.text.split())[:60]}"
        print(f"[{number}/{len(statements)}] running {title}", file=sys.stderr, flush=True)
        if parsing.is_query(spark, statement.text):
            found = _compare_query(spark, statement.text, runs)
        else:
            found = _run_once(spark, statement.text, scratch)
        print("\n    ".join([f"{found.outcome:<9} {title}", *found.details]), flush=True)
        outcomes.append(found.outcome)
    print(", ".join(f"{outcomes.count(o)} {o.lower()}" for o in dict.fromkeys(outcomes)))
    return not {"DIFFERENT", "FAILED"} & {*outcomes}


def _run_once(spark: SparkSession, sql: str, scratch: str | None) -> Comparison:
    """A write is first checked on scratch tables, while its input is still unchanged."""
    checked = Comparison("ran once")
    if write := writes.find(spark, sql):
        try:
            checked = writes.check(spark, write, scratch)
        except FAILURES as failure:
            checked = Comparison("FAILED", [frames.summary(failure)])
    if error := _run(spark, sql, enabled=False).error:
        return Comparison("FAILED", [error])
    if checked.outcome == "FAILED":
        return Comparison("ran once", [f"not checked on a scratch table: {checked.details[0]}"])
    return checked


def _compare_query(spark: SparkSession, sql: str, runs: int) -> Comparison:
    turns = [[_run(spark, sql, enabled) for enabled in (False, True)] for _ in range(runs)]
    for off, on in turns:
        if problem := _difference(off, on):
            if _difference(off, _run(spark, sql, enabled=False)):
                return Comparison("varies", ["Spark's own answer changes from run to run"])
            return Comparison("DIFFERENT", [problem])
    off, on = (min(side, key=lambda run: run.seconds) for side in zip(*turns, strict=True))
    if off.error:
        return Comparison("FAILED", [f"on both: {off.error}"])
    times = frames.describe_times(len(on.rows), off.seconds, on.seconds)
    return Comparison("same", [times, *(f"on Spark: {reason}" for reason in on.reasons)])


def _difference(off: Run, on: Run) -> str | None:
    if condition(off.error) != condition(on.error):
        return f"Spark gives {off.error or 'rows'}; Firesteel gives {on.error or 'rows'}"
    if off.types != on.types:
        return f"Spark gives {off.types}, Firesteel {on.types}"
    return results.difference(off.rows, on.rows)


def _run(spark: SparkSession, sql: str, enabled: bool) -> Run:
    spark.conf.set(SWITCH, str(enabled).lower())
    began = time.perf_counter()
    try:
        frame = spark.sql(sql)
        rows = frame.collect()
    except FAILURES as error:
        return Run(error=frames.summary(error))
    seconds = time.perf_counter() - began
    return Run(seconds, rows, frame.schema.simpleString(), None, reasons(frame) if enabled else [])


class _CallableModule(ModuleType):
    """`firesteel.compare` is this module to programs that import it, and a function to others."""

    __call__ = staticmethod(frames.check)


sys.modules[__name__].__class__ = _CallableModule
