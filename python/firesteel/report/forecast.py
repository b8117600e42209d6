"""What the tasks of an application that ran on plain Spark would take with Firesteel."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from firesteel.report import work
from firesteel.report.knowledge import WORK, Work
from firesteel.report.plans import Node, Pipeline
from firesteel.report.tasks import (
    CONVERTIBLE,
    ON_SPARK,
    OUTSIDE_SQL,
    OVERHEAD,
    PYTHON,
    SHUFFLE,
    Cause,
    Task,
    python_reason,
)
from firesteel.report.work import Step

# The range of a forecast takes each gain to be this many times smaller, and larger.
SPREAD = 1.5
# What a task takes without any rows.
SET_UP_SECONDS = 0.015
# The share of its time that a task's thread is on a core, if it waits for nothing but the JVM.
BUSY_SHARE = 0.88
# A larger row of a shuffle, such as the values for a median, counts as several.
USUAL_ROW_BYTES = 100
FIRST_SPARK_WITH_NATIVE_ARROW = (4, 1)


@dataclass(frozen=True)
class Share:
    """A part of a task's time."""

    work: Work
    cause: Cause
    seconds: float


@dataclass(frozen=True)
class Forecast:
    """The seconds of task time with Firesteel."""

    least: float
    likely: float
    most: float

    @staticmethod
    def of(seconds: Mapping[Work, float]) -> "Forecast":
        def total(factor: float) -> float:
            return sum(
                spent / (max(kind.gain * factor, 1) if kind.gain > 1 else 1)
                for kind, spent in seconds.items()
            )

        return Forecast(total(SPREAD), total(1), total(1 / SPREAD))


def divide(task: Task, spark_version: tuple[int, ...]) -> list[Share]:
    """Spark times only shuffles. The rest is divided by what each step's rows usually take."""
    has_native_arrow = spark_version >= FIRST_SPARK_WITH_NATIVE_ARROW
    shuffle = min(task.shuffle, task.total)
    shares = [Share(WORK["shuffle transfer"], (SHUFFLE, None), shuffle)]
    functions = [node for node in task.nodes if node.is_python]
    waiting = max(task.total - shuffle - task.cpu / BUSY_SHARE, 0) if functions else 0
    for node in functions:
        kind = WORK[f"Python on {_form(node, has_native_arrow)}"]
        shares.append(Share(kind, (PYTHON, python_reason(node)), waiting / len(functions)))
    usual = [
        Share(step.work, _cause(step), _usual_seconds(step, rows))
        for step, rows in _steps(task, has_native_arrow)
    ]
    left = task.total - shuffle - waiting
    if not usual and (task.rows_read or not task.is_sql):
        return [*shares, Share(WORK["Spark's own operators"], (ON_SPARK, OUTSIDE_SQL), left)]
    usual.append(Share(WORK["task set-up"], (OVERHEAD, None), SET_UP_SECONDS))
    pace = left / sum(share.seconds for share in usual)
    return shares + [Share(share.work, share.cause, share.seconds * pace) for share in usual]


def _usual_seconds(step: Step, rows: int) -> float:
    """What is left to Spark may be slow with few rows too, as a scan of whole files is."""
    return max(rows * step.work.seconds_per_row, SET_UP_SECONDS if step.obstacle else 0)


def _form(function: Node, has_native_arrow: bool) -> str:
    return "columns" if has_native_arrow and "BatchEvalPython" not in function.name else "rows"


def _cause(step: Step) -> Cause:
    return (ON_SPARK, step.obstacle) if step.obstacle else (CONVERTIBLE, None)


def _steps(task: Task, has_native_arrow: bool) -> Iterator[tuple[Step, int]]:
    """Each step of a task, with its rows."""
    if task.infers_schema:
        yield Step(WORK["inferring a schema"]), task.rows_read
        return
    for pipeline in task.pipelines:
        yield from _steps_of_pipeline(pipeline, task, has_native_arrow)
    if task.pipelines and task.rows_written:
        yield work.write_of(task.nodes), task.rows_written


def _steps_of_pipeline(
    pipeline: Pipeline, task: Task, has_native_arrow: bool
) -> Iterator[tuple[Step, int]]:
    is_in_mllib = any(work.ASSEMBLED_COLUMN in node.text for node in pipeline.nodes)
    # Natively, a join hashes, and a limit on each group drops most rows before they are sorted.
    skips_sorts = any(
        node.name.startswith(("SortMergeJoin", "WindowGroupLimit")) for node in pipeline.nodes
    )
    # Few nodes count their rows. The others are taken to pass on what they are given.
    arriving = max(task.rows_shuffled_in, task.bytes_shuffled_in // USUAL_ROW_BYTES)
    for node in reversed(pipeline.nodes):
        leaving = task.rows_of.get(node, arriving)
        steps: tuple[Step, ...]
        if node.is_python:
            steps = (Step(WORK[f"passing {_form(node, has_native_arrow)} to Python"]),)
        elif skips_sorts and node.name == "Sort":
            steps = (Step(WORK["sorts for joins and ranks"]),)
        else:
            steps = work.steps_of(node, is_in_mllib)
        yield from ((step, max(arriving, leaving)) for step in steps)
        arriving = leaving
    if pipeline.fills_cache:
        yield Step(WORK["filling the cache"]), arriving
    elif task.is_last and not task.rows_written and "Exchange" not in pipeline.nodes[0].name:
        yield Step(WORK["sending results"]), arriving
