"""The parts of dev/test that need the table libraries."""

import csv
import os
import tempfile
from functools import partial
from pathlib import Path

from firesteel_dev.commands import runtimes
from firesteel_dev.commands.checks import Check
from firesteel_dev.files import ROOT
from firesteel_dev.spark import launch
from firesteel_dev.spark.libraries import LIBRARIES
from firesteel_dev.spark.stacks import Stack
from firesteel_dev.toolchain import jar, maven

QUICK_SETTINGS = {"spark.databricks.delta.snapshotPartitions": "1"}


def checks(stack: Stack) -> list[Check]:
    """One for each library, since a Spark session has only one default catalog."""
    return [
        Check(f"{library} of {stack.name}", partial(_test, stack, library), [stack.build])
        for library in stack.versions
    ]


def releases() -> None:
    """Compares the digests in each releases.csv with those of the builds on Maven."""
    with tempfile.NamedTemporaryFile("w") as listing:
        for file in sorted(ROOT.glob("table-formats/*/releases.csv")):
            for row in csv.DictReader(file.read_text().splitlines()):
                print(row["artifact"], maven.fetch(row["artifact"]), file=listing, flush=True)
        options = ["-Dsuites=io.firesteel.tables.KnownReleasesSuite"]
        maven.run("Known releases", "test", *options, f"-Dfiresteel.releases={listing.name}")


def _test(stack: Stack, library: str) -> None:
    """The classes are those of the jar for the stack's line, run on its own patch release."""
    runtimes.compile_tests(stack.build)
    random_tables, *others = LIBRARIES[library].suites
    suites = ["Release", random_tables, *(others if stack.is_full else ())]
    with tempfile.TemporaryDirectory(prefix="firesteel-tables-") as warehouse:
        plain = launch.Launch(settings={"spark.sql.extensions": launch.EXTENSION})
        added = stack.added_to(plain, Path(warehouse), library).with_settings(QUICK_SETTINGS)
        properties = {
            "spark.version": stack.spark,
            "suites": ",".join(f"io.firesteel.tables.{name}Suite" for name in suites),
            "firesteel.library": f"{library}:{stack.versions[library]}",
            "firesteel.libraries": os.pathsep.join(map(str, added.libraries)),
            "firesteel.librarySettings": ";".join(map("=".join, added.settings.items())),
        }
        maven.run(
            f"{library.capitalize()} {stack.versions[library]} on Spark {stack.spark}",
            "scalatest:test",
            *jar.maven_options(stack.build),
            *(f"-D{key}={value}" for key, value in properties.items()),
        )
