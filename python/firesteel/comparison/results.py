"""Whether two results are the same, as far as Spark defines them."""

import math
from collections.abc import Sequence
from typing import Any

# The last bits of floating-point sums depend on the order of their terms, on Spark too.
TOLERANCE = 1e-9


def difference(expected: Sequence[Any], actual: Sequence[Any]) -> str | None:
    """The order of the rows plays no part."""
    if len(expected) != len(actual):
        return f"Spark gives {len(expected)} rows, Firesteel {len(actual)}"
    for (shape, numbers, row), (other_shape, other_numbers, other) in zip(
        _in_order(expected), _in_order(actual), strict=True
    ):
        pairs = zip(numbers, other_numbers, strict=True)
        if shape != other_shape or not all(math.isclose(*p, rel_tol=TOLERANCE) for p in pairs):
            return f"Spark gives {row}, Firesteel {other}"
    return None


def _in_order(rows: Sequence[Any]) -> list[tuple[str, list[float], Any]]:
    keyed = []
    for row in rows:
        numbers: list[float] = []
        keyed.append((_shape(row, numbers), numbers, row))
    return sorted(
        keyed, key=lambda entry: (entry[0], [float(f"{n:.6e}") for n in entry[1]], entry[1])
    )


def _shape(value: Any, numbers: list[float]) -> str:
    """The text of a value without its finite floats, which are added to `numbers`."""
    if isinstance(value, float) and math.isfinite(value):
        numbers.append(value)
        return "#"
    if isinstance(value, dict):
        return _shape(sorted(value.items(), key=lambda entry: repr(entry[0])), numbers)
    if isinstance(value, list | tuple):
        return "[" + ",".join(_shape(item, numbers) for item in value) + "]"
    return repr(value)
