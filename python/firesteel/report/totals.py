"""Adds up an application's tasks, in memory that does not grow with its log."""

import heapq
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from firesteel.report import forecast, plans, tasks
from firesteel.report.events import Event
from firesteel.report.forecast import Forecast
from firesteel.report.knowledge import Work
from firesteel.report.plans import Node, Pipeline
from firesteel.report.summary import Part, Section, Summary, duration
from firesteel.report.tasks import Cause, Task

# These bound the memory. Past them, the oldest queries and reasons are forgotten, and only the
# largest items of each section are shown.
MAX_OPEN_QUERIES = 2_000
MAX_STAGES = 100_000
MAX_REASONS = 20_000
SHOWN = 8
QUERY_CHARACTERS = 300

# Spark infers a schema in a job over lines of text, which has one of these sets of steps.
INFERENCE_STEPS = (
    {"Scan text", "mapPartitions"},
    {"Scan text", "DeserializeToObject", "mapPartitions"},
)

Key = TypeVar("Key")


@dataclass
class Query:
    text: str = ""
    is_switched_off: bool = False
    seconds: float = 0
    # The node that each metric belongs to, by the metric's id.
    owners: dict[int, tuple[Node, Pipeline | None]] = field(default_factory=dict)
    # Set if the whole query was left to Spark.
    reason_for_all: str | None = None


@dataclass(frozen=True)
class Stage:
    query: int | None = None
    infers_schema: bool = False


