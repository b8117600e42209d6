"""Plain Spark, PyArrow and DuckDB read from our files what they read from Spark's."""

import re
from pathlib import Path

import duckdb
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from firesteel_dev.spark.session import Session
from oracle import assert_native
from random_tables import random_table

JOB_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
OPERATORS = ["=", "<", ">="]
PARQUET = ds.ParquetFileFormat(page_checksum_verification=True)


def layout(folder: Path) -> dict[str, object]:
    """Each file and folder, with the schema and the entries of its footer if it has one."""

    def footer(file: Path) -> object:
        if file.suffix != ".parquet":
            return None
        about = pq.read_metadata(file)
        return str(about.schema).partition("\n")[2], about.metadata, about.num_rows

    return {
        JOB_ID.sub("", str(path.relative_to(folder))): footer(path) for path in folder.rglob("*")
    }


def on_spark(session: Session, folder: Path, probes: dict[str, int]) -> object:
    def rows(condition: str) -> str:
        return f"""SELECT string(count(*)) || ' ' || coalesce(sum(crc32(to_json(struct(*)))), 0)
            FROM parquet.`{folder}` WHERE {condition}"""

    # Spark pushes the value of such a subquery to its reader.
    conditions = ["true"] + [
        f"{column} {OPERATORS[row % 3]} (SELECT max({column}) FROM written WHERE id = {row})"
        for column, row in probes.items()
    ]
    return session.execute(
        "SELECT " + ", ".join(f"({rows(each)})" for each in conditions)
    ).answer.rows


def on_pyarrow(folder: Path, probes: dict[str, int], form: ds.FileFormat = PARQUET) -> object:
    files = ds.dataset(folder, format=form, partitioning="hive")

    def rows(condition: pc.Expression | None) -> str:
        # As text, NaN equals itself.
        return repr(files.to_table(filter=condition).sort_by("id").to_pylist())

    everything = files.to_table().sort_by("id")
    found = [rows(None)]
    for column, row in probes.items():
        field, value = pc.field(column), everything[column][row]
        found += [rows(condition) for condition in (field == value, field < value, field.is_null())]
    return found


def on_duckdb(folder: Path, probes: dict[str, int]) -> object:
    with duckdb.connect(config={"threads": "1"}) as database:
        database.read_parquet(f"{folder}/**/*.parquet").create_view("written")
        found = [database.sql("SELECT written::varchar FROM written ORDER BY id").fetchall()]
        for column, row in probes.items():
            database.execute(
                f"SET VARIABLE probe = (SELECT {column} FROM written WHERE id = {row})"
            )
            for operator in OPERATORS:
                condition = f"{column} {operator} getvariable('probe')"
                found.append(
                    database.sql(f"SELECT id FROM written WHERE {condition} ORDER BY id").fetchall()
                )
        return found


@pytest.mark.sampled(16)
@pytest.mark.parametrize("seed", range(200))
def test_random_tables(firesteel, tmp_path, seed):
    table, session = random_table(seed), firesteel.get()
    sparks, ours = tmp_path / "spark", tmp_path / "firesteel"
    with session.configured(table.settings):
        assert_native_write(session.write(table.query, ours, table.clauses).plan)
        with session.unaccelerated():
            session.write(table.query, sparks, table.clauses)

    assert layout(ours) == layout(sparks)
    rows = sum(pq.read_metadata(file).num_rows for file in sparks.rglob("*.parquet"))
    probes = {column: (seed + 37 * index) % rows for index, column in enumerate(table.flat[:3])}
    assert on_pyarrow(ours, probes) == on_pyarrow(sparks, probes)
    assert on_duckdb(ours, probes) == on_duckdb(sparks, probes)
    with session.unaccelerated():
        assert on_spark(session, ours, probes) == on_spark(session, sparks, probes)


@pytest.mark.sampled(8)
@pytest.mark.parametrize("seed", range(100))
def test_random_orc_tables(firesteel, tmp_path, seed):
    table, session = random_table(seed), firesteel.get()
    sparks, ours = tmp_path / "spark", tmp_path / "firesteel"
    codec = ["zstd", "snappy", "zlib", "lz4", "none"][seed % 5]
    options = f"compression '{codec}', orc.row.index.stride 1000, orc.stripe.size 30000"
    clauses = table.clauses.replace("USING parquet", f"USING orc OPTIONS ({options})")
    assert_native_write(session.write(table.query, ours, clauses).plan)
    with session.unaccelerated():
        session.write(table.query, sparks, clauses)

    rows = ds.dataset(sparks, format="orc").count_rows()
    probes = {column: (seed + 37 * index) % rows for index, column in enumerate(table.flat[:3])}
    orc = ds.OrcFileFormat()
    assert on_pyarrow(ours, probes, orc) == on_pyarrow(sparks, probes, orc)


def assert_native_write(plan):
    assert plan.uses("NativeWriteFiles"), plan.render()


def test_many_partitions_in_one_task(firesteel, tmp_path):
    session = firesteel.get()
    session.native_peak_bytes()
    query = "SELECT id, int(id % 300) AS part FROM range(0, 3000, 1, 1)"
    assert_native(
        session.write(query, tmp_path / "table", "USING parquet PARTITIONED BY (part)").plan
    )
    assert session.native_peak_bytes() < 32 << 20
    assert pq.read_table(tmp_path / "table").num_rows == 3000
    assert len(list(tmp_path.rglob("*.parquet"))) == 300
