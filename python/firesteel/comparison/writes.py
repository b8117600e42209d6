"""Checks `INSERT` and `CREATE TABLE AS` on empty tables in a database of their own."""

import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

from pyspark.sql import SparkSession

from firesteel.comparison import parsing
from firesteel.comparison.dataframes import FAILURES, Attempt, Comparison, compare_attempts, summary
from firesteel.sessions import reasons, switched

_PART = r"(?:\w+|`(?:[^`]|``)+`)"
_TARGET = re.compile(
    rf"""\b(?: INSERT \s+ (?:INTO|OVERWRITE) (?:\s+ TABLE)?
             | (?P<create> CREATE \s+ (?:OR \s+ REPLACE \s+)? (?:EXTERNAL \s+)? TABLE
                 (?:\s+ IF \s+ NOT \s+ EXISTS)? ) )
        \s+ (?P<name> {_PART} (?:\s*\.\s* {_PART})* )""",
    re.IGNORECASE | re.VERBOSE,
)
_LOCATION = re.compile(r"""\bLOCATION\s+(?:'[^']*'|"[^"]*")""", re.IGNORECASE)
# A table of any other kind may keep its rows elsewhere than in its own folder.
FILE_FORMATS = ("avro", "csv", "delta", "json", "orc", "parquet", "text")
PROBE = "firesteel_probe"


@dataclass(frozen=True)
class Write:
    """A statement that writes one table, cut where it names that table."""

    before: str
    table: str
    after: str
    creates: bool

    def into(self, table: str) -> str:
        return f"{self.before}{table}{self.after}"


def find(spark: SparkSession, sql: str) -> Write | None:
    """The statement as a `Write`, if it can safely be pointed at a scratch table.

    A regular expression finds the target's name. Spark's parser then confirms that, with that name
    replaced, the statement writes to nothing else.
    """
    for match in _TARGET.finditer(sql):
        before, after = sql[: match.start("name")], sql[match.end("name") :]
        if match["create"]:
            before = f"{sql[: match.start()]}CREATE TABLE "
        for rest in (after, _LOCATION.sub("", after, count=1)):
            write = Write(before, match["name"], rest, creates=bool(match["create"]))
            with suppress(*FAILURES):
                if _writes_only_its_target(spark, write):
                    return write
    return None


def _writes_only_its_target(spark: SparkSession, write: Write) -> bool:
    found = parsing.commands(spark, write.into(PROBE))
    if [node.nodeName() for node in found] == ["InsertIntoStatement"]:
        return bool(found[0].table().multipartIdentifier().mkString(".") == PROBE)
    if [node.nodeName() for node in found] != ["CreateTableAsSelect"]:
        return False
    spec = found[0].tableSpec()
    provider = spec.provider().get().lower() if spec.provider().isDefined() else "parquet"
    settings = f"{spec.optionExpression().options()} {spec.properties()}".lower()
    return (
        found[0].name().nameParts().mkString(".") == PROBE
        and provider in FILE_FORMATS
        and spec.location().isEmpty()
        and not re.search("path|location", settings)
    )


def check(spark: SparkSession, write: Write, folder: str | None = None) -> Comparison:
    """Runs a write into scratch tables with Firesteel off and on, and compares their rows.

    The user's tables are only read. The scratch database is under `folder`, or in the warehouse.
    """
    numbers = count()

    def attempt(is_on: bool) -> Attempt:
        table = f"{database}.t{next(numbers)}"
        try:
            if not write.creates:
                _create_like(spark, write.table, table)
            with switched(spark, is_on):
                began = time.perf_counter()
                result = spark.sql(write.into(table))
                seconds = time.perf_counter() - began
                return Attempt(spark.table(table), seconds, reasons(result) if is_on else [])
        except FAILURES as error:
            return Attempt(summary(error))

    with switched(spark, is_on=False), _scratch_database(spark, folder) as database:
        return compare_attempts(attempt)


def _create_like(spark: SparkSession, original: str, table: str) -> None:
    """Creates an empty table with the columns, partitions and format of `original`.

    If that is not one of `FILE_FORMATS`, the new table is Parquet and has only the same columns.
    """
    described = spark.sql(f"DESCRIBE EXTENDED {original}").collect()
    provider = {row[0]: row[1] for row in described}.get("Provider", "").lower()
    if provider in FILE_FORMATS:
        with suppress(*FAILURES):
            # `CREATE TABLE LIKE` does not accept a catalog in a table's name.
            new, old = (name.removeprefix("spark_catalog.") for name in (table, original))
            spark.sql(f"CREATE TABLE {new} LIKE {old}")
            return
    spark.sql(f"CREATE TABLE {table} USING parquet AS SELECT * FROM {original} LIMIT 0")


@contextmanager
def _scratch_database(spark: SparkSession, folder: str | None) -> Iterator[str]:
    name = f"firesteel_compare_{uuid.uuid4().hex}"
    escaped = f"{folder}/{name}".replace("\\", "\\\\").replace("'", "\\'")
    database = f"spark_catalog.{name}"
    spark.sql(f"CREATE DATABASE {database}" + (f" LOCATION '{escaped}'" if folder else ""))
    try:
        yield database
    finally:
        spark.sql(f"DROP DATABASE {database} CASCADE")
