"""Choosing among the project's languages, for the commands that work on each in turn."""

import argparse
from collections.abc import Callable, Iterable, Sequence

from firesteel_dev.console import DevError, say

PARTS = ("rust", "scala", "python")


def add_argument(parser: argparse.ArgumentParser, parts: Sequence[str] = PARTS) -> None:
    def part(text: str) -> str:
        if text not in parts:
            raise argparse.ArgumentTypeError(f"no part {text!r}; choose from {', '.join(parts)}")
        return text

    # Before Python 3.12, `choices` rejects an empty list of positional arguments.
    parser.add_argument(
        "parts",
        nargs="*",
        type=part,
        default=parts,
        metavar="PART",
        help=f"any of {', '.join(parts)} (default: all)",
    )


def run_all(checks: Iterable[Callable[[], None]]) -> None:
    """Goes on after a failure, so that one run shows everything there is to mend."""
    failed = []
    for check in checks:
        try:
            check()
        except DevError as error:
            failed.append(str(error))
    if failed:
        raise DevError("\n       ".join(failed))
    say("All passed.")
