"""What the commands read from plain Spark: values, ties, plans and failures."""

import pytest

from firesteel_dev.spark.launch import Launch
from firesteel_dev.spark.plans import PlanNode
from firesteel_dev.spark.session import Session, SparkError


@pytest.mark.parametrize(
    ("sql", "groups"),
    [
        ("SELECT id FROM range(3) ORDER BY id DESC", [[2], [1], [0]]),
        ("SELECT id FROM range(4) ORDER BY id % 2", [[0, 2], [1, 3]]),
        ("SELECT id + 10 AS shown FROM range(4) ORDER BY id DIV 2", [[10, 11], [12, 13]]),
        ("WITH t AS (FROM range(9)) SELECT id FROM t ORDER BY id DIV 2 LIMIT 3", [[0, 1], [2, 3]]),
        ("SELECT id FROM range(500) ORDER BY id >= 400 LIMIT 1", [list(range(400))]),
        ("SELECT id FROM range(3) LIMIT 1", [[0, 1, 2]]),
        ("SELECT id FROM range(3)", [[0, 1, 2]]),
    ],
)
def test_ties(spark, sql, groups):
    session = spark.get()
    found = session.tie_groups(sql, session.execute(sql).answer)
    assert [sorted(int(value) for (value,) in group) for group in found] == groups


def test_values_arrive_unchanged(spark):
    sql = """SELECT 1.10 AS a, 1e-320 AS a, 'é,"\\n' AS s, string(NULL) AS n, DATE '1998-12-01' d"""
    answer = spark.get().execute(sql).answer
    assert answer.names == ["a", "a", "s", "n", "d"]
    assert answer.types == ["decimal(3,2)", "double", "string", "string", "date"]
    assert answer.rows == [["1.10", "1.0E-320", 'é,"\n', None, "1998-12-01"]]


def test_fallbacks_include_those_in_stages_and_subqueries(spark):
    plan = spark.get().execute("SELECT (SELECT max(id) FROM range(0, 9, 1, 2))").plan
    assert {"Exchange", "HashAggregate", "Range"} <= set(plan.fallbacks())
    assert not any("Stage" in name or "Subquery" in name for name in plan.fallbacks())


def test_fallbacks_include_jvm_expressions():
    native = PlanNode("NativeFilter", "NativeFilter (jvm(f(a#1)) AND (b#2 > jvm(g())))")
    plan = PlanNode("WholeStageCodegen (1)", "", [PlanNode("ColumnarToRow", "", [native])])
    assert plan.fallbacks() == ["jvm(f(a#1))", "jvm(g())"]


def test_an_error_names_its_condition(spark):
    with pytest.raises(SparkError, match="DIVIDE_BY_ZERO"):
        spark.get().execute("SELECT 1 DIV id FROM range(1)")


def test_a_jvm_that_ends_is_reported(tmp_path):
    with Session(Launch(), tmp_path / "log") as session:
        session._gateway.proc.kill()
        with pytest.raises(SparkError, match="the JVM ended with status -9"):
            session.execute("SELECT 1")
        assert not session.alive
