"""Build Firesteel and run its tests: Cargo's, ScalaTest's, and pytest's on the built jar.

These use Spark 4.1. The part `versions` builds all five jars, and runs a quick set on other Sparks.
"""

import argparse
from collections.abc import Callable
from functools import partial

from firesteel_dev import bundle, jar, maven, prerequisites, suites, virtualenv
from firesteel_dev.cargo import WORKSPACES, claim_target
from firesteel_dev.commands import parts
from firesteel_dev.console import run
from firesteel_dev.files import ROOT

QUICK_SET = ("SqlCases", "Tpch", "Explanation")


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/test", description=__doc__)
    parts.add_argument(parser, [*parts.PARTS, "versions"])
    parser.add_argument(
        "--spark",
        action="append",
        choices=jar.SPARK_LINES,
        help="where the quick set runs; may be repeated (default: the oldest and the newest)",
    )
    parser.add_argument("-k", metavar="EXPRESSION", help="run only the pytest tests that match")
    options = parser.parse_args()
    if options.k and "python" not in options.parts:
        parser.error("-k applies only to the python part")

    if "python" in options.parts:
        jar.build()
    elif {"scala", "versions"} & set(options.parts):
        prerequisites.require(*prerequisites.BUILD_TOOLS)
    else:
        prerequisites.require(prerequisites.CARGO, prerequisites.C_COMPILER)
    tests: dict[str, Callable[[], None]] = {
        "rust": _rust,
        "scala": _scala,
        "python": partial(_python, options.k),
        "versions": partial(_versions, options.spark or [jar.SPARK_LINES[0], jar.SPARK_LINES[-1]]),
    }
    parts.run_all(test for part, test in tests.items() if part in options.parts)


def _rust() -> None:
    with claim_target() as cargo:
        for manifest in WORKSPACES:
            scope = ("--release", "--locked", "--workspace", "--manifest-path", manifest)
            cargo.run("Rust tests", "test", *scope)


def _scala() -> None:
    bundle.build()
    maven.run("Scala tests", "test")


def _versions(spark_lines: list[str]) -> None:
    jar.build(*jar.SPARK_LINES)
    options = [
        "-Dsuites=" + ",".join(f"io.firesteel.{name}Suite" for name in QUICK_SET),
        f"-Dfiresteel.sparkTests={suites.spark_test_jar()}",
        f"-Dfiresteel.tpch={suites.TPCH.data(0.01)}",
    ]
    for line in spark_lines:
        maven.run(f"The quick set on Spark {line}", "test", f"-Dspark.line={line}", *options)


def _python(expression: str | None) -> None:
    selection = ["-k", expression] if expression else []
    run("Python tests", [virtualenv.program("python"), "-m", "pytest", *selection], ROOT)
