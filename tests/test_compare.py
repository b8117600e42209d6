"""`firesteel.compare(frame)`, and the check of writes on scratch tables."""

import pytest
from pyspark import TaskContext
from pyspark.sql import functions as f

import firesteel
from firesteel import writes
from firesteel.compare import compare
from firesteel.frames import differing_rows
from firesteel.statements import split
from firesteel_dev import launch, python_session

EVERY_KIND = (
    "id",
    "id AS id",
    "id / 7 AS ratio",
    "IF(id % 3 = 0, double('NaN'), NULL) AS odd",
    "map('b', array(id / 3), 'a', NULL) AS lookup",
    "named_struct('x', float(id), 'x', string(id)) AS pair",
    "parse_json(string(id)) AS variant",
    "make_interval(0, int(id)) AS span",
    "'a' COLLATE UTF8_LCASE AS collated",
    "NULL AS nothing",
)


@pytest.fixture(scope="module")
def session(built_jar, tmp_path_factory):
    settings = {
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.log.level": "OFF",
    }
    with python_session.started(launch.firesteel(built_jar).with_settings(settings)) as spark:
        yield spark


def test_a_frame_of_every_kind_of_column(session, capsys):
    assert firesteel.compare(session.range(300).selectExpr(*EVERY_KIND)).outcome == "same"
    assert "300 rows; Spark" in capsys.readouterr().out
    assert session.conf.get(launch.FIRESTEEL_SWITCH, None) is None


def test_outcomes(session):
    clock = f.expr("reflect('java.lang.System', 'nanoTime')")
    assert firesteel.compare(session.range(9).select(clock)).outcome == "varies"
    failed = firesteel.compare(session.range(9).selectExpr("1 DIV id"))
    assert not failed
    assert "DIVIDE_BY_ZERO" in str(failed)
    # Each run of this function tells whether Firesteel is on.
    switch = f.udf(lambda: TaskContext.get().getLocalProperty("spark.firesteel.enabled") * 99)
    different = firesteel.compare(session.range(1000).select("id", switch()))
    assert different.outcome == "DIFFERENT"
    assert len(different.details) == 5
    assert max(map(len, different.details)) < 80


@pytest.mark.parametrize(
    ("one", "other", "differs"),
    [
        ("array(id * 0.1D + 0.2D)", "array((id + 2) / 10)", False),
        ("map('a', 1, 'b', id)", "map('b', id, 'a', 1)", False),
        ("id * 1.0D", "IF(id = 7, 7.0001D, id)", True),
        ("id % 2", "IF(id = 8, 1, id % 2)", True),
        ("array(1.0D, NULL)", "array(NULL, 1.0D)", True),
        ("'a' COLLATE UTF8_LCASE", "'A' COLLATE UTF8_LCASE", True),
    ],
)
def test_what_counts_as_a_difference(session, one, other, differs):
    sides = (session.range(20).selectExpr(sql) for sql in (one, other))
    assert bool(differing_rows(*sides)) == differs


def test_writes_reach_the_users_tables_once(session, tmp_path, capsys):
    script = f"""
        CREATE TABLE placed USING parquet PARTITIONED BY (p) LOCATION '{tmp_path}/placed'
            AS SELECT id, 'INSERT INTO other' AS note, id % 2 AS p FROM range(10);
        /* INSERT INTO decoy */ INSERT INTO `default`.placed PARTITION (p = 5)
            SELECT id, note FROM placed;
        CREATE TABLE elsewhere USING csv OPTIONS (path '{tmp_path}/elsewhere') AS SELECT 1 AS one;
        FROM range(2) INSERT INTO elsewhere SELECT id INSERT INTO elsewhere SELECT id;
        INSERT INTO placed SELECT 1, '', 1 DIV 0;"""
    assert not compare(session, list(split(script)), 1, str(tmp_path / "it's scratch"))
    report = capsys.readouterr().out
    assert report.endswith("2 same, 2 ran once, 1 failed\n"), report
    assert (session.table("placed").count(), session.table("elsewhere").count()) == (20, 5)
    assert [database.name for database in session.catalog.listDatabases()] == ["default"]
    assert list((tmp_path / "it's scratch").iterdir()) == []


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE t USING jdbc OPTIONS (dbtable 'real') AS SELECT 1",
        "CREATE TABLE t (n INT) USING parquet",
        "INSERT OVERWRITE DIRECTORY '/real' USING parquet SELECT 1",
        "DELETE FROM t WHERE note = 'INSERT INTO u SELECT 1'",
    ],
)
def test_what_could_write_elsewhere_is_not_tried(session, sql):
    assert writes.find(session, sql) is None