class Totals:
    def __init__(self) -> None:
        self._name = "An application"
        self._has_ended = False
        self._has_native_nodes = False
        self._queries: dict[int, Query] = {}
        self._stages: dict[int, Stage] = {}
        self._spark_version: tuple[int, ...] = ()
        self._seconds_of_work: dict[Work, float] = defaultdict(float)
        self._reasons: dict[str, list[str]] = {}
        self._measured: dict[Cause, float] = defaultdict(float)
        self._estimated: dict[Cause, float] = defaultdict(float)
        self._longest: list[tuple[float, str]] = []
        self._handed_over_rows = self._spilled_bytes = self._malformed = 0

    @staticmethod
    def of(events: Iterable[Event]) -> "Totals":
        totals = Totals()
        for event in events:
            try:
                totals._add(event)
            except (KeyError, TypeError, ValueError, AttributeError):
                totals._malformed += 1
        return totals

    def _add(self, event: Event) -> None:
        match event["Event"].rpartition(".")[2].removeprefix("SparkListener"):
            case "LogStart":
                self._spark_version = tuple(map(int, event["Spark Version"].split(".")[:2]))
            case "ApplicationStart":
                self._name = str(event["App Name"])
            case "ApplicationEnd":
                self._has_ended = True
            case "SQLExecutionStart":
                self._start_query(event)
            case "SQLAdaptiveExecutionUpdate":
                self._add_plan(event)
            case "SQLExecutionEnd":
                self._end_query(event["executionId"])
            case "LeftToSpark":
                self._add_reasons(event)
            case "StageSubmitted":
                self._start_stage(event)
            case "TaskEnd":
                self._add_task(event)

    def _query(self, number: int) -> Query:
        if number not in self._queries and len(self._queries) >= MAX_OPEN_QUERIES:
            self._end_query(next(iter(self._queries)))
        return self._queries.setdefault(number, Query())

    def _start_query(self, event: Event) -> None:
        query = self._query(event["executionId"])
        words = _title_of(event)[: 10 * QUERY_CHARACTERS].split()
        query.text = " ".join(words)[:QUERY_CHARACTERS]
        settings = event.get("modifiedConfigs") or {}
        query.is_switched_off = settings.get("spark.firesteel.enabled", "").lower() == "false"
        self._add_plan(event)

    def _add_plan(self, event: Event) -> None:
        query = self._query(event["executionId"])
        for number, node, pipeline in plans.metric_owners(event["sparkPlanInfo"]):
            query.owners[number] = node, pipeline
            self._has_native_nodes |= node.is_native

    def _end_query(self, number: int) -> None:
        if (query := self._queries.pop(number, None)) and query.seconds:
            self._longest = heapq.nlargest(SHOWN, [*self._longest, (query.seconds, query.text)])

    def _add_reasons(self, event: Event) -> None:
        by_node = defaultdict(list)
        for entry in event["reasons"]:
            # Column ids such as `#12L` are removed, so that equal reasons are counted together.
            reason = re.sub(r"#\d+L?", "", entry["reason"])[: plans.TEXT_LENGTH]
            if entry.get("node"):
                by_node[plans.key(entry["node"])].append(reason)
            elif event.get("execution"):
                self._query(int(event["execution"])).reason_for_all = reason
        for key, reasons in by_node.items():
            _remember(self._reasons, key, list(dict.fromkeys(reasons)), MAX_REASONS)

    def _start_stage(self, event: Event) -> None:
        number = (event.get("Properties") or {}).get("spark.sql.execution.id")
        info = event["Stage Info"]
        stage = Stage(int(number) if number else None, _infers_schema(info["RDD Info"]))
        _remember(self._stages, info["Stage ID"], stage, MAX_STAGES)

    def _add_task(self, event: Event) -> None:
        if not (metrics := event.get("Task Metrics")):
            return
        stage = self._stages.get(event["Stage ID"], Stage())
        query = Query() if stage.query is None else self._queries.get(stage.query, Query())
        written = metrics["Shuffle Write Metrics"]["Shuffle Write Time"] / 1e9
        fetched = metrics["Shuffle Read Metrics"]
        task = Task(
            total=metrics["Executor Run Time"] / 1e3,
            cpu=metrics["Executor CPU Time"] / 1e9,
            shuffle=written + fetched["Fetch Wait Time"] / 1e3,
            is_sql=stage.query is not None,
            rows_read=metrics["Input Metrics"]["Records Read"],
            rows_shuffled_in=fetched["Total Records Read"],
            bytes_shuffled_in=fetched["Local Bytes Read"] + fetched["Remote Bytes Read"],
            rows_written=metrics["Output Metrics"]["Records Written"],
            is_last=event["Task Type"] == "ResultTask",
            infers_schema=stage.infers_schema,
        )
        self._add_sql_metrics(task, query, event["Task Info"]["Accumulables"])
        self._spilled_bytes += metrics["Disk Bytes Spilled"]
        query.seconds += task.total
        _add_up(self._measured, tasks.measured(task, lambda node: self._reasons_of(node, query)))
        if not self._has_native_nodes:
            self._add_to_forecast(task)

    def _add_to_forecast(self, task: Task) -> None:
        shares = forecast.divide(task, self._spark_version)
        _add_up(self._estimated, [(share.cause, share.seconds) for share in shares])
        for share in shares:
            self._seconds_of_work[share.work] += share.seconds

    def _add_sql_metrics(self, task: Task, query: Query, updates: list[dict[str, Any]]) -> None:
        pipelines: dict[Pipeline, None] = {}
        for update in updates:
            node, pipeline = query.owners.get(update["ID"], (Node("A write", ""), None))
            if pipeline:
                pipelines[pipeline] = None
            match update.get("Name"):
                case "native time":
                    task.native += max(int(update["Update"]), 0) / 1e9
                case "time in Spark's expressions" if int(update["Update"]) > 0:
                    task.in_expressions[node] = int(update["Update"]) / 1e9
                case "number of rows handed to Spark's expressions":
                    self._handed_over_rows += int(update["Update"])
                case "number of output rows":
                    task.rows_of[node] = int(update["Update"])
        task.pipelines = list(pipelines)
        task.is_sql |= bool(task.native)

    def _reasons_of(self, node: Node, query: Query) -> list[str]:
        if query.is_switched_off:
            return ["spark.firesteel.enabled is false"]
        if query.reason_for_all:
            return [query.reason_for_all]
        return self._reasons.get(plans.key(node.text), [])

    def summary(self, gaps: list[str]) -> Summary:
        for number in list(self._queries):
            self._end_query(number)
        causes = self._measured if self._has_native_nodes else self._estimated
        kinds: dict[str, float] = defaultdict(float)
        for (kind, _), seconds in causes.items():
            kinds[kind] += seconds
        total = sum(kinds.values())
        reasons = _ranked((reason, seconds) for (_, reason), seconds in causes.items() if reason)
        verb = "is" if self._has_native_nodes else "would stay"
        forecast = self._forecast()
        sections = [
            Section("Task time", _ranked(kinds.items())),
            Section(
                "The work, and what each kind gains", self._kinds_of_work() if forecast else []
            ),
            Section(f"What {verb} outside native code, by its cost", reasons),
            Section("Longest queries", [Part(text, seconds) for seconds, text in self._longest]),
        ]
        findings = self._findings(kinds, reasons, forecast) if total else ["No task has ended."]
        shown = [section for section in sections if section.parts]
        return Summary(self._name, self._warning(gaps), findings, total, shown, forecast)

    def _forecast(self) -> Forecast | None:
        has_one = not self._has_native_nodes and any(self._seconds_of_work.values())
        return Forecast.of(self._seconds_of_work) if has_one else None

    def _kinds_of_work(self) -> list[Part]:
        kinds = self._seconds_of_work.items()
        return _ranked((f"{kind.name}: {kind.gain:g}x", seconds) for kind, seconds in kinds)

    def _findings(
        self, kinds: dict[str, float], reasons: list[Part], expected: Forecast | None
    ) -> list[str]:
        total = sum(kinds.values())
        if not expected:
            ours = Part("native code", kinds[tasks.NATIVE])
            findings = [
                f"With Firesteel: {ours.seconds / total:.0%} of the task time was in native code.",
                f"{self._handed_over_rows:,} rows were handed to Spark's expressions, and "
                f"{self._spilled_bytes / 1e6:,.0f} MB were spilled.",
            ]
        else:
            ours = Part("operators that would be native", kinds[tasks.CONVERTIBLE])
            findings = [
                f"Without Firesteel. With it, the tasks would take about "
                f"{duration(expected.likely)}, or from {duration(expected.least)} "
                f"to {duration(expected.most)}.",
                f"That is about {total / expected.likely:.1f} times as fast, or from "
                f"{total / expected.most:.1f} to {total / expected.least:.1f}. "
                "The driver's time is not counted, and does not shrink.",
                f"Today, {ours.label} take {ours.seconds / total:.0%} of the task time.",
            ]
        others = [Part(kind.lower(), kinds[kind]) for kind in (tasks.SHUFFLE, tasks.OVERHEAD)]
        main = max([ours, *reasons, *others], key=lambda part: part.seconds)
        return [*findings, f"Main cost: {main.label}."]

    def _warning(self, gaps: list[str]) -> str | None:
        unfinished = (
            [] if self._has_ended else ["it is cut off, or the application is still running"]
        )
        malformed = [f"{self._malformed} of its events are malformed"] if self._malformed else []
        missing = [*unfinished, *gaps, *malformed]
        return (
            f"This report is partial. The log is incomplete: {'; '.join(missing)}."
            if missing
            else None
        )


