"""What Spark's own parser makes of a statement."""

from collections.abc import Iterator
from typing import Any

from pyspark.sql import SparkSession

from firesteel.comparison.dataframes import FAILURES

COMMANDS = ("Command", "ParsedStatement", "InsertIntoDir")

# These commands only read, or change only the session. Any other is assumed to change tables.
READING_PREFIXES = ("Describe", "Explain", "List", "Show")
SESSION_COMMANDS = (
    "AddArchivesCommand",
    "AddFilesCommand",
    "AddJarsCommand",
    "CacheTable",
    "CacheTableAsSelect",
    "ClearCacheCommand",
    "CreateTempViewUsing",
    "CreateVariable",
    "DropVariable",
    "RefreshFunction",
    "RefreshResource",
    "RefreshTable",
    "ResetCommand",
    "SetCatalogAndNamespace",
    "SetCatalogCommand",
    "SetCommand",
    "SetNamespaceCommand",
    "SetVariable",
    "UncacheTable",
)
FUNCTION_COMMANDS = ("CreateFunctionCommand", "CreateSQLFunctionCommand", "DropFunctionCommand")


def is_query(spark: SparkSession, sql: str) -> bool:
    """Whether a statement is a query that writes nothing, and so is safe to run twice."""
    try:
        _parser(spark).parseQuery(sql)
        return not commands(spark, sql)
    except FAILURES:
        return False


def changes_only_the_session(spark: SparkSession, sql: str) -> bool:
    """Raises Spark's error for a statement that it cannot parse."""
    root = _parser(spark).parsePlan(sql)
    kind: str = root.nodeName().removesuffix("$")
    if kind in FUNCTION_COMMANDS:
        return bool(root.isTemp())
    if kind == "CreateViewCommand":
        return "TempView" in root.viewType().toString()
    if kind == "DropView" and root.child().nodeName() == "UnresolvedIdentifier":
        catalog = spark._jsparkSession.sessionState().catalog()
        return bool(catalog.isTempView(root.child().nameParts()))
    return kind in SESSION_COMMANDS or kind.startswith(READING_PREFIXES)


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
