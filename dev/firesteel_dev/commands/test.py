"""Build Firesteel and run its tests: Cargo's, ScalaTest's, and pytest's on the built jar.

These use Spark 4.1. The part `versions` runs a quick set on other Sparks, `runtimes` the same on
their oldest patch releases and other Javas, `lakehouse` the tests with the table libraries,
`faults` generated plans that lose shuffle files and tasks, `suites` a sample of Spark's own,
`cases` only the SQL cases, `releases` the digests of the libraries' known builds, and `arm` the
library for ARM under emulation.
Long suites run a seeded sample; dev/test-long runs them in full.
"""

import argparse
import os
from functools import partial

from firesteel_dev.commands import checks, lakehouse, parts, progress, runtimes, spark_suites
from firesteel_dev.commands.checks import Check
from firesteel_dev.console import run
from firesteel_dev.files import ROOT
from firesteel_dev.spark import stacks
from firesteel_dev.toolchain import bundle, emulation, jar, maven, prerequisites, virtualenv
from firesteel_dev.toolchain.cargo import WORKSPACES, claim_target

USUAL_PARTS = [*parts.PARTS, "versions", "lakehouse", "faults", "suites"]
SCALA_TESTS = ROOT / "spark-extension/src/test/scala/io/firesteel"
LONG_RUN = {
    "FIRESTEEL_HIVE_ROUNDS": "300",
    "FIRESTEEL_LONG": "1",
    "FIRESTEEL_MESSAGE_ROUNDS": "300",
    "FIRESTEEL_ORC_ROUNDS": "500",
    "FIRESTEEL_PLANS": "20000",
    "FIRESTEEL_RECORDS": "1000000",
    "FIRESTEEL_STREAMS": "300",
    "FIRESTEEL_TABLES": "100",
    "FIRESTEEL_TREES": "100000",
    "FIRESTEEL_VARIANT_ROUNDS": "300",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/test", description=__doc__)
    options = _parse(parser, USUAL_PARTS, default_sparks=[jar.SPARK_LINES[0], jar.SPARK_LINES[-1]])
    options.stack = options.stack or [stacks.NEWEST.name, stacks.OLD.name]
    _run(options, _checks(options, [_scala("Scala tests")]))


def main_long() -> None:
    description = "As dev/test, with the long suites in full, and on every Spark. It takes hours."
    parser = argparse.ArgumentParser(prog="dev/test-long", description=description)
    parser.add_argument(
        "--resume",
        action="store_true",
        help="record the checks that pass, and skip those that were recorded for this commit",
    )
    options = _parse(parser, [*USUAL_PARTS, "runtimes"], default_sparks=list(jar.BUILDS))
    options.stack = options.stack or list(stacks.STACKS)
    os.environ.update(LONG_RUN | dict(os.environ))
    chosen = _checks(options, _scala_in_pieces())
    _run(options, progress.remaining(chosen, ROOT) if options.resume else chosen)


def _parse(
    parser: argparse.ArgumentParser, default_parts: list[str], default_sparks: list[str]
) -> argparse.Namespace:
    parts.add_argument(
        parser, [*USUAL_PARTS, "runtimes", "cases", "releases", "arm"], default_parts
    )
    parser.add_argument(
        "--spark",
        action="append",
        choices=jar.BUILDS,
        help=f"where the quick set runs; may be repeated (default: {', '.join(default_sparks)})",
    )
    parser.add_argument(
        "--stack",
        action="append",
        choices=stacks.STACKS,
        help="the versions that lakehouse runs on; may be repeated "
        f"(default: {stacks.NEWEST.name}, {stacks.OLD.name})",
    )
    parser.add_argument(
        "--all", action="store_const", dest="stack", const=list(stacks.STACKS), help="every stack"
    )
    parser.add_argument("-k", metavar="NAME", help="run only the pytest tests or cases that match")
    options = parser.parse_args()
    if options.k and not {"python", "cases"} & set(options.parts):
        parser.error("-k applies only to the python part and to cases")
    options.spark = options.spark or default_sparks
    return options


def _run(options: argparse.Namespace, chosen: list[Check]) -> None:
    # The ARM part builds a jar of its own, so no other part may run beside it.
    if "arm" in options.parts:
        emulation.test()
    if set(options.parts) != {"arm"}:
        _run_on_host(options, chosen)


def _run_on_host(options: argparse.Namespace, chosen: list[Check]) -> None:
    if {"python", "versions", "suites"} & set(options.parts):
        jar.build()
    elif list(options.parts) == ["rust"]:
        prerequisites.require(prerequisites.CARGO, prerequisites.C_COMPILER)
    else:
        prerequisites.require(*prerequisites.BUILD_TOOLS)
        bundle.build()

    # One JVM under test keeps little more than one core busy.
    checks.run(chosen, at_once=2)


def _checks(options: argparse.Namespace, scala: list[Check]) -> list[Check]:
    """Those of the chosen parts, in the order in which they start."""
    default = [jar.DEFAULT_SPARK_LINE]
    others = [build for build in jar.BUILDS if build not in default]
    chosen_stacks = [stacks.STACKS[name] for name in options.stack]
    of_part = {
        "scala": [*scala, Check("kills and leaks", _kills_and_leaks, default)],
        "cases": [Check(f"cases {options.k or ''}", partial(_cases, options.k), default)],
        # Some of the Python tests build the jars for other Sparks.
        "python": [Check(f"python {options.k or ''}", partial(_python, options.k), others)],
        "versions": _versions(others, [build for build in options.spark if build in others]),
        "lakehouse": [check for stack in chosen_stacks for check in lakehouse.checks(stack)],
        "faults": [_faults(jar.DEFAULT_SPARK_LINE)],
        "runtimes": runtimes.checks(options.spark),
        "releases": [Check("releases", lakehouse.releases, default)],
        "suites": [Check("Spark's suites", spark_suites.sample, default)],
        "rust": [Check("rust", _rust)],
    }
    return [check for part in of_part if part in options.parts for check in of_part[part]]


def _rust() -> None:
    with claim_target() as cargo:
        for manifest in WORKSPACES:
            cargo.test(manifest)


def _scala(title: str, *selection: str) -> Check:
    return Check(title, partial(maven.run, title, "test", *selection), [jar.DEFAULT_SPARK_LINE])


def _scala_in_pieces() -> list[Check]:
    """A generated suite takes long at its full size, so each is a check of its own."""
    packages = sorted(folder.name for folder in SCALA_TESTS.iterdir() if folder.is_dir())
    written = ",".join(f"io.firesteel.{name}" for name in packages if name != "generated")
    generated = sorted(file.stem for file in SCALA_TESTS.glob("generated/*Suite.scala"))
    return [
        _scala("Scala tests", "-DmembersOnlySuites=io.firesteel", f"-DwildcardSuites={written}"),
        *(_scala(name, f"-Dsuites=io.firesteel.generated.{name}") for name in generated),
    ]


def _kills_and_leaks() -> None:
    maven.run("Kills and leaks", "test", "-Dsuites=io.firesteel.faults.FaultsSuite")


def _cases(name: str | None) -> None:
    os.environ["FIRESTEEL_CASES"] = name or ""
    maven.run("SQL cases", "test", "-Dsuites=io.firesteel.queries.SqlCasesSuite")


def _versions(packaged: list[str], tested: list[str]) -> list[Check]:
    """Packages the jars, runs the quick sets, and runs the plans with faults on the last Spark."""
    return [
        *(Check(f"jar for {build}", partial(jar.build, build), [build]) for build in packaged),
        *(
            Check(f"quick set on {build}", partial(runtimes.quick_set, build), [build])
            for build in tested
        ),
        *map(_faults, tested[-1:]),
    ]


def _faults(build: str) -> Check:
    title = f"Plans with faults on Spark {build}"
    options = [*jar.maven_options(build), "-Dsuites=io.firesteel.generated.GeneratedPlansSuite"]
    run_plans = partial(maven.run, title, "test", *options, "-Dfiresteel.faults=true")
    return Check(title, run_plans, [build])


def _python(expression: str | None) -> None:
    selection = ["-k", expression] if expression else []
    run("Python tests", [virtualenv.program("python"), "-m", "pytest", *selection], ROOT)
