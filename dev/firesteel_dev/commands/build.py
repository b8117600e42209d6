"""Build the Firesteel jar, with the native library inside, and print its path."""

import argparse

from firesteel_dev import jar


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/build", description=__doc__)
    parser.add_argument(
        "--spark",
        choices=jar.SPARK_LINES,
        default=jar.DEFAULT_SPARK_LINE,
        help="the Spark version to build for (default: %(default)s)",
    )
    print(jar.build(parser.parse_args().spark))
