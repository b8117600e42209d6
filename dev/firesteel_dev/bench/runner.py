"""Runs the queries on one engine, checking and reporting each as it finishes."""

from dataclasses import dataclass
from pathlib import Path

from firesteel_dev.bench import report
from firesteel_dev.bench.engines import FIRESTEEL, SPARK, Engine
from firesteel_dev.bench.results import EngineResult, QueryResult, Reference, Results
from firesteel_dev.console import heartbeat, say, step
from firesteel_dev.files import new_log
from firesteel_dev.spark.answers import Answer, Row, Verdict, compare
from firesteel_dev.spark.launch import Launch
from firesteel_dev.spark.session import Session, SparkError
from firesteel_dev.suites import SUITES

WARM_UP_SCALE = 0.01
READ_CHUNK_BYTES = 1 << 24


@dataclass
class Runner:
    results: Results
    runs: int
    timeout: float
    plans: Path | None

    def __post_init__(self) -> None:
        self._suite = SUITES[self.results.suite]
        self._texts = self._suite.queries()
        self._data = self._suite.data(self.results.scale)
        self._warm_up_data = self._suite.data(WARM_UP_SCALE)

    def run(self, engine: Engine, launch: Launch) -> None:
        record = EngineResult(
            launch.master, launch.settings, launch.jar.name if launch.jar else None
        )
        self.results.engines[engine.name] = record
        log = new_log(f"bench-{engine.name}")
        pending = list(self.results.queries)
        # If a query ends the JVM, the remaining queries run in a new one.
        while pending:
            try:
                with Session(launch, log, self.timeout) as session:
                    record.java = session.java_version()
                    with step(f"Warming up {engine.name} (log: {log})"):
                        self._warm_up(engine, session)
                    while True:
                        query = pending.pop(0)
                        record.queries[query] = result = self._measure(engine, session, query)
                        time = f"{result.median:8.2f} s" if result.median else " " * 10
                        say(
                            f"{engine.name:<10} {query:<5}{time}  {report.remarks(result)}".rstrip()
                        )
                        if session.alive:
                            _record_memory(record, engine, session)
                        if not (pending and session.alive):
                            break
            except SparkError as error:
                say(f"{engine.name} cannot run: {error}")
                record.queries |= {query: QueryResult("error", str(error)) for query in pending}
                return

    def _warm_up(self, engine: Engine, session: Session) -> None:
        session.use_tables(self._warm_up_data)
        plans = []
        for query in self._suite.warm_up:
            try:
                plans.append(session.execute(self._texts[query]).plan)
            except SparkError as error:
                if not session.alive:
                    raise
                say(f"{engine.name} failed {query} of the warm-up: {error}")
        if plans and not any(plan.uses(engine.node_prefix) for plan in plans):
            raise SparkError(f"it left the whole warm-up to Spark; see {session.log}")
        session.use_tables(self._data)
        # Otherwise the first engine alone would pay for filling the page cache.
        for table in self._data.glob("*.parquet"):
            with table.open("rb") as file:
                while file.read(READ_CHUNK_BYTES):
                    pass

    def _measure(self, engine: Engine, session: Session, query: str) -> QueryResult:
        result = QueryResult()
        try:
            with heartbeat(f"{engine.name} {query}"):
                for _ in range(self.runs):
                    execution = session.execute(self._texts[query], self.plans is not None)
                    result.seconds.append(execution.seconds)
                    if engine is FIRESTEEL:
                        result.fallbacks = sorted({*result.fallbacks, *execution.plan.fallbacks()})
                    if self.plans:
                        file = self.plans / f"{self._suite.name}-{query}-{engine.name}.txt"
                        file.write_text(execution.plan.render() + "\n")
                    if engine is SPARK:
                        self.results.references.setdefault(query, Reference(execution.answer))
                    if query not in self.results.references:
                        result.detail = "no answer from Spark to compare with"
                        continue
                    verdict = self._check(session, query, execution.answer)
                    result.status = "ok" if verdict.matches else "different"
                    result.detail = verdict.detail or result.detail
                    if not verdict.matches:
                        break
        except SparkError as error:
            result.status, result.detail = "error", str(error)
        return result

    def _check(self, session: Session, query: str, answer: Answer) -> Verdict:
        reference = self.results.references[query]

        def tie_groups() -> list[list[Row]]:
            if reference.tie_groups is None:
                say(f"    {query}: asking Spark, untimed, whether ties explain a difference")
                reference.tie_groups = session.tie_groups(self._texts[query], reference.answer)
            return reference.tie_groups

        return compare(reference.answer, answer, tie_groups)


def _record_memory(record: EngineResult, engine: Engine, session: Session) -> None:
    record.peak_resident_bytes = session.peak_resident_bytes()
    if engine is FIRESTEEL:
        record.peak_native_bytes = max(record.peak_native_bytes, session.native_peak_bytes())
