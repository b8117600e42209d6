"""Run Spark's own Scala suites with Firesteel on and native operators forced.

A suite whose result is stored is not run again, so an interrupted run can be resumed.
"""

import argparse
import os
import re
import shutil

from firesteel_dev.console import DevError
from firesteel_dev.files import ROOT
from firesteel_dev.spark_suites import run

RESULTS = ROOT / "target" / "spark-suites"
SAMPLE = (
    r"\.(CachedBatchSerializer|CsvFunctions|DataFrameAggregate|DataFrameWindowFunctions"
    r"|DatasetAggregator|MergeIntoDataFrame|ParquetVariantShredding|PushVariantIntoScanV2)Suite$"
)
MAX_JOBS = 4


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/spark-suites", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default=".", help="a regular expression for the suites' names")
    add(
        "--again",
        choices=("failed", "all"),
        help="also run suites with a stored result: those with unlisted failures, or all",
    )
    add(
        "--jobs",
        type=int,
        default=min(os.cpu_count() or 1, MAX_JOBS),
        help="JVMs at once, of 4 GB each (default: %(default)s)",
    )
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    suites = _matching(options.pattern)
    if due := [suite for suite in suites if _is_due(suite, options.again)]:
        run.run(due, RESULTS, options.jobs)
    run.report(suites, RESULTS)


def sample() -> None:
    """Runs the suites of `SAMPLE`, which take a few minutes, for `dev/test`."""
    folder = RESULTS.with_name("spark-suites-sample")
    shutil.rmtree(folder, ignore_errors=True)
    run.run(_matching(SAMPLE), folder, jobs=1)
    run.report(_matching(SAMPLE), folder)


def _matching(pattern: str) -> list[str]:
    try:
        suites = [suite for suite in run.all_suites() if re.search(pattern, suite)]
    except re.error as error:
        raise DevError(f"{pattern!r} is not a regular expression: {error}") from error
    if not suites:
        raise DevError(f"no suite in {run.NAMES} matches {pattern!r}")
    return suites


def _is_due(suite: str, again: str | None) -> bool:
    result = run.stored(RESULTS, suite)
    if result is None or again == "all":
        return True
    return again == "failed" and bool(result.aborted or result.unlisted())
