"""Without a command, print the flags that turn Firesteel on in spark-submit."""

import argparse
import logging
import shlex
import sys
from pathlib import Path

from firesteel import EXTENSION, UnsupportedSparkError, enable, jar, statements


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m firesteel", description=__doc__)
    parser.add_argument("--spark", metavar="VERSION", help="(default: the installed PySpark's)")
    compare = parser.add_subparsers(dest="command").add_parser(
        "compare",
        help="run your queries with Firesteel on and off",
        description="Run each query of a file with Firesteel on and off, and compare the rows. "
        "Other statements run once, on Spark. Exits with 1 on a difference or a failure.",
    )
    compare.add_argument("file", type=Path, help="statements in UTF-8, each ending in a semicolon")
    compare.add_argument("--master", help="the Spark master")
    compare.add_argument(
        "--conf",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a Spark setting",
    )
    compare.add_argument(
        "--runs",
        type=int,
        choices=range(1, 100),
        default=2,
        metavar="N",
        help="runs of each query, of which the fastest counts (default: 2)",
    )
    options = parser.parse_args()
    try:
        if options.command:
            return _compare(options)
        print(
            shlex.join(
                ["--jars", str(jar(options.spark)), "--conf", f"spark.sql.extensions={EXTENSION}"]
            )
        )
        return 0
    except (UnsupportedSparkError, OSError) as error:
        parser.exit(2, f"firesteel: {error}\n")
    except (statements.SqlFileError, UnicodeDecodeError) as error:
        parser.exit(2, f"firesteel: {options.file}: {error}\n")


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    return key, value


def _compare(options: argparse.Namespace) -> int:
    found = list(statements.split(options.file.read_text(encoding="utf-8-sig")))
    if not found:
        raise statements.SqlFileError("the file has no statement")
    jar()
    from pyspark.sql import SparkSession

    from firesteel.compare import compare

    # PySpark would log each failure as a page of JSON, and the report has it in one line.
    logging.disable(logging.ERROR)
    master = {"spark.master": options.master} if options.master else {}
    builder = SparkSession.builder.appName("firesteel compare")
    with enable(builder.config(map=dict(options.conf) | master)).getOrCreate() as spark:
        return 0 if compare(spark, found, options.runs) else 1


sys.exit(main())
