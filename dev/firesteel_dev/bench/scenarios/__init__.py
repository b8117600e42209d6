"""The benchmarks other than the suites of queries, such as `dev/bench writes`."""
