"""The benchmark: engines, the race between them, its results and their table."""
