"""Runs the statements of a user's SQL file with Firesteel on and off."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import SparkSession

from firesteel.comparison import dataframes, parsing, results, writes
from firesteel.comparison.dataframes import FAILURES, Comparison, condition
from firesteel.comparison.statements import Statement
from firesteel.sessions import SWITCH, reasons

NOT_APPLIED = "your tables are unchanged; --apply runs it on them"


@dataclass
class Run:
    seconds: float = 0
    rows: list[Any] = field(default_factory=list)
    types: str = ""
    error: str | None = None
    reasons: list[str] = field(default_factory=list)


def compare(
    spark: SparkSession,
    statements: Sequence[Statement],
    runs: int,
    scratch: str | None = None,
    apply: bool = False,
) -> bool:
    """Reports on each statement, and returns whether all gave the same rows and none failed.

    Only with `apply` does a statement change anything that outlasts the session.
    """
    outcomes = []
    for number, statement in enumerate(statements, 1):
        title = f"line {statement.line}: {' '.join(statement.text.split())[:60]}"
        print(f"[{number}/{len(statements)}] running {title}", file=sys.stderr, flush=True)
        is_query = parsing.is_query(spark, statement.text)
        if is_query:
            found = _compare_query(spark, statement.text, runs)
        else:
            found = _compare_command(spark, statement.text, scratch, apply)
        print("\n    ".join([f"{found.outcome:<9} {title}", *found.details]), flush=True)
        outcomes.append(found.outcome)
        # After a failed `USE` or `SET`, the later statements would mean something else.
        if found.outcome == "FAILED" and not is_query:
            outcomes += ["not run"] * (len(statements) - number)
            break
    counts = Counter(outcomes)
    print(", ".join(f"{count} {outcome.lower()}" for outcome, count in counts.items()))
    return "DIFFERENT" not in counts and "FAILED" not in counts


def _compare_command(spark: SparkSession, sql: str, scratch: str | None, apply: bool) -> Comparison:
    """A write is first checked on scratch tables, while its input is still unchanged."""
    try:
        may_run = apply or parsing.changes_only_the_session(spark, sql)
    except FAILURES as failure:
        return Comparison("FAILED", [dataframes.summary(failure)])
    checked = _check_write(spark, sql, scratch)
    if may_run and (error := _run(spark, sql, enabled=False).error):
        return Comparison("FAILED", [error])
    outcome, notes = ("ran once", []) if may_run else ("skipped", [NOT_APPLIED])
    if checked is None:
        return Comparison(outcome, notes)
    if checked.outcome == "FAILED":
        return Comparison(
            outcome, [f"not checked on a scratch table: {checked.details[0]}", *notes]
        )
    return Comparison(checked.outcome, checked.details + notes)


def _check_write(spark: SparkSession, sql: str, scratch: str | None) -> Comparison | None:
    write = writes.find(spark, sql)
    try:
        return writes.check(spark, write, scratch) if write else None
    except FAILURES as failure:
        return Comparison("FAILED", [dataframes.summary(failure)])


def _compare_query(spark: SparkSession, sql: str, runs: int) -> Comparison:
    pairs = [(_run(spark, sql, enabled=False), _run(spark, sql, enabled=True)) for _ in range(runs)]
    for off, on in pairs:
        if problem := _difference(off, on):
            if _difference(off, _run(spark, sql, enabled=False)):
                return Comparison("varies", ["Spark's own answer changes from run to run"])
            return Comparison("DIFFERENT", [problem])
    off = min((off for off, _ in pairs), key=lambda run: run.seconds)
    on = min((on for _, on in pairs), key=lambda run: run.seconds)
    if off.error:
        return Comparison("FAILED", [f"on both: {off.error}"])
    times = dataframes.describe_times(len(on.rows), off.seconds, on.seconds)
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
        df = spark.sql(sql)
        rows = df.collect()
    except FAILURES as error:
        return Run(error=dataframes.summary(error))
    seconds = time.perf_counter() - began
    return Run(seconds, rows, df.schema.simpleString(), None, reasons(df) if enabled else [])
