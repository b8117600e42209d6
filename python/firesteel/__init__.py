"""Firesteel for PySpark: `firesteel.enable(SparkSession.builder).getOrCreate()`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from firesteel.jars import UnsupportedSparkError, jar
from firesteel.sessions import EXTENSION, enable, reasons

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from firesteel.comparison.dataframes import Comparison

__all__ = ["EXTENSION", "UnsupportedSparkError", "compare", "enable", "jar", "reasons"]


def compare(frame: DataFrame) -> Comparison:
    """Runs a DataFrame with Firesteel off and on, and prints how the results compare."""
    # This imports PySpark, which the rest of the package can do without.
    from firesteel.comparison import dataframes

    return dataframes.check(frame)
