"""Whether an answer is one that Spark could have given."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# Each value is as Spark casts it to a string. For the types of TPC's results, that is lossless.
Row = list[str | None]

FLOAT_TOLERANCES = {"double": 1e-11, "float": 1e-6}


@dataclass(frozen=True)
class Answer:
    names: list[str]
    types: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class Verdict:
    matches: bool
    detail: str = ""


def compare(expected: Answer, actual: Answer, tie_groups: Callable[[], list[list[Row]]]) -> Verdict:
    """Judges `actual` against Spark's answer.

    SQL leaves open the order of rows that tie under ORDER BY, and which of them a LIMIT keeps.
    `tie_groups` gives Spark's rows in runs that tie, the last run whole even where LIMIT cuts it.
    It may cost a query, so it is called only when the rows are not simply the same.
    """
    if (expected.names, expected.types) != (actual.names, actual.types):
        return Verdict(False, f"columns are {_columns(actual)}; Spark has {_columns(expected)}")
    if len(expected.rows) != len(actual.rows):
        return Verdict(False, f"{len(actual.rows)} rows; Spark has {len(expected.rows)}")
    types = expected.types
    if all(same_row(a, b, types) for a, b in zip(expected.rows, actual.rows, strict=True)):
        return Verdict(True)

    start = 0
    misplaced: list[int] = []
    for group in tie_groups():
        rows = actual.rows[start : start + len(group)]
        misplaced += [start + position for position in _unmatched(rows, group, types)]
        start += len(group)
    misplaced += range(start, len(actual.rows))
    if misplaced:
        at = misplaced[0]
        return Verdict(False, f"row {at + 1} is {actual.rows[at]}; Spark has {expected.rows[at]}")
    if swapped := _unmatched(actual.rows, expected.rows, types):
        return Verdict(
            True, f"LIMIT cuts a tie: {len(swapped)} row(s) are others from Spark's uncut result"
        )
    return Verdict(True, "tied rows in another order")


def same_row(left: Row, right: Row, types: Sequence[str]) -> bool:
    return all(_same_value(a, b, kind) for a, b, kind in zip(left, right, types, strict=True))


def _same_value(left: str | None, right: str | None, kind: str) -> bool:
    if left == right:
        return True
    if left is None or right is None or kind not in FLOAT_TOLERANCES:
        return False
    # Equal numbers with different texts are 0.0 and -0.0, which rounding does not explain.
    a, b = float(left), float(right)
    return a != b and math.isclose(a, b, rel_tol=FLOAT_TOLERANCES[kind])


def _unmatched(rows: list[Row], pool: list[Row], types: Sequence[str]) -> list[int]:
    """The positions of the rows that have no equal in `pool`, whose rows each match only once."""

    def exact_part(row: Row) -> tuple[str | None, ...]:
        return tuple(v for v, kind in zip(row, types, strict=True) if kind not in FLOAT_TOLERANCES)

    candidates: defaultdict[tuple[str | None, ...], list[Row]] = defaultdict(list)
    for row in pool:
        candidates[exact_part(row)].append(row)
    left_over = []
    for position, row in enumerate(rows):
        alike = candidates[exact_part(row)]
        equal = next((other for other in alike if same_row(row, other, types)), None)
        if equal is None:
            left_over.append(position)
        else:
            alike.remove(equal)
    return left_over


def _columns(answer: Answer) -> str:
    pairs = zip(answer.names, answer.types, strict=True)
    return "(" + ", ".join(f"{name} {kind}" for name, kind in pairs) + ")"
