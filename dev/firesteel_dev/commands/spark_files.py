"""Run Spark's own SQL test files with Firesteel on and off, and count the outcomes."""

import argparse

from firesteel_dev import suites
from firesteel_dev.toolchain import bundle, maven, prerequisites

MODES = {"on": "true", "off": "false", "both": "true,false"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/spark-files", description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default=".", help="a regular expression for the files' names"
    )
    parser.add_argument("--ansi", choices=MODES, default="both", help="(default: %(default)s)")
    options = parser.parse_args()
    prerequisites.require(*prerequisites.BUILD_TOOLS)
    bundle.build()
    maven.run(
        "Spark's SQL test files",
        "-q",
        "test",
        "-Dsuites=io.firesteel.upstream.SparkFilesSuite",
        f"-Dfiresteel.sparkTests={suites.spark_test_jar()}",
        f"-Dfiresteel.files={options.pattern}",
        f"-Dfiresteel.ansi={MODES[options.ansi]}",
    )
