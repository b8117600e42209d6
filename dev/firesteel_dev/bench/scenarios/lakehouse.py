"""Time TPC-H, `CREATE TABLE AS` and `MERGE` on Delta and Iceberg, beside Spark with each."""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from firesteel_dev.bench.engines import FIRESTEEL
from firesteel_dev.bench.paired import TIME_COLUMNS
from firesteel_dev.bench.report import aligned
from firesteel_dev.console import DevError, heartbeat, say
from firesteel_dev.files import new_log
from firesteel_dev.spark import libraries
from firesteel_dev.spark.answers import Answer, compare
from firesteel_dev.spark.launch import Launch
from firesteel_dev.spark.session import Execution, Session
from firesteel_dev.suites import TPCH
from firesteel_dev.toolchain import jar

WARM_UP_SCALE = 0.1
# Delta's default would run 50 tasks on the two cores whenever it prunes a table's files.
LOG_SETTINGS = {"spark.databricks.delta.snapshotPartitions": "2"}
CHECKSUM = "SELECT count(*), sum(CAST(xxhash64(*) AS DECIMAL(38))) FROM {}"
# Half of these rows match, and half are new.
CHANGES = """
    SELECT IF(l_orderkey % 100 = 1, l_orderkey, -l_orderkey) AS l_orderkey,
        * EXCEPT (l_orderkey, l_tax), CAST(l_tax + 1 AS DECIMAL(15, 2)) AS l_tax
    FROM lineitem WHERE l_orderkey % 100 IN (1, 51)"""
