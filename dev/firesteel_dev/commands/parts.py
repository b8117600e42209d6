"""Choosing among the project's languages, for the commands that work on each in turn."""

import argparse
from collections.abc import Sequence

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
