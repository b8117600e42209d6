"""Checks a DataFrame with Firesteel on and off. Its rows stay on the executors."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as f
from pyspark.sql import types as t

from firesteel.comparison.results import TOLERANCE
from firesteel.sessions import ABSENT, in_a_session_of_its_own, is_installed, reasons, switched

FAILURES = (PySparkException, Py4JJavaError)
SHOWN_ROWS = 5
SHOWN_CHARACTERS = 40
SHOWN_ROW_CHARACTERS = 200


@dataclass(frozen=True)
class Comparison:
    """Is true unless the outcome is `DIFFERENT` or `FAILED`. The others are `same` and `varies`."""

    outcome: str
    details: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.outcome not in ("DIFFERENT", "FAILED")

    def __str__(self) -> str:
        return "\n    ".join([self.outcome, *self.details])


@dataclass(frozen=True)
class Attempt:
    """One run: its rows, which the executors or a table hold, or else its error."""

    rows: DataFrame | str
    seconds: float = 0
    reasons: list[str] = field(default_factory=list)


def check(frame: DataFrame) -> Comparison:
    """Runs a DataFrame with Firesteel off and on, and prints how the results compare."""
    if not is_installed(frame.sparkSession):
        raise RuntimeError(ABSENT)
    frame = in_a_session_of_its_own(frame)

    def attempt(is_on: bool) -> Attempt:
        with switched(frame.sparkSession, is_on):
            # A DataFrame keeps its first plan, so each run needs a new one.
            fresh = frame.select("*")
            began = time.perf_counter()
            try:
                rows = fresh.localCheckpoint()
            except FAILURES as error:
                return Attempt(summary(error))
            return Attempt(rows, time.perf_counter() - began, reasons(fresh) if is_on else [])

    with switched(frame.sparkSession, is_on=False):
        comparison = judge(attempt)
    print(comparison)
    return comparison


def judge(attempt: Callable[[bool], Attempt]) -> Comparison:
    """`attempt` runs with Firesteel on or off. The session must have it off for the rest."""
    off, on = attempt(False), attempt(True)
    if lines := _differences(off.rows, on.rows):
        if _differences(off.rows, attempt(False).rows):
            return Comparison("varies", ["Spark's own answer changes from run to run"])
        return Comparison("DIFFERENT", lines)
    if isinstance(on.rows, str):
        return Comparison("FAILED", [f"on both: {off.rows}"])
    times = describe_times(on.rows.count(), off.seconds, on.seconds)
    return Comparison("same", [times, *(f"on Spark: {reason}" for reason in on.reasons)])


def describe_times(rows: int, off: float, on: float) -> str:
    return f"{rows} rows; Spark {off:.2f} s, Firesteel {on:.2f} s, {off / on:.1f}x"


def summary(error: Exception) -> str:
    cause = error.java_exception.toString() if isinstance(error, Py4JJavaError) else error
    return str(cause).strip().partition("\n")[0]


def condition(error: str | None) -> str | None:
    return error and next(iter(re.findall(r"\[([A-Z_0-9.]+)\]", error)), "unnamed")


def _differences(off: DataFrame | str, on: DataFrame | str) -> list[str]:
    if isinstance(off, str) or isinstance(on, str):
        errors = [side if isinstance(side, str) else None for side in (off, on)]
        if condition(errors[0]) == condition(errors[1]):
            return []
        return [f"Spark gives {errors[0] or 'rows'}; Firesteel gives {errors[1] or 'rows'}"]
    if off.schema.simpleString() != on.schema.simpleString():
        return [f"Spark gives {off.schema.simpleString()}, Firesteel {on.schema.simpleString()}"]
    return differing_rows(off, on)


def differing_rows(off: DataFrame, on: DataFrame) -> list[str]:
    """A few of the rows that only one side has. Order and the last bits of floats play no part."""
    # Equal rows cancel out, so that few are left to be paired by their floats.
    signed = _parts(off, 1).unionByName(_parts(on, -1)).groupBy("shape", "numbers")
    surplus = signed.agg(f.sum("sign").alias("surplus"), f.min("text").alias("text"))
    left = surplus.where("surplus != 0").withColumn(
        "_", f.explode(f.array_repeat(f.lit(0), f.abs("surplus").cast("int")))
    )
    side = f.col("surplus") > 0
    roughly = f.col("numbers").cast("array<float>")
    in_order = Window.partitionBy("shape", side).orderBy(roughly, "numbers")
    pairs = left.withColumn("rank", f.row_number().over(in_order)).groupBy("shape", "rank")
    row = f.struct("numbers", "text")
    paired = pairs.agg(f.min(f.when(side, row)).alias("off"), f.min(f.when(~side, row)).alias("on"))
    each_is_close = f.zip_with("off.numbers", "on.numbers", _is_close)
    is_same = f.coalesce(f.forall(each_is_close, lambda close: close), f.lit(False))
    shown = paired.where(~is_same).select("off.text", "on.text").take(SHOWN_ROWS)
    return [
        f"only {engine} gives ({text})"
        for texts in shown
        for engine, text in zip(("Spark", "Firesteel"), texts, strict=True)
        if text is not None
    ]


def _is_close(one: Column, other: Column) -> Column:
    return f.abs(one - other) <= TOLERANCE * f.greatest(f.abs(one), f.abs(other))


def _parts(frame: DataFrame, sign: int) -> DataFrame:
    """Each row as its shape, its finite floats and a short text."""
    names = [f"c{index}" for index in range(len(frame.columns))]
    fields = [
        t.StructField(name, field.dataType) for name, field in zip(names, frame.schema, strict=True)
    ]
    row, of = f.struct(*names), t.StructType(fields)
    cells = [f.coalesce(f.col(name).cast("string"), f.lit("NULL")) for name in names]
    short = [f.substring(cell.cast("binary").cast("string"), 1, SHOWN_CHARACTERS) for cell in cells]
    return frame.toDF(*names).select(
        _shape(row, of).alias("shape"),
        _numbers(row, of).alias("numbers"),
        f.substring(f.concat_ws(", ", *short), 1, SHOWN_ROW_CHARACTERS).alias("text"),
        f.lit(sign).alias("sign"),
    )


def _is_finite(number: Column) -> Column:
    return f.abs(number) < float("inf")


def _entries(value: Column, of: t.MapType) -> tuple[Column, t.ArrayType]:
    """A map as an array, in the order of its keys."""
    entry = t.StructType([t.StructField("key", of.keyType), t.StructField("value", of.valueType)])

    def by_key(one: Column, other: Column) -> Column:
        first, second = (each["key"].cast("string").cast("binary") for each in (one, other))
        return f.when(first < second, -1).when(first > second, 1).otherwise(0)

    return f.array_sort(f.map_entries(value), by_key), t.ArrayType(entry)


def _members(value: Column, of: t.StructType) -> list[tuple[Column, t.DataType]]:
    """By position, since names may repeat."""
    numbered = t.StructType([t.StructField(f"m{i}", m.dataType) for i, m in enumerate(of)])
    return [(value.cast(numbered)[member.name], member.dataType) for member in numbered]


def _shape(value: Column, of: t.DataType) -> Column:
    """A value without its finite floats, of a type that Spark can group and sort."""
    if isinstance(of, t.FloatType | t.DoubleType):
        return f.when(_is_finite(value), 0.0).otherwise(value)
    if isinstance(of, t.MapType):
        return _shape(*_entries(value, of))
    if isinstance(of, t.ArrayType):
        return f.transform(value, lambda element: _shape(element, of.elementType))
    if isinstance(of, t.StructType):
        return f.struct(value.isNull(), *(_shape(*member) for member in _members(value, of)))
    if isinstance(of, t.NumericType | t.BooleanType | t.BinaryType | t.TimestampType):
        return value
    # Bytes have no collation.
    return value.cast("string").cast("binary")


def _numbers(value: Column, of: t.DataType) -> Column:
    none = f.array().cast("array<double>")
    if isinstance(of, t.FloatType | t.DoubleType):
        return f.when(_is_finite(value), f.array(value.cast("double"))).otherwise(none)
    if isinstance(of, t.MapType):
        return _numbers(*_entries(value, of))
    if isinstance(of, t.ArrayType):
        nested = f.transform(value, lambda element: _numbers(element, of.elementType))
        return f.coalesce(f.flatten(nested), none)
    if isinstance(of, t.StructType):
        return f.concat(none, *(_numbers(*member) for member in _members(value, of)))
    return none
