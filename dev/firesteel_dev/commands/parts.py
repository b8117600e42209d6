"""Choosing among the project's languages, for the commands that work on each in turn."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from firesteel_dev.console import DevError, say

PARTS = ("rust", "scala", "python")


def add_argument(
    parser: argparse.ArgumentParser, parts: Sequence[str] = PARTS, default: Sequence[str] = PARTS
) -> None:
    def part(text: str) -> str:
        if text not in parts:
            raise argparse.ArgumentTypeError(f"no part {text!r}; choose from {', '.join(parts)}")
        return text

    # Before Python 3.12, `choices` rejects an empty list of positional arguments.
    parser.add_argument(
        "parts",
        nargs="*",
        type=part,
        default=default,
        metavar="PART",
        help=f"any of {', '.join(parts)} (default: {', '.join(default)})",
    )


def run_side_by_side(*sequences: Iterable[Callable[[], None]]) -> None:
    """Runs each sequence of checks in order, on a thread of its own.

    A sequence goes on after a failure, so that one run shows everything there is to mend.
    """
    with ThreadPoolExecutor(len(sequences)) as pool:
        failed = [failure for failures in pool.map(_failures, sequences) for failure in failures]
    if failed:
        raise DevError("\n       ".join(failed))
    say("All passed.")


def _failures(checks: Iterable[Callable[[], None]]) -> list[str]:
    failed = []
    for check in checks:
        try:
            check()
        except DevError as error:
            failed.append(str(error))
    return failed
