"""Build Firesteel and run its tests: Cargo's, ScalaTest's, and pytest's on the built jar."""

import argparse
from collections.abc import Callable
from functools import partial

from firesteel_dev import jar, maven, prerequisites, virtualenv
from firesteel_dev.cargo import WORKSPACES, claim_target
from firesteel_dev.commands import parts
from firesteel_dev.console import run
from firesteel_dev.files import ROOT


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/test", description=__doc__)
    parts.add_argument(parser)
    parser.add_argument("-k", metavar="EXPRESSION", help="run only the pytest tests that match")
    options = parser.parse_args()
    if options.k and "python" not in options.parts:
        parser.error("-k applies only to the python part")

    if "python" in options.parts:
        jar.build()
    elif "scala" in options.parts:
        prerequisites.require(*prerequisites.BUILD_TOOLS)
    else:
        prerequisites.require(prerequisites.CARGO, prerequisites.C_COMPILER)
    tests: dict[str, Callable[[], None]] = {
        "rust": _rust,
        "scala": _scala,
        "python": partial(_python, options.k),
    }
    parts.run_all(test for part, test in tests.items() if part in options.parts)


def _rust() -> None:
    with claim_target() as cargo:
        for manifest in WORKSPACES:
            scope = ("--release", "--locked", "--workspace", "--manifest-path", manifest)
            cargo.run("Rust tests", "test", *scope)


def _scala() -> None:
    with claim_target() as cargo:
        maven.run("Scala tests", "test", f"-Dfiresteel.library={cargo.build_library()}")


def _python(expression: str | None) -> None:
    selection = ["-k", expression] if expression else []
    run("Python tests", [virtualenv.program("python"), "-m", "pytest", *selection], ROOT)
