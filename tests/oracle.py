"""Plain Spark as the judge of Firesteel's answers."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from firesteel_dev.files import cache_root, new_log, replacing
from firesteel_dev.spark import jvm
from firesteel_dev.spark.answers import Answer, Row, compare
from firesteel_dev.spark.launch import Launch
from firesteel_dev.spark.plans import NATIVE_PREFIX, PlanNode
from firesteel_dev.spark.session import Session, SparkError
from firesteel_dev.toolchain import virtualenv

ANSI = "spark.sql.ansi.enabled"
TIMEOUT_SECONDS = 180
TEST_SETTINGS = {"spark.driver.memory": "3g", "spark.sql.shuffle.partitions": "3"}


class SharedSession:
    """One JVM for many tests, started on first use and again after a test has crashed it."""

    def __init__(self, launch: Launch, name: str) -> None:
        self._launch = launch.with_settings(TEST_SETTINGS)
        self._log = new_log(name)
        self._session: Session | None = None

    def lifetime(self) -> Iterator["SharedSession"]:
        yield self
        self._close()

    def get(self, tables: Path | None = None) -> Session:
        if self._session is None or not self._session.alive:
            self._close()
            self._session = Session(self._launch, self._log, TIMEOUT_SECONDS)
        if tables:
            self._session.use_tables(tables)
        return self._session

    def _close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None


class Oracle:
    """Spark's outcomes are kept in the cache, since computing them takes most of a test run."""

    def __init__(self, spark: SharedSession) -> None:
        self._spark = spark

    def outcome(self, sql: str, tables: Path, ansi: str = "true") -> Answer | str:
        """Spark's answer, or the error condition that it raises."""
        inputs = [
            sql,
            ansi,
            [(str(table), table.stat().st_mtime_ns) for table in sorted(tables.iterdir())],
            virtualenv.pinned_version("pyspark"),
            Path(jvm.__file__).read_text(),  # Decides how values are written down.
        ]
        file = cache_root() / "answers" / hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
        if not file.exists():
            session = self._spark.get(tables)
            with session.configured({ANSI: ansi}):
                try:
                    computed: object = asdict(session.execute(sql).answer)
                except SparkError as error:
                    # Any other failure may be transient, so it must not be cached.
                    if "ArithmeticException" not in str(error):
                        raise
                    computed = _condition(error)
            with replacing(file) as partial:
                partial.write_text(json.dumps(computed))
        saved = json.loads(file.read_text())
        return saved if isinstance(saved, str) else Answer(**saved)

    def check_native(
        self, engine: SharedSession, sql: str, tables: Path, settings: dict[str, str]
    ) -> None:
        """Asserts that `engine` gives Spark's outcome, and leaves nothing to the JVM."""
        ansi = settings.get(ANSI, "true")
        expected = self.outcome(sql, tables, ansi)
        session = engine.get(tables)
        with session.configured(settings):
            try:
                actual = session.execute(sql)
            except SparkError as error:
                if _condition(error) == expected:
                    return
                raise
        assert isinstance(expected, Answer), f"Spark raises {expected}, but Firesteel gave rows"

        def tie_groups() -> list[list[Row]]:
            spark = self._spark.get(tables)
            with spark.configured({ANSI: ansi}):
                return spark.tie_groups(sql, expected)

        verdict = compare(expected, actual.answer, tie_groups)
        assert verdict.matches, verdict.detail
        assert_native(actual.plan)


def assert_native(plan: PlanNode) -> None:
    fallbacks = plan.fallbacks()
    assert not fallbacks, f"not native: {fallbacks}\n{plan.render()}"
    # Once a stage turns out empty, AQE may replace the whole plan.
    assert plan.uses(NATIVE_PREFIX) or plan.uses("EmptyRelation"), plan.render()


def _condition(error: SparkError) -> str:
    conditions = re.findall(r"Exception: \[([A-Z_0-9.]+)\]", str(error))
    return conditions[-1] if conditions else str(error)
