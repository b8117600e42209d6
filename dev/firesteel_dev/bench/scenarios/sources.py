"""Time queries over TPC-H's `lineitem` in the formats besides plain Parquet."""

import itertools
import shutil
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb

from firesteel_dev.bench import recording
from firesteel_dev.bench.paired import (
    TIME_COLUMNS,
    PairedTimes,
    metastore,
    paired_launch,
    time_both,
)
from firesteel_dev.bench.report import aligned
from firesteel_dev.console import heartbeat
from firesteel_dev.files import new_log
from firesteel_dev.spark.plans import PlanNode
from firesteel_dev.spark.session import Session
from firesteel_dev.suites import TPCH
from firesteel_dev.toolchain import maven, virtualenv

SUMMARY = """
    SELECT l_returnflag, l_linestatus, sum(l_quantity),
        sum(l_extendedprice * (1 - l_discount)), count(*)
    FROM source WHERE l_shipdate <= date'1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2"""
COPY = "TABLE source"
ALL = "TABLE lineitem"
NESTED = """
    SELECT l_orderkey, l_comment, array(l_shipdate, l_commitdate, l_receiptdate) AS dates,
        struct(l_quantity, l_extendedprice, struct(l_discount, l_tax) AS rates) AS price,
        struct(l_shipmode, l_shipinstruct) AS shipping FROM lineitem"""
# Every row's quantity is malformed. Spark reads such rows slowly, so there are fewer of them.
MALFORMED = """
    SELECT l_orderkey, l_partkey, l_suppkey, l_linenumber, '{quantity}' AS l_quantity,
        * EXCEPT (l_orderkey, l_partkey, l_suppkey, l_linenumber, l_quantity)
    FROM lineitem WHERE l_orderkey % 12 = 0"""
AS_JSON = "SELECT to_json(struct(*)) AS value FROM lineitem"
AS_VARIANTS = "SELECT parse_json(to_json(struct(*))) AS item FROM lineitem"
TO_VARIANTS = "SELECT parse_json(value) AS item FROM source"
VARIANT_SUMMARY = """
    SELECT item:l_returnflag::string, sum(item:l_quantity::decimal(15, 2)),
        max(item:l_partkey::bigint)
    FROM source GROUP BY 1 ORDER BY 1"""
HIVE_TEXT = "STORED AS TEXTFILE"
RECORDS_PER_DOCUMENT = 100_000


@dataclass(frozen=True)
class Source:
    """Files of `rows`, which are read with the schema of `like`, or else with an inferred one."""

    using: str
    options: str = ""
    rows: str = ALL
    like: str | None = ALL
    duckdb_reader: str | None = None


@dataclass(frozen=True)
class Work:
    """A query over `source`. With `target`, its rows are written to a table with those clauses."""

    source: Source
    query: str = COPY
    target: str | None = None

    @property
    def needs_hive(self) -> bool:
        return self.source.using == "hive" or self.target == HIVE_TEXT


CSV = Source("csv", duckdb_reader="read_csv($1 || '/*.csv', columns = $2, header = false)")
WORDS_FOR_NUMBERS = Source("csv", rows=MALFORMED.format(quantity="many"))
LEFT_TO_SPARKS_PARSER = Source("csv", rows=MALFORMED.format(quantity="1.2.3"))
GZIP = Source(
    "csv",
    "compression 'gzip'",
    duckdb_reader="read_csv($1 || '/*.gz', columns = $2, header = false)",
)
UNKNOWN_CSV = Source(
    "csv", "header true, inferSchema true", like=None, duckdb_reader="read_csv($1 || '/*.csv')"
)
JSON_READER = "read_json($1 || '/*.json', columns = $2)"
UNKNOWN_JSON = Source("json", like=None, duckdb_reader="read_json($1 || '/*.json')")
DOCUMENTS = Source("json", "multiLine true", duckdb_reader=JSON_READER)
PARQUET = "USING parquet"
WORK = {
    "Aggregate over CSV": Work(CSV, SUMMARY),
    "CSV to Parquet": Work(CSV, target=PARQUET),
    "CSV without a schema to Parquet": Work(UNKNOWN_CSV, target=PARQUET),
    "Aggregate over gzipped CSV": Work(GZIP, SUMMARY),
    "Aggregate over CSV with words for numbers": Work(WORDS_FOR_NUMBERS, SUMMARY),
    "Aggregate over malformed CSV": Work(LEFT_TO_SPARKS_PARSER, SUMMARY),
    "Aggregate over JSON lines": Work(Source("json", duckdb_reader=JSON_READER), SUMMARY),
    "Nested JSON to Parquet": Work(Source("json", "", NESTED, NESTED, JSON_READER), target=PARQUET),
    "JSON without a schema to Parquet": Work(UNKNOWN_JSON, target=PARQUET),
    "Multi-line JSON to Parquet": Work(DOCUMENTS, target=PARQUET),
    "XML to Parquet": Work(Source("xml", "rowTag 'item'"), target=PARQUET),
    "JSON to variants in Parquet": Work(Source("text", "", AS_JSON, AS_JSON), TO_VARIANTS, PARQUET),
    "Aggregate over three fields of variants": Work(
        Source("parquet", "", AS_VARIANTS, AS_VARIANTS), VARIANT_SUMMARY
    ),
    "Aggregate over Avro": Work(Source("avro"), SUMMARY),
    "Avro to Avro": Work(Source("avro"), target="USING avro"),
    "Aggregate over ORC": Work(Source("orc"), SUMMARY),
    "ORC to ORC": Work(Source("orc"), target="USING orc"),
    "Aggregate over a Hive text table": Work(Source("hive"), SUMMARY),
    "Insert into a Hive text table": Work(Source("parquet"), target=HIVE_TEXT),
}


