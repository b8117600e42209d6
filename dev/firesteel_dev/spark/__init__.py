"""Starting Spark, running queries on it, and reading and comparing its answers and plans."""
