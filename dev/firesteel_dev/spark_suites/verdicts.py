"""What the outcomes of Spark's tests mean for Firesteel."""

import csv
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from firesteel_dev.console import DevError

LISTED = Path(__file__).with_name("failures.csv")
REASONS = {
    "node": "Looks for Spark's own plan node",
    "text": "Reads the text of Spark's plan",
    "metric": "Reads a metric or a log line of Spark's own operator",
    "codegen": "Examines or breaks Spark's generated code",
    "order": "Expects an order of rows that the query leaves open",
    "filter": "Takes Spark's own filter node out of the plan, and expects unfiltered rows",
    "broken": "Sets a switch that makes Spark's own code wrong, and expects the wrong rows",
    "jobs": "Counts Spark's jobs, tasks, reads or sizes",
}
EXPECT_OTHER_ROWS = ("order", "filter", "broken")
PASSED = "Passed"
FAILS_ANYWAY = "Left out: fails without Firesteel too"
UNLISTED = "Failed, and not listed"

# How Spark's checks start their complaint about wrong rows.
WRONG_ROWS = ("Results do not match", "Decoded objects do not match")


@dataclass(frozen=True)
class Outcome:
    test: str
    native: bool
    # The rest is set for a failure: the line of the test, the exception's class, and its trace.
    place: str = ""
    error: str = ""
    trace: str = ""
    fails_anyway: bool = False

    def fails_like(self, other: "Outcome") -> bool:
        return (self.test, self.place, self.error) == (other.test, other.place, other.error)


@cache
def read_listed(file: Path = LISTED) -> dict[tuple[str, str], str]:
    """The reason for each expected failure, by its line in Spark's tests and its exception."""
    with file.open(newline="") as lines:
        rows: list[dict[str, Any]] = list(csv.DictReader(lines))
    if unknown := {row["reason"] for row in rows} - REASONS.keys():
        raise DevError(f"{file} has the unknown reasons {sorted(unknown)}")
    return {(row["place"], row["error"]): row["reason"] for row in rows}


def verdict(outcome: Outcome, listed: Mapping[tuple[str, str], str]) -> str:
    if not outcome.place:
        return PASSED
    if outcome.fails_anyway:
        return FAILS_ANYWAY
    reason = listed.get((outcome.place, outcome.error))
    has_wrong_rows = any(complaint in outcome.trace for complaint in WRONG_ROWS)
    if reason is None or (has_wrong_rows and reason not in EXPECT_OTHER_ROWS):
        return UNLISTED
    return REASONS[reason]


def unlisted(outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if verdict(outcome, read_listed()) == UNLISTED]


def table(outcomes: list[Outcome], listed: Mapping[tuple[str, str], str]) -> str:
    counts = Counter(verdict(outcome, listed) for outcome in outcomes)
    native = Counter(verdict(outcome, listed) for outcome in outcomes if outcome.native)
    rows = [
        f"| {name} | {counts[name]:,} | {native[name]:,} |"
        for name in (PASSED, *REASONS.values(), FAILS_ANYWAY, UNLISTED)
    ]
    total = f"| **All** | {counts.total():,} | {native.total():,} |"
    return "\n".join(["| Tests | Count | With a native operator |", "|---|--:|--:|", *rows, total])
