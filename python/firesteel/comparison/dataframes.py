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
    """An outcome, such as `same` or `varies`. It is false for `DIFFERENT` and `FAILED`."""

    outcome: str
    details: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.outcome not in ("DIFFERENT", "FAILED")

    def __str__(self) -> str:
        return "\n    ".join([self.outcome, *self.details])


@dataclass(frozen=True)
class Attempt:
    """One run. `rows` is its result, held by the executors or a table, or its error's text."""

    rows: DataFrame | str
    seconds: float = 0
    reasons: list[str] = field(default_factory=list)


def check(df: DataFrame) -> Comparison:
    """Runs a DataFrame with Firesteel off and on, and prints how the results compare."""
    if not is_installed(df.sparkSession):
        raise RuntimeError(ABSENT)
    df = in_a_session_of_its_own(df)

    def attempt(is_on: bool) -> Attempt:
        with switched(df.sparkSession, is_on):
            # A DataFrame keeps its first plan, so each run needs a new one.
            fresh = df.select("*")
            began = time.perf_counter()
            try:
                rows = fresh.localCheckpoint()
            except FAILURES as error:
                return Attempt(summary(error))
            return Attempt(rows, time.perf_counter() - began, reasons(fresh) if is_on else [])

    with switched(df.sparkSession, is_on=False):
        comparison = compare_attempts(attempt)
    print(comparison)
    return comparison


def compare_attempts(attempt: Callable[[bool], Attempt]) -> Comparison:
    """Calls `attempt` with False and with True, for Firesteel off and on, and compares the two.

    The caller must have switched Firesteel off, so that Spark alone runs the comparison.
    """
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
    """Spark's name for an error, such as `DIVIDE_BY_ZERO`."""
    if not error:
        return error
    named = re.search(r"\[([A-Z_0-9.]+)\]", error)
    return named[1] if named else "unnamed"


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
    pairs = _paired_by_floats(_unmatched_rows(off, on))
    each_is_close = f.zip_with("off.floats", "on.floats", _is_close)
    # A row without a partner gives null, and so counts as a difference.
    is_same = f.coalesce(f.forall(each_is_close, lambda close: close), f.lit(False))
    shown = pairs.where(~is_same).select("off.text", "on.text").take(SHOWN_ROWS)
    return [
        f"only {engine} gives ({text})"
        for texts in shown
        for engine, text in zip(("Spark", "Firesteel"), texts, strict=True)
        if text is not None
    ]


def _unmatched_rows(off: DataFrame, on: DataFrame) -> DataFrame:
    """The rows without an exact match on the other side. `surplus` is positive for Spark's."""
    both = _split_rows(off, sign=1).unionByName(_split_rows(on, sign=-1))
    counted = both.groupBy("exact", "floats").agg(
        f.sum("sign").alias("surplus"), f.min("text").alias("text")
    )
    one_row_per_copy = f.explode(f.array_repeat(f.lit(0), f.abs("surplus").cast("int")))
    return counted.where("surplus != 0").withColumn("_", one_row_per_copy)


def _paired_by_floats(unmatched: DataFrame) -> DataFrame:
    """Among rows with equal exact parts, pairs each side's n-th in the order of their floats."""
    is_from_spark = f.col("surplus") > 0
    # Rounding keeps the last bits of one float from deciding the order before the next float does.
    rounded = f.col("floats").cast("array<float>")
    in_order = Window.partitionBy("exact", is_from_spark).orderBy(rounded, "floats")
    ranked = unmatched.withColumn("rank", f.row_number().over(in_order))
    row = f.struct("floats", "text")
    return ranked.groupBy("exact", "rank").agg(
        f.min(f.when(is_from_spark, row)).alias("off"),
        f.min(f.when(~is_from_spark, row)).alias("on"),
    )


def _is_close(one: Column, other: Column) -> Column:
    return f.abs(one - other) <= TOLERANCE * f.greatest(f.abs(one), f.abs(other))


def _split_rows(df: DataFrame, sign: int) -> DataFrame:
    """Splits each row into a part to compare exactly, its finite floats, and a text to show."""
    names = [f"c{index}" for index in range(len(df.columns))]
    fields = [
        t.StructField(name, field.dataType) for name, field in zip(names, df.schema, strict=True)
    ]
    row, data_type = f.struct(*names), t.StructType(fields)
    cells = [f.coalesce(f.col(name).cast("string"), f.lit("NULL")) for name in names]
    short = [f.substring(cell.cast("binary").cast("string"), 1, SHOWN_CHARACTERS) for cell in cells]
    return df.toDF(*names).select(
        _exact_part(row, data_type).alias("exact"),
        _floats(row, data_type).alias("floats"),
        f.substring(f.concat_ws(", ", *short), 1, SHOWN_ROW_CHARACTERS).alias("text"),
        f.lit(sign).alias("sign"),
    )


def _is_finite(number: Column) -> Column:
    return f.abs(number) < float("inf")


def _entries(value: Column, data_type: t.MapType) -> tuple[Column, t.ArrayType]:
    """A map as an array, in the order of its keys."""
    entry = t.StructType(
        [t.StructField("key", data_type.keyType), t.StructField("value", data_type.valueType)]
    )

    def by_key(one: Column, other: Column) -> Column:
        first, second = (each["key"].cast("string").cast("binary") for each in (one, other))
        return f.when(first < second, -1).when(first > second, 1).otherwise(0)

    return f.array_sort(f.map_entries(value), by_key), t.ArrayType(entry)


def _fields(value: Column, data_type: t.StructType) -> list[tuple[Column, t.DataType]]:
    """The fields of a struct with their types, taken by position since names may repeat."""
    numbered = t.StructType([t.StructField(f"m{i}", m.dataType) for i, m in enumerate(data_type)])
    return [(value.cast(numbered)[member.name], member.dataType) for member in numbered]


def _exact_part(value: Column, data_type: t.DataType) -> Column:
    """A value without its finite floats, of a type that Spark can group and sort."""
    if isinstance(data_type, t.FloatType | t.DoubleType):
        return f.when(_is_finite(value), 0.0).otherwise(value)
    if isinstance(data_type, t.MapType):
        return _exact_part(*_entries(value, data_type))
    if isinstance(data_type, t.ArrayType):
        return f.transform(value, lambda element: _exact_part(element, data_type.elementType))
    if isinstance(data_type, t.StructType):
        return f.struct(
            value.isNull(), *(_exact_part(*member) for member in _fields(value, data_type))
        )
    if isinstance(data_type, t.NumericType | t.BooleanType | t.BinaryType | t.TimestampType):
        return value
    # As bytes, strings that are equal only under their collation still differ.
    return value.cast("string").cast("binary")


def _floats(value: Column, data_type: t.DataType) -> Column:
    """The finite floats of a value at any depth, as one array."""
    none = f.array().cast("array<double>")
    if isinstance(data_type, t.FloatType | t.DoubleType):
        return f.when(_is_finite(value), f.array(value.cast("double"))).otherwise(none)
    if isinstance(data_type, t.MapType):
        return _floats(*_entries(value, data_type))
    if isinstance(data_type, t.ArrayType):
        nested = f.transform(value, lambda element: _floats(element, data_type.elementType))
        return f.coalesce(f.flatten(nested), none)
    if isinstance(data_type, t.StructType):
        return f.concat(none, *(_floats(*member) for member in _fields(value, data_type)))
    return none
