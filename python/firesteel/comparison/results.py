"""Whether two results are the same, as far as Spark defines them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

# The last bits of floating-point sums depend on the order of their terms, on Spark too.
TOLERANCE = 1e-9


class _SplitRow(NamedTuple):
    """A row, with the part that must match exactly and the floats that need only be close."""

    exact: str
    floats: list[float]
    row: Any

    def matches(self, other: "_SplitRow") -> bool:
        pairs = zip(self.floats, other.floats, strict=True)
        return self.exact == other.exact and all(
            math.isclose(mine, theirs, rel_tol=TOLERANCE) for mine, theirs in pairs
        )


def difference(expected: Sequence[Any], actual: Sequence[Any]) -> str | None:
    """Describes the first difference, if there is one. The order of the rows plays no part."""
    if len(expected) != len(actual):
        return f"Spark gives {len(expected)} rows, Firesteel {len(actual)}"
    for on_spark, on_firesteel in zip(_in_order(expected), _in_order(actual), strict=True):
        if not on_spark.matches(on_firesteel):
            return f"Spark gives {on_spark.row}, Firesteel {on_firesteel.row}"
    return None


def _in_order(rows: Sequence[Any]) -> list[_SplitRow]:
    split_rows = []
    for row in rows:
        floats: list[float] = []
        split_rows.append(_SplitRow(_exact_part(row, floats), floats, row))
    return sorted(split_rows, key=_sort_key)


def _sort_key(split: _SplitRow) -> tuple[str, list[float], list[float]]:
    # Rounding keeps the last bits of one float from deciding the order before the next float does.
    rounded = [float(f"{number:.6e}") for number in split.floats]
    return split.exact, rounded, split.floats


def _exact_part(value: Any, floats: list[float]) -> str:
    """The text of a value without its finite floats, which are added to `floats`."""
    if isinstance(value, float) and math.isfinite(value):
        floats.append(value)
        return "#"
    if isinstance(value, dict):
        return _exact_part(sorted(value.items(), key=lambda entry: repr(entry[0])), floats)
    if isinstance(value, list | tuple):
        return "[" + ",".join(_exact_part(item, floats) for item in value) + "]"
    return repr(value)
