"""Firesteel for PySpark: `firesteel.enable(SparkSession.builder).getOrCreate()`."""

import importlib
from typing import Any

from firesteel.jars import UnsupportedSparkError, jar
from firesteel.sessions import EXTENSION, enable, reasons

__all__ = ["EXTENSION", "UnsupportedSparkError", "enable", "jar", "reasons"]


def __getattr__(name: str) -> Any:
    """`firesteel.compare` needs PySpark, which the rest of the package can do without."""
    if name != "compare":
        raise AttributeError(f"module 'firesteel' has no attribute {name!r}")
    return importlib.import_module("firesteel.compare")
