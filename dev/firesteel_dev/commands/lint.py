"""Check formatting and lints: rustfmt, clippy, scalafmt, ruff and mypy.

The part `workflows` runs actionlint, which it fetches with micromamba.
"""

import argparse
from collections.abc import Callable
from functools import partial

from firesteel_dev.commands import checks, parts
from firesteel_dev.commands.checks import Check
from firesteel_dev.console import run
from firesteel_dev.files import ROOT
from firesteel_dev.toolchain import conda, maven, virtualenv
from firesteel_dev.toolchain import prerequisites as tools
from firesteel_dev.toolchain.cargo import WORKSPACES, claim_target

NEEDS = {
    "rust": (tools.CARGO, tools.RUSTFMT, tools.CLIPPY, tools.C_COMPILER),
    "scala": (tools.JDK, tools.MAVEN),
    "python": (),
    "workflows": (),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/lint", description=__doc__)
    parts.add_argument(parser, list(NEEDS))
    parser.add_argument(
        "--fix", action="store_true", help="format the sources instead of checking them"
    )
    options = parser.parse_args()
    chosen = [part for part in NEEDS if part in options.parts]
    tools.require(*(tool for part in chosen for tool in NEEDS[part]))
    steps = FIXES if options.fix else CHECKS
    checks.run([Check(part, step) for part in chosen for step in steps[part]], at_once=1)


def _clippy() -> None:
    with claim_target() as cargo:
        scope = ("--release", "--locked", "--workspace", "--all-targets")
        for manifest in WORKSPACES:
            cargo.run(
                "clippy", "clippy", *scope, "--manifest-path", manifest, "--", "-D", "warnings"
            )


def _rustfmt(*options: str) -> None:
    for manifest in WORKSPACES:
        run("rustfmt", ["cargo", "fmt", "--all", "--manifest-path", manifest, *options], ROOT)


def _python_tool(*words: str) -> None:
    run(" ".join(words), [virtualenv.program("python"), "-m", *words], ROOT)


def _actionlint() -> None:
    run("actionlint", [conda.prefix("actionlint", "1") / "bin" / "actionlint"], ROOT)


CHECKS: dict[str, list[Callable[[], None]]] = {
    "rust": [partial(_rustfmt, "--check"), _clippy],
    "scala": [partial(maven.run, "scalafmt", "-q", "spotless:check")],
    "python": [
        partial(_python_tool, "ruff", "check"),
        partial(_python_tool, "ruff", "format", "--check"),
        partial(_python_tool, "mypy", "--strict"),
    ],
    "workflows": [_actionlint],
}
FIXES: dict[str, list[Callable[[], None]]] = {
    "rust": [_rustfmt],
    "scala": [partial(maven.run, "scalafmt", "-q", "spotless:apply")],
    "python": [
        partial(_python_tool, "ruff", "check", "--fix-only"),
        partial(_python_tool, "ruff", "format"),
    ],
    "workflows": [],
}
