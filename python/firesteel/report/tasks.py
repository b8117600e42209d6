"""Divides the time of one task among its causes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from firesteel.report.plans import Node, Pipeline

NATIVE = "Native code"
CONVERTIBLE = "Would be native"
PYTHON = "Python"
ON_SPARK = "Left to Spark"
SHUFFLE = "Shuffle transfer"
OVERHEAD = "Task set-up and other"

OUTSIDE_SQL = "tasks outside SQL, such as RDD code"

# A kind of time, and the reason for it if it has one.
Cause = tuple[str, str | None]


@dataclass
class Task:
    """Times are in seconds."""

    total: float
    cpu: float
    shuffle: float
    is_sql: bool
    pipelines: list[Pipeline] = field(default_factory=list)
    native: float = 0
    # The time in Spark's expressions, by the native node that called them.
    in_expressions: dict[Node, float] = field(default_factory=dict)
    # The output of the nodes that count it.
    rows_of: dict[Node, int] = field(default_factory=dict)
    rows_read: int = 0
    rows_shuffled_in: int = 0
    bytes_shuffled_in: int = 0
    rows_written: int = 0
    # It belongs to the last stage of its job.
    is_last: bool = False
    infers_schema: bool = False

    @property
    def nodes(self) -> list[Node]:
        return [node for pipeline in self.pipelines for node in pipeline.nodes]


def python_reason(node: Node) -> str:
    return (
        f"the Python function {node.function_name} ({node.name.removeprefix('Native')}), "
        "which is only as fast as Python; built-in functions and plug-ins run natively"
    )


class TimeBudget:
    """Assigns a task's time to causes. No cause gets more than the time that is left."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.left = task.total
        self.given: list[tuple[Cause, float]] = []

    def give(self, kind: str, seconds: float, reasons: list[str] | None = None) -> None:
        """Assigns time to a kind of cause, divided equally among the reasons."""
        seconds = min(max(seconds, 0), self.left)
        self.left -= seconds
        named: list[str | None] = [*reasons] if reasons else [None]
        self.given += [((kind, reason), seconds / len(named)) for reason in named]

    def give_to_python(self) -> list[str]:
        """Assigns the time that the task's thread waited to its Python functions, if it has any.

        Returns a reason for each function.
        """
        functions = [python_reason(node) for node in self._task.nodes if node.is_python]
        if functions:
            self.give(PYTHON, self._task.total - self._task.cpu - self._task.shuffle, functions)
        return functions


def measured(task: Task, reasons_of: Callable[[Node], list[str]]) -> list[tuple[Cause, float]]:
    """The causes of a task's time, in an application that ran with Firesteel."""
    budget = TimeBudget(task)
    for node, seconds in task.in_expressions.items():
        handed_over = [f"{node.name}: rare values and errors are handed to Spark's expressions"]
        budget.give(ON_SPARK, seconds, reasons_of(node) or handed_over)
    budget.give(NATIVE, task.native - sum(task.in_expressions.values()))
    budget.give(SHUFFLE, task.shuffle)
    functions = budget.give_to_python()
    on_spark = (node for node in task.nodes if not node.is_native and not node.is_python)
    reasons = [reason for node in on_spark for reason in reasons_of(node)]
    if reasons or not task.is_sql:
        budget.give(ON_SPARK, budget.left, list(dict.fromkeys(reasons)) or [OUTSIDE_SQL])
    budget.give(PYTHON if functions else OVERHEAD, budget.left, functions)
    return budget.given
