"""Firesteel for PySpark: `firesteel.enable(SparkSession.builder).getOrCreate()`."""

from firesteel.jars import UnsupportedSparkError, jar
from firesteel.sessions import EXTENSION, enable, reasons

__all__ = ["EXTENSION", "UnsupportedSparkError", "enable", "jar", "reasons"]