def _title_of(start: Event) -> str:
    """Hudi leaves ":" as the description of later queries. The call that ran them says more."""
    description = str(start["description"])
    return description if description.strip(": ") else start.get("details", "").partition("\n")[0]


def _infers_schema(rdds: list[dict[str, Any]]) -> bool:
    steps = {json.loads(rdd["Scope"])["name"].strip() for rdd in rdds if "Scope" in rdd}
    is_python = any(rdd["Name"] == "PythonRDD" for rdd in rdds)
    return not is_python and steps - {"WholeStageCodegen (1)"} in INFERENCE_STEPS


def _remember(recent: dict[Key, Any], key: Key, value: object, most: int) -> None:
    """Stores a value, and evicts the one that was stored longest ago if there are too many."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]


def _add_up(totals: dict[Cause, float], shares: list[tuple[Cause, float]]) -> None:
    for (kind, reason), seconds in shares:
        # Once there are too many reasons, a new one is dropped and only its kind gets the time.
        is_known = (kind, reason) in totals or len(totals) < MAX_REASONS
        totals[kind, reason if is_known else None] += seconds


def _ranked(costs: Iterable[tuple[str, float]]) -> list[Part]:
    parts = [Part(label, seconds) for label, seconds in costs if seconds >= 0.0005]
    return heapq.nlargest(SHOWN, parts, key=lambda part: part.seconds)
