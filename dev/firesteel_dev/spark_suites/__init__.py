"""Running the suites of Spark's own test jars, with Firesteel on."""