MERGE = f"""
    MERGE INTO {{}} t USING ({CHANGES}) s
    ON t.l_orderkey = s.l_orderkey AND t.l_linenumber = s.l_linenumber
    WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""


@dataclass(frozen=True)
class Format:
    name: str
    database: str
    # The table properties under which `DELETE` only marks rows.
    merge_on_read: str


FORMATS = {
    "delta": Format("delta", "default", "'delta.enableDeletionVectors' = 'true'"),
    "iceberg": Format("iceberg", "ice.db", "'write.delete.mode' = 'merge-on-read'"),
}


@dataclass(frozen=True)
class Result:
    work: str
    spark: float
    firesteel: float
    plain_parquet: float | None = None

    @property
    def cells(self) -> list[str]:
        times = [
            f"{self.spark:.1f}",
            f"{self.firesteel:.1f}",
            f"{self.spark / self.firesteel:.2f}x",
        ]
        plain = f"{self.firesteel / self.plain_parquet - 1:+.0%}" if self.plain_parquet else ""
        return [self.work, *times, plain]


def run(scale: float, write_scale: float, runs: int, only: list[str]) -> None:
    table = [["Table", "Work", *TIME_COLUMNS, "against plain Parquet"]]
    for name in only or FORMATS:
        if name not in FORMATS:
            raise DevError(f"no format {name!r}; choose from {', '.join(FORMATS)}")
        with tempfile.TemporaryDirectory(prefix="firesteel-bench-") as scratch:
            launch = libraries.added_to(
                FIRESTEEL.launch(Launch.master), jar.DEFAULT_SPARK_LINE, Path(scratch)
            ).with_settings(LOG_SETTINGS)
            with Session(launch, new_log("bench-lakehouse")) as session:
                scenario = Scenario(session, FORMATS[name])
                for result in chain(scenario.writes(write_scale, runs), scenario.reads(scale)):
                    say(" ".join([name, *result.cells]))
                    table.append([name, *result.cells])
    print(aligned(table))


@dataclass(frozen=True)
class Scenario:
    session: Session
    format: Format

    def reads(self, scale: float) -> Iterator[Result]:
        self._load(WARM_UP_SCALE)
        self._time_both("warm-up")
        self.session.use_tables(TPCH.data(scale), again=True)
        plain = sum(execution.seconds for execution in self._natively().values())
        self._load(scale)
        yield Result("TPC-H", *self._time_both("TPC-H"), plain)

        lineitem = f"{self.format.database}.lineitem_rows"
        self.session.execute(
            f"ALTER TABLE {lineitem} SET TBLPROPERTIES ({self.format.merge_on_read})"
        )
        self.session.execute(f"DELETE FROM {lineitem} WHERE l_partkey % 20 = 7")
        self._create_view("lineitem")
        yield Result("TPC-H, 5% deleted", *self._time_both("TPC-H, 5% deleted"), plain)

    def writes(self, scale: float, runs: int) -> Iterator[Result]:
        self._write_twice(WARM_UP_SCALE)
        with heartbeat("CREATE TABLE AS, MERGE"):
            rounds = [self._write_twice(scale) for _ in range(runs)]
        for index, work in enumerate(("CREATE TABLE AS", "MERGE")):
            spark, firesteel = (
                statistics.median(both[engine][index] for both in rounds) for engine in (0, 1)
            )
            yield Result(work, spark, firesteel)

    def _write_twice(self, scale: float) -> list[list[float]]:
        """The seconds of both statements on Spark, and then with Firesteel."""
        self.session.use_tables(TPCH.data(scale))
        table = f"{self.format.database}.written"
        statements = (
            f"CREATE TABLE {table} USING {self.format.name} AS SELECT * FROM lineitem",
            MERGE.format(table),
        )
        seconds, checksums = [], []
        for is_native in (False, True):
            with ExitStack() as stack:
                if not is_native:
                    stack.enter_context(self.session.unaccelerated())
                seconds.append([self.session.execute(sql).seconds for sql in statements])
            checksums.append(self.session.execute(CHECKSUM.format(table)).answer)
            self._drop(table)
        if checksums[0] != checksums[1]:
            raise DevError("Firesteel's table holds other rows than Spark's")
        return seconds

    def _load(self, scale: float) -> None:
        """Copies the tables, and puts the copies in place of the views over Parquet."""
        folder = TPCH.data(scale)
        self.session.use_tables(folder)
        with heartbeat(f"Loading {self.format.name} tables"):
            for name in sorted(file.stem for file in folder.glob("*.parquet")):
                table = f"{self.format.database}.{name}_rows"
                self._drop(table)
                self.session.execute(
                    f"CREATE TABLE {table} USING {self.format.name} AS TABLE {name}"
                )
                self._create_view(name)

    def _create_view(self, name: str) -> None:
        self.session.execute(
            f"CREATE OR REPLACE TEMP VIEW {name} AS TABLE {self.format.database}.{name}_rows"
        )

    def _drop(self, table: str) -> None:
        self.session.execute(f"DROP TABLE IF EXISTS {table}")

    def _natively(self) -> dict[str, Execution]:
        executions = {name: self.session.execute(sql) for name, sql in TPCH.queries().items()}
        for name, execution in executions.items():
            if execution.plan.fallbacks():
                raise DevError(f"in {name}, these ran on Spark: {execution.plan.fallbacks()}")
        return executions

    def _time_both(self, title: str) -> tuple[float, float]:
        """The seconds of all queries on Spark, and with Firesteel."""
        with heartbeat(title):
            ours = self._natively()
            with self.session.unaccelerated():
                on_spark = {name: self.session.execute(sql) for name, sql in TPCH.queries().items()}
        for name in ours:
            self._check(name, on_spark[name].answer, ours[name].answer)
        spark = sum(run.seconds for run in on_spark.values())
        firesteel = sum(run.seconds for run in ours.values())
        return spark, firesteel

    def _check(self, name: str, expected: Answer, actual: Answer) -> None:
        sql = TPCH.queries()[name]
        if not compare(expected, actual, lambda: self.session.tie_groups(sql, expected)).matches:
            raise DevError(f"{name}: Firesteel gives {actual}, Spark {expected}")
