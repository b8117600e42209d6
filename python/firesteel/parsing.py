"""What Spark's own parser makes of a statement."""

from collections.abc import Iterator
from typing import Any

from pyspark.sql import SparkSession

from firesteel.frames import FAILURES

COMMANDS = ("Command", "ParsedStatement", "InsertIntoDir")


def is_query(spark: SparkSession, sql: str) -> bool:
    """Only what Spark's parser takes for a plain query may run twice."""
    try:
        _parser(spark).parseQuery(sql)
        return not commands(spark, sql)
    except FAILURES:
        return False


def commands(spark: SparkSession, sql: str) -> list[Any]:
    """The nodes of a statement's plan that change something."""
    jvm: Any = spark._jvm
    package = "org.apache.spark.sql.catalyst.plans.logical"
    kinds = [jvm.java.lang.Class.forName(f"{package}.{name}") for name in COMMANDS]
    nodes = _nodes(_parser(spark).parsePlan(sql))
    return [node for node in nodes if any(kind.isInstance(node) for kind in kinds)]


def _parser(spark: SparkSession) -> Any:
    return spark._jsparkSession.sessionState().sqlParser()


def _nodes(plan: Any) -> Iterator[Any]:
    yield plan
    children = plan.children()
    for index in range(children.size()):
        yield from _nodes(children.apply(index))
