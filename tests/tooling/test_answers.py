"""The comparison accepts what SQL leaves open, and nothing else."""

import pytest

from firesteel_dev.spark.answers import Answer, Verdict, compare

A1, A2, B1, B2, B3 = (["a", "1"], ["a", "2"], ["b", "1"], ["b", "2"], ["b", "3"])


def judge(expected, actual, groups=None, types=("string", "int")) -> Verdict:
    names = [f"c{index}" for index in range(len(types))]
    return compare(
        Answer(names, list(types), expected),
        Answer(names, list(types), actual),
        lambda: groups or [[row] for row in expected],
    )


def test_equal_answers_need_no_query_for_ties():
    answer = Answer(["k", "v"], ["string", "int"], [A1, B1])
    assert compare(answer, answer, lambda: pytest.fail("asked for ties")) == Verdict(True)


@pytest.mark.parametrize(("name", "kind"), [("v", "decimal(11,2)"), ("w", "decimal(10,2)")])
def test_columns_must_be_the_same_even_without_rows(name, kind):
    verdict = compare(Answer(["v"], ["decimal(10,2)"], []), Answer([name], [kind], []), list)
    assert verdict == Verdict(False, f"columns are ({name} {kind}); Spark has (v decimal(10,2))")


def test_missing_row():
    assert judge([A1, A2], [A1]) == Verdict(False, "1 rows; Spark has 2")


@pytest.mark.parametrize(
    ("kind", "expected", "actual", "matches"),
    [
        ("double", "0.30000000000000004", "0.3", True),
        ("double", "1.0E20", "1.0000000000000002E20", True),
        ("double", "NaN", "NaN", True),
        ("double", "1.0", "1.000000001", False),
        ("double", "0.0", "-0.0", False),
        ("double", "0.0", "1.0E-300", False),
        ("double", "0.0", None, False),
        ("double", "NaN", "1.0", False),
        ("double", "Infinity", "1.7976931348623157E308", False),
        ("float", "0.3", "0.30000004", True),
        ("decimal(38,6)", "12345678901234.000001", "12345678901234.000002", False),
        ("string", "0.30000000000000004", "0.3", False),
        ("string", "NULL", None, False),
    ],
)
def test_only_floating_point_values_may_differ(kind, expected, actual, matches):
    assert judge([[expected]], [[actual]], types=[kind]).matches == matches


def test_tied_rows_may_swap():
    verdict = judge([A1, A2, B1], [A2, A1, B1], [[A1, A2], [B1]])
    assert verdict == Verdict(True, "tied rows in another order")


def test_tied_rows_may_swap_and_differ_in_their_last_bits():
    expected = [["0.3"], ["0.5"]]
    assert judge(expected, [["0.5"], ["0.30000000000000004"]], [expected], ["double"]).matches


def test_rows_that_do_not_tie_may_not_swap():
    verdict = judge([A1, A2, B1], [A1, B1, A2], [[A1, A2], [B1]])
    assert verdict == Verdict(False, f"row 2 is {B1}; Spark has {A2}")


def test_a_tied_row_may_not_stand_in_twice():
    assert not judge([A1, A2], [A1, A1], [[A1, A2]]).matches


def test_a_limit_may_keep_other_rows_of_a_tie_and_this_is_reported():
    verdict = judge([A1, B1], [A1, B3], [[A1], [B1, B2, B3]])
    assert verdict.matches
    assert "LIMIT cuts a tie: 1 row" in verdict.detail


def test_a_limit_does_not_excuse_a_row_that_spark_lacks():
    assert not judge([A1, B1], [A1, ["b", "9"]], [[A1], [B1, B2, B3]]).matches


def test_rows_beyond_the_known_ties_are_not_accepted():
    assert not judge([A1, B1], [A1, B2], [[A1]]).matches
