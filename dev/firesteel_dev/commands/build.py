"""Build the Firesteel jar, with the native library inside, and print its path."""

import argparse

from firesteel_dev import jar


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/build", description=__doc__)
    parser.add_argument(
        "--spark",
        choices=[*jar.SPARK_LINES, "all"],
        default=jar.DEFAULT_SPARK_LINE,
        help="the Spark version to build for (default: %(default)s)",
    )
    chosen = parser.parse_args().spark
    print(*jar.build(*(jar.SPARK_LINES if chosen == "all" else [chosen])), sep="\n")
