"""Divides the time of one task among its causes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from firesteel.report.plans import Node

NATIVE = "Native code"
CONVERTIBLE = "Would be native"
PYTHON = "Python"
ON_SPARK = "Left to Spark"
SHUFFLE = "Shuffle transfer"
OVERHEAD = "Task set-up and other"

# What one of Spark's operators takes for a row, where a task's time must be divided by guess.
SECONDS_PER_ROW = 150e-9

OUTSIDE_SQL = "tasks outside SQL, such as RDD code or the inference of a schema"

# A kind of time, and the reason for it if it has one.
Cause = tuple[str, str | None]


@dataclass
class Task:
    """Times are in seconds."""

    total: float
    cpu: float
    shuffle: float
    is_sql: bool
    nodes: list[Node] = field(default_factory=list)
    native: float = 0
    # By the native node that asked.
    in_expressions: dict[Node, float] = field(default_factory=dict)
    # Those that Spark's convertible operators gave.
    rows: int = 0


class Shares:
    """Hands out a task's time, and never more than there is."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.left = task.total
        self.given: list[tuple[Cause, float]] = []

    def give(self, kind: str, seconds: float, reasons: list[str] | None = None) -> None:
        """Several reasons get equal parts."""
        seconds = min(max(seconds, 0), self.left)
        self.left -= seconds
        named: list[str | None] = [*reasons] if reasons else [None]
        self.given += [((kind, reason), seconds / len(named)) for reason in named]

    def give_to_python(self) -> list[str]:
        """While a worker computes, the task's own thread waits."""
        functions = [
            f"the Python function {node.functions} ({node.name.removeprefix('Native')}), which is "
            "only as fast as Python; built-in functions and plug-ins run natively"
            for node in self._task.nodes
            if node.is_python
        ]
        if functions:
            self.give(PYTHON, self._task.total - self._task.cpu - self._task.shuffle, functions)
        return functions


def measured(task: Task, reasons_of: Callable[[Node], list[str]]) -> list[tuple[Cause, float]]:
    """For an application with Firesteel."""
    shares = Shares(task)
    for node, seconds in task.in_expressions.items():
        handed_over = [f"{node.name}: rare values and errors are handed to Spark's expressions"]
        shares.give(ON_SPARK, seconds, reasons_of(node) or handed_over)
    shares.give(NATIVE, task.native - sum(task.in_expressions.values()))
    shares.give(SHUFFLE, task.shuffle)
    functions = shares.give_to_python()
    on_spark = (node for node in task.nodes if not node.is_native and not node.is_python)
    reasons = [reason for node in on_spark for reason in reasons_of(node)]
    if reasons or not task.is_sql:
        shares.give(ON_SPARK, shares.left, list(dict.fromkeys(reasons)) or [OUTSIDE_SQL])
    shares.give(PYTHON if functions else OVERHEAD, shares.left, functions)
    return shares.given


def estimated(task: Task) -> list[tuple[Cause, float]]:
    """For an application without Firesteel."""
    shares = Shares(task)
    shares.give(SHUFFLE, task.shuffle)
    functions = shares.give_to_python()
    obstacles = list(dict.fromkeys(filter(None, map(Node.obstacle, task.nodes))))
    if not task.is_sql:
        shares.give(ON_SPARK, shares.left, [OUTSIDE_SQL])
    elif obstacles or any("BatchEvalPython" in node.name for node in task.nodes):
        shares.give(CONVERTIBLE, task.rows * SECONDS_PER_ROW)
        shares.give(ON_SPARK if obstacles else PYTHON, shares.left, obstacles or functions)
    shares.give(CONVERTIBLE, shares.left)
    return shares.given
