"""Starts `on_pandas`, which workers must import by name to keep its tools between batches."""

import sys

from firesteel_dev.bench.scenarios.text import on_pandas

if __name__ == "__main__":
    on_pandas.main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
