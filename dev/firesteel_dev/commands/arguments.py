"""Types of command-line arguments."""

import argparse
import math


def positive(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return number


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def words(text: str) -> list[str]:
    if words := text.replace(",", " ").split():
        return words
    raise argparse.ArgumentTypeError("the list is empty")


def setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    # spark-submit drops other keys with no more than a line in its log.
    if not equals or not key.startswith("spark."):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form spark.KEY=VALUE")
    return key, value
