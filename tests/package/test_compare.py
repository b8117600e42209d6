"""`firesteel.compare(df)`, and the check of writes on scratch tables."""

import pytest
from pyspark import TaskContext
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

import firesteel
from firesteel.comparison import writes
from firesteel.comparison.dataframes import differing_rows
from firesteel.comparison.sql_file import compare
from firesteel.comparison.statements import split
from firesteel_dev.spark import launch, python_session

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


def test_a_dataframe_of_every_kind_of_column(session, capsys):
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
    assert not compare(session, list(split(script)), 1, str(tmp_path / "it's scratch"), apply=True)
    report = capsys.readouterr().out
    assert report.endswith("2 same, 2 ran once, 1 failed\n"), report
    assert (session.table("placed").count(), session.table("elsewhere").count()) == (20, 5)
    assert [database.name for database in session.catalog.listDatabases()] == ["default"]
    assert list((tmp_path / "it's scratch").iterdir()) == []


def test_nothing_changes_without_apply(session, tmp_path, capsys):
    session.sql("CREATE TABLE kept USING parquet AS SELECT id FROM range(3)")
    session.sql("CREATE VIEW kept_view AS SELECT * FROM kept")
    tables = session.catalog.listTables()
    script = f"""
        SET my.setting = 1;
        USE default;
        CREATE TEMPORARY VIEW passing AS SELECT * FROM kept;
        CREATE TEMPORARY FUNCTION twice(n INT) RETURN 2 * n;
        SELECT twice(int(id)) FROM passing;
        DROP VIEW passing;
        INSERT OVERWRITE kept SELECT 7;
        CREATE TABLE copied USING parquet AS SELECT * FROM kept;
        INSERT OVERWRITE DIRECTORY '{tmp_path}/out' USING csv SELECT 1;
        WITH one AS (SELECT 1) FROM one INSERT INTO kept SELECT * INSERT INTO kept SELECT *;
        EXECUTE IMMEDIATE 'TRUNCATE TABLE kept';
        CREATE FUNCTION stored(n INT) RETURN n;
        DELETE FROM kept;
        DROP VIEW kept_view;
        DROP TABLE kept;
        SELECT assert_true(sum(id) = 3) FROM kept_view;"""
    assert compare(session, list(split(script)), 1)
    report = capsys.readouterr().out
    assert report.endswith("5 ran once, 4 same, 7 skipped\n"), report
    assert session.catalog.listTables() == tables
    assert list(tmp_path.iterdir()) == []
    session.sql("DROP VIEW kept_view")
    session.sql("DROP TABLE kept")


@pytest.mark.parametrize("failing", ["USE absent", "USE USE USE"])
def test_a_failed_command_ends_the_run(session, capsys, failing):
    script = f"SELECT 1 DIV 0; {failing}; CREATE TABLE misplaced (n INT) USING parquet; SELECT 1"
    assert not compare(session, list(split(script)), 1, apply=True)
    assert capsys.readouterr().out.endswith("2 failed, 2 not run\n")
    assert not session.catalog.tableExists("misplaced")


def test_the_users_session_is_never_switched(session, monkeypatch):
    seen, checkpoint = [], type(session.range(1)).localCheckpoint

    def watched(df):
        seen.append(session.conf.get(launch.FIRESTEEL_SWITCH, "unset"))
        return checkpoint(df)

    session.conf.unset(launch.FIRESTEEL_SWITCH)
    cached = session.range(5).toDF("c0").cache()
    monkeypatch.setattr(type(cached), "localCheckpoint", watched)
    assert firesteel.compare(cached).outcome == "same"
    assert seen == ["unset", "unset"]
    assert cached.storageLevel.useMemory
    assert SparkSession.getActiveSession() is session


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
