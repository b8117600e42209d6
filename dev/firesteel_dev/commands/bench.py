"""Time Spark, Firesteel and Comet on TPC-H or TPC-DS, and check their answers against Spark's.

Engines run one after another, each in its own JVM, on the same Parquet files. Progress goes to
stderr and a Markdown table to stdout. The exit status is 1 if a query fails or an answer differs.

`dev/bench expressions` times single expressions instead, and has its own --help.
For the text plug-in, see `dev/bench text --help`.
"""

import argparse
import math
import sys
import tempfile
import time
from pathlib import Path

from firesteel_dev import jar, prerequisites, virtualenv
from firesteel_dev.bench import report
from firesteel_dev.bench.engines import ENGINES, FIRESTEEL
from firesteel_dev.bench.families import FAMILIES
from firesteel_dev.bench.results import Results
from firesteel_dev.console import DevError, say
from firesteel_dev.files import cache_root, new_log
from firesteel_dev.launch import Launch
from firesteel_dev.suites import SUITES


def main() -> None:
    if sys.argv[1:2] == ["expressions"]:
        _time_expressions(_parse_expression_arguments())
        return
    if sys.argv[1:2] == ["text"]:
        return _text(sys.argv[2:])
    options = _parse_arguments()
    results = Results(options.suite, options.scale, options.queries)
    if options.baseline:
        results.adopt(options.baseline, options.engines)
    virtualenv.enter()
    # PySpark can be imported only inside the virtualenv.
    from firesteel_dev.bench.race import Race

    prerequisites.require(prerequisites.JDK)
    stamp = time.strftime("%Y%m%d-%H%M%S")
    output = options.json or (
        cache_root() / "results" / f"{stamp}-{options.suite}-sf{options.scale:g}.json"
    )
    for folder in filter(None, [output.parent, options.plans]):
        folder.mkdir(parents=True, exist_ok=True)
    if FIRESTEEL.name in options.engines and not options.no_build:
        jar.build()
    launches = {
        name: ENGINES[name].launch(options.master).with_settings(dict(options.conf))
        for name in options.engines
    }

    race = Race(results, options.runs, options.timeout, options.plans)
    try:
        for name, launch in launches.items():
            race.run(ENGINES[name], launch)
    finally:
        # Spark's part of an interrupted run can still serve as a baseline.
        results.save(output)
        say(f"Results: {output}")
    print(report.markdown(results), flush=True)
    if failed := report.failures(results, options.require_native):
        raise DevError(f"these did not pass: {', '.join(failed)}")


def _time_expressions(options: argparse.Namespace) -> None:
    virtualenv.enter()
    from firesteel_dev.bench import expressions
    from firesteel_dev.session import Session

    prerequisites.require(prerequisites.JDK)
    if not options.no_build:
        jar.build()
    launch = FIRESTEEL.launch(options.master).with_settings(dict(options.conf))
    with (
        tempfile.TemporaryDirectory(prefix="firesteel-bench-") as folder,
        Session(launch, new_log("bench-expressions")) as session,
    ):
        expressions.write_table(session, Path(folder), options.rows)
        timings = list(expressions.measure(session, options.families, options.runs))
    print(expressions.markdown(timings), flush=True)
    if different := [timing.expression for timing in timings if not timing.matches]:
        raise DevError(f"Firesteel's answer differs from Spark's for {'; '.join(different)}")


def _parse_expression_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="dev/bench expressions",
        description="Time each family of expressions beside Spark. A time is that of a whole query "
        "over Parquet; the family 'columns' shows what reading alone takes.",
    )
    add = parser.add_argument
    add("--rows", type=_count, default=4_000_000, metavar="N", help="(default: %(default)s)")
    add(
        "--families",
        type=_words,
        default=list(FAMILIES),
        metavar="LIST",
        help=f"(default: {','.join(FAMILIES)})",
    )
    add("--runs", type=_count, default=3, metavar="N", help="timed runs of each query (default: 3)")
    add(
        "--conf",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a Spark setting; may be repeated",
    )
    add("--master", default=Launch.master, help="Spark master (default: %(default)s)")
    add("--no-build", action="store_true", help="use the jar in dist/ as it is")
    options = parser.parse_args(sys.argv[2:])
    for name in options.families:
        if name not in FAMILIES:
            parser.error(f"no family {name!r}; choose from {', '.join(FAMILIES)}")
    return options


def _text(arguments: list[str]) -> None:
    description = "Time the text plug-in against fenic, and against Spark with pandas UDFs."
    parser = argparse.ArgumentParser(prog="dev/bench text", description=description)
    add = parser.add_argument
    add("--scale", type=_positive, default=1.0, metavar="N", help="table sizes (default: 1)")
    add(
        "--runs",
        type=_count,
        default=3,
        metavar="N",
        help="runs to take the median of (default: 3)",
    )
    add("--no-build", action="store_true", help="use the jar in dist/ as it is")
    options = parser.parse_args(arguments)
    virtualenv.enter()
    from firesteel_dev.bench.text import race

    prerequisites.require(prerequisites.JDK, prerequisites.CARGO)
    if not options.no_build:
        jar.build()
    race.run(options.scale, options.runs)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="dev/bench", description=__doc__)
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("--scale", type=_positive, default=1.0, metavar="N", help="scale factor (default: 1)")
    add(
        "--engines",
        type=_engines,
        default=list(ENGINES),
        metavar="LIST",
        help=f"engines to run (default: {','.join(ENGINES)})",
    )
    add("--queries", type=_words, metavar="LIST", help="such as 1,6,q21 (default: all)")
    add(
        "--conf",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a Spark setting for every engine, overriding the benchmark's own; may be repeated",
    )
    add("--master", default=Launch.master, help="Spark master (default: %(default)s)")
    add(
        "--runs",
        type=_count,
        default=1,
        metavar="N",
        help="times to run each query; the table shows the median (default: 1)",
    )
    add(
        "--timeout",
        type=_positive,
        default=1800.0,
        metavar="SECONDS",
        help="give up on a query after this long (default: 1800)",
    )
    add("--json", type=Path, metavar="PATH", help="results file (default: a new one in the cache)")
    add("--plans", type=Path, metavar="DIR", help="save each final plan with its SQL metrics")
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="take the answers and times of engines that are not run from this earlier --json",
    )
    add("--no-build", action="store_true", help="use the jar in dist/ as it is")
    add(
        "--require-native",
        action="store_true",
        help="fail if Firesteel leaves an operator or an expression to the JVM",
    )
    options = parser.parse_args()

    suite = SUITES[options.suite]
    try:
        options.queries = suite.select(options.queries or list(suite.query_names))
    except DevError as error:
        parser.error(str(error))
    if options.require_native and FIRESTEEL.name not in options.engines:
        parser.error("--require-native needs firesteel among --engines")
    if options.json and options.json.is_dir():
        parser.error(f"--json needs a file, but {options.json} is a folder")
    return options


def _positive(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return number


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _words(text: str) -> list[str]:
    if words := text.replace(",", " ").split():
        return words
    raise argparse.ArgumentTypeError("the list is empty")


def _engines(text: str) -> list[str]:
    names = _words(text)
    for name in names:
        if name not in ENGINES:
            raise argparse.ArgumentTypeError(
                f"no engine {name!r}; choose from {', '.join(ENGINES)}"
            )
    return [name for name in ENGINES if name in names]


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    # spark-submit drops other keys with no more than a line in its log.
    if not equals or not key.startswith("spark."):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form spark.KEY=VALUE")
    return key, value
