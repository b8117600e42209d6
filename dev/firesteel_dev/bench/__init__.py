"""The benchmarks: the engines, running queries on them, and reporting the results."""