def run(scale: float, runs: int, only: list[str]) -> None:
    spark = virtualenv.pinned_version("pyspark")
    avro = maven.fetch(f"org.apache.spark:spark-avro_2.13:{spark}")
    launch = paired_launch().with_settings({"spark.driver.extraClassPath": str(avro)})
    words = [word.lower() for word in only] or [""]
    chosen = {name: work for name, work in WORK.items() if any(w in name.lower() for w in words)}
    table = [["Work", *TIME_COLUMNS, "duckdb, s", "size of files", "left to Spark"]]
    for needs_hive, group in itertools.groupby(chosen.items(), lambda item: item[1].needs_hive):
        with (
            tempfile.TemporaryDirectory(prefix="firesteel-bench-") as scratch,
            Session(
                launch.with_settings(metastore(scratch) if needs_hive else {}),
                new_log("bench-sources"),
            ) as session,
        ):
            table += [_row(session, name, work, Path(scratch), scale, runs) for name, work in group]
    print(aligned(table))


def _row(
    session: Session, name: str, work: Work, scratch: Path, scale: float, runs: int
) -> list[str]:
    files, target = scratch / "source", scratch / "target"
    with heartbeat(name):
        # A smaller table comes first, to warm both engines up.
        for size, repeats in [(min(scale, 0.05), 2), (scale, runs)]:
            session.use_tables(TPCH.data(size))
            _prepare(session, work.source, files)
            if work.target:
                result, sizes = _time_write(session, name, work, files, target, repeats)
            else:
                result, sizes = time_both(session, name, work.query, repeats), ""
        on_duckdb = _on_duckdb(session, work, files, target)
    return [name, *result.times, on_duckdb, sizes, result.left_to_spark]


def _prepare(session: Session, source: Source, folder: Path) -> None:
    """Makes the view `source`. It has two files, so that even gzip keeps two cores busy."""
    shutil.rmtree(folder, ignore_errors=True)
    options = f"OPTIONS ({source.options})" if source.options else ""
    rows = f"SELECT /*+ COALESCE(2) */ * FROM ({source.rows})"
    if source is DOCUMENTS:
        _write_documents(session, rows, folder)
    else:
        clauses = HIVE_TEXT if source.using == "hive" else f"USING {source.using} {options}"
        session.write(rows, folder, clauses)
    if source.using == "hive":
        session.execute("CREATE OR REPLACE TEMPORARY VIEW source AS TABLE written")
    elif source.like:
        session.execute(_view(source, folder, session.dataframe(source.like).schema().toDDL()))


def _view(source: Source, folder: Path, schema: str | None = None) -> str:
    options = ", ".join(filter(None, [f"path '{folder}'", source.options]))
    columns = f"({schema})" if schema else ""
    return (
        f"CREATE OR REPLACE TEMPORARY VIEW source {columns} "
        f"USING {source.using} OPTIONS ({options})"
    )


def _write_documents(session: Session, rows: str, folder: Path) -> None:
    """Each file is one indented array of objects."""
    options = f"pretty true, lineSep ',\\n', maxRecordsPerFile {RECORDS_PER_DOCUMENT}"
    session.write(rows, folder, f"USING json OPTIONS ({options})")
    for file in folder.glob("*.json"):
        file.with_name(f".{file.name}.crc").unlink()
        file.write_bytes(b"[" + file.read_bytes().removesuffix(b",\n") + b"]")


def _time_write(
    session: Session, name: str, work: Work, files: Path, target: Path, runs: int
) -> tuple[PairedTimes, str]:
    """Also gives the size of Firesteel's files as a share of Spark's."""

    def write() -> tuple[float, PlanNode, int]:
        inference = 0.0 if work.source.like else session.execute(_view(work.source, files)).seconds
        insert = session.write(work.query, target, work.target or PARQUET)
        size = sum(file.stat().st_size for file in target.glob("part-*"))
        shutil.rmtree(target)
        return inference + insert.seconds, insert.plan, size

    off, on = [], []
    for _ in range(runs):
        with session.unaccelerated(), recording.marked(name, is_on=False):
            off.append(write())
        with recording.marked(name, is_on=True):
            on.append(write())
    spark, firesteel = (statistics.median(run[0] for run in side) for side in (off, on))
    (*_, expected_size), (_, plan, size) = off[-1], on[-1]
    return PairedTimes(spark, firesteel, plan), f"{size / expected_size:.1%}"


def _on_duckdb(session: Session, work: Work, files: Path, target: Path) -> str:
    """DuckDB's seconds, or nothing for a format that it reads only with an extension."""
    source, query = work.source, work.query
    if not source.duckdb_reader:
        return ""
    sample = target.with_name("sample")
    session.write(f"SELECT * FROM ({source.like or ALL}) LIMIT 1", sample)
    with duckdb.connect(config={"threads": "2"}) as database:
        typed = database.read_parquet(f"{sample}/*.parquet")
        columns = dict(zip(typed.columns, map(str, typed.types), strict=True))
        body = "FROM source" if query == COPY else query
        statement = f"WITH source AS (FROM {source.duckdb_reader}) {body}"
        began = time.perf_counter()
        rows = database.sql(
            statement, params=[str(files), columns] if source.like else [str(files)]
        )
        if query == COPY:
            rows.write_parquet(str(sample / "copy"))
        else:
            rows.fetchall()
        seconds = time.perf_counter() - began
    shutil.rmtree(sample)
    return f"{seconds:.2f}"
