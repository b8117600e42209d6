"""What ran where, read from a query's final physical plan."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from firesteel_dev.spark.jvm import JavaObject, items

NATIVE_PREFIX = "Native"

# These hold other plans, hand on their output, or stand for a result known while planning.
PLUMBING = frozenset(
    {
        "AdaptiveSparkPlan",
        "AQEShuffleRead",
        "BroadcastQueryStage",
        "ColumnarToRow",
        "CommandResult",
        "EmptyRelation",
        "InputAdapter",
        "LocalTableScan",
        "ResultQueryStage",
        "ReusedExchange",
        "ReusedSubquery",
        "ShuffleQueryStage",
        "Subquery",
        "SubqueryAdaptiveBroadcast",
        "SubqueryBroadcast",
        "TableCacheQueryStage",
        "WholeStageCodegen",
    }
)

# Each of these nodes keeps Spark's own as its child, which does no work.
STAND_INS = frozenset({"NativeCacheScan", "NativeStreamScan"})

# This node of Spark's stays above a native write, and only commits its files.
COMMITTING = "Execute InsertIntoHadoopFsRelationCommand"

# Spark shortens longer lists of fields, which could hide a `jvm(...)`.
MAX_FIELDS = 100_000


@dataclass(frozen=True)
class PlanNode:
    name: str
    description: str
    children: list["PlanNode"] = field(default_factory=list)
    metrics: dict[str, str] = field(default_factory=dict)

    def walk(self) -> Iterator["PlanNode"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def uses(self, prefix: str) -> bool:
        return any(node.name.startswith(prefix) for node in self.walk())

    def fallbacks(self) -> list[str]:
        """The operators that stayed on Spark, and the expressions that the JVM evaluated."""
        found: set[str] = set()
        for node in self.walk():
            if node.name.startswith(NATIVE_PREFIX):
                found.update(_jvm_expressions(node.description))
            elif node.name.split()[0] not in PLUMBING and node.name.strip() != COMMITTING:
                found.add(node.name.strip())
        return sorted(found)

    def render(self, indent: str = "") -> str:
        lines = [indent + self.description]
        lines += [f"{indent}  | {name}: {value}" for name, value in sorted(self.metrics.items())]
        lines += [child.render(indent + "  ") for child in self.children]
        return "\n".join(lines)


def read_plan(node: JavaObject, with_metrics: bool = False) -> PlanNode:
    """Copies an executed `SparkPlan`, with its query stages and subqueries."""
    name = node.nodeName()
    if name == "AdaptiveSparkPlan":
        children = [node.executedPlan()]
    elif name in STAND_INS:
        children = []
    elif name == "CommandResult":
        children = [node.commandPhysicalPlan()]
    elif name.endswith("QueryStage"):
        children = [node.plan()]
    else:
        children = items(node.children()) + items(node.subqueries())
    return PlanNode(
        name,
        node.simpleString(MAX_FIELDS).strip(),
        [read_plan(child, with_metrics) for child in children],
        _read_metrics(node) if with_metrics else {},
    )


def _read_metrics(node: JavaObject) -> dict[str, str]:
    metrics = {}
    for entry in items(node.metrics().toSeq()):
        metric = entry._2()
        if value := metric.value():
            label = metric.name().get() if metric.name().isDefined() else entry._1()
            metrics[label] = _format_metric(metric.metricType(), value)
    return metrics


def _format_metric(kind: str, value: int) -> str:
    match kind:
        case "size":
            return f"{value:,} bytes"
        case "timing":
            return f"{value:,} ms"
        case "nsTiming":
            return f"{value / 1e6:,.1f} ms"
        case "average":
            # Spark keeps each task's average in tenths, and the driver adds them up.
            return f"{value / 10:,.1f} (summed over tasks)"
        case _:
            return f"{value:,}"


def _jvm_expressions(description: str) -> Iterator[str]:
    for found in re.finditer(r"jvm\(", description):
        rest = description[found.end() :]
        depths = accumulate((char == "(") - (char == ")") for char in rest)
        end = next((index for index, depth in enumerate(depths) if depth < 0), len(rest))
        yield f"jvm({rest[:end]})"
