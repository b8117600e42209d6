"""The parts of the Python package that need no Spark."""

import random

import pytest

from firesteel.comparison.results import difference
from firesteel.comparison.statements import SqlFileError, split


def texts(source):
    return [statement.text for statement in split(source)]


WHOLE = [
    "SELECT 'a;b', \"c;\\\"d\", `e;f`, 'it''s;'",
    "SELECT r'\\', ';'",
    "SELECT 1 -- no end; here '\n + 2",
    "SELECT /* a /* nested; */ ' comment; */ 1",
    "SELECT /*+ REPARTITION(2) */ * FROM t",
]


def test_semicolons_in_quotes_and_comments_end_nothing():
    generator = random.Random(1)
    gaps = [";", ";\n\n", " ;; ", ";-- a; b\n", "\n;/* ; */", ";\r\n"]
    for _ in range(200):
        chosen = generator.choices(WHOLE, k=4)
        assert texts("".join(text + generator.choice(gaps) for text in chosen)) == chosen


def test_lines_and_a_last_statement_without_semicolon():
    assert [(s.line, s.text) for s in split("-- top\n\nSELECT 1;\nSELECT\n2\n")] == [
        (3, "SELECT 1"),
        (4, "SELECT\n2"),
    ]


@pytest.mark.parametrize("rest", ["'a", "`a", "/* /* */"])
def test_what_is_not_closed_is_named_by_line(rest):
    with pytest.raises(SqlFileError, match="on line 2 is not closed"):
        texts(f"SELECT 1;\nSELECT {rest}")


def test_row_order_and_last_bits_are_no_difference():
    rows = [(1, 0.1 + 0.2, {"a": [float("nan")], "b": None}), (None, 2.0, None)]
    assert difference(rows, [rows[1], (1, 0.3, {"b": None, "a": [float("nan")]})]) is None


@pytest.mark.parametrize("other", [[], [(1, 0.30001)], [("1", 0.3)], [(1, None)]])
def test_differences(other):
    assert "Spark gives" in difference([(1, 0.3)], other)
