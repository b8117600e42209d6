"""What `firesteel report` makes of the plans in a log of plain Spark."""

from dataclasses import replace

import pytest

from firesteel.report import forecast
from firesteel.report.events import EventLog
from firesteel.report.plans import Node, Pipeline
from firesteel.report.tasks import Task
from firesteel.report.totals import Totals
from firesteel_dev.bench import recording
from firesteel_dev.bench.paired import metastore
from firesteel_dev.files import ROOT
from firesteel_dev.spark import launch, python_session
from firesteel_dev.suites import TPCH

HIVE_TABLE = "CREATE TABLE columnar STORED AS RCFILE AS SELECT id FROM range(100000)"
HIVE_FUNCTION = "CREATE TEMPORARY FUNCTION root AS 'org.apache.hadoop.hive.ql.udf.UDFSqrt'"
TOP_OF_EACH_GROUP = """
    SELECT * FROM (SELECT id, rank() OVER (PARTITION BY id % 9 ORDER BY -id) AS place
        FROM range(200000)) WHERE place < 3"""


def jobs(spark, folder):
    rows = spark.range(0, 200_000, 1, 2).selectExpr("id", "sha1(string(id)) AS text")

    def query(sql):
        return lambda: spark.sql(sql).collect()

    return {
        "csv": lambda: rows.write.option("sep", ";").csv(f"{folder}/csv"),
        "option": lambda: rows.write.option("unescapedQuoteHandling", "STOP_AT_DELIMITER").csv(
            f"{folder}/other"
        ),
        "xml": lambda: rows.write.option("rowTag", "row").xml(f"{folder}/xml"),
        "inference": lambda: spark.read.option("sep", ";").csv(f"{folder}/csv", inferSchema=True),
        "hive": query("SELECT sum(id) FROM columnar"),
        "hive_udf": query("SELECT sum(root(double(id))) FROM range(100000)"),
        "named_udf": query("SELECT max(mine(string(id))) FROM range(100000)"),
        "function": query("SELECT reflect('java.lang.Math', 'abs', id) FROM range(50000)"),
        "top": query(TOP_OF_EACH_GROUP),
        "tpch": lambda: [spark.sql(sql).collect() for sql in list(TPCH.queries().values())[::3]],
        "rdd": lambda: spark.sparkContext.range(100_000).sum(),
    }


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    with recording.recorded(folder / "logs"):
        few = {"spark.sql.shuffle.partitions": "2"}
        settings = recording.settings() | metastore(str(folder)) | few
        with python_session.started(launch.Launch(settings=settings)) as spark:
            for file in TPCH.data(0.01).glob("*.parquet"):
                spark.read.parquet(str(file)).createOrReplaceTempView(file.stem)
            spark.sql(HIVE_TABLE)
            spark.sql(HIVE_FUNCTION)
            # Any function of Scala's will do, and Spark's jars have this one.
            constant = spark._jvm.PythonUtils.toScalaMap({}).withDefaultValue("same")
            string = spark._jvm.org.apache.spark.sql.types.DataTypes.StringType
            spark.conf.set("spark.sql.legacy.allowUntypedScalaUDF", "true")
            udf = spark._jvm.org.apache.spark.sql.functions.udf(constant, string)
            spark._jsparkSession.udf().register("mine", udf)
            for name, job in jobs(spark, folder).items():
                with recording.marked(name, is_on=False):
                    job()

    def of(job):
        log = recording.Run(job, is_on=False).log_in(folder / "logs")
        return Totals.of(EventLog(log)).summary([])

    return of


def labels(summary, title):
    sections = [section for section in summary.sections if section.title.startswith(title)]
    return [part.label for section in sections for part in section.parts]


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        ("option", "writing CSV: the option unescapedQuoteHandling is set"),
        ("xml", "XML files are written by Spark"),
        ("hive", "Hive tables stored by LazyBinaryColumnarSerDe are read by Hive"),
        ("hive_udf", "the Hive UDF UDFSqrt runs in the JVM"),
        ("named_udf", "the UDF mine runs in the JVM"),
        ("function", "reflect runs in the JVM"),
        ("rdd", "such as RDD code"),
    ],
)
def test_what_would_stay_on_spark_is_named_and_gains_little(summary, job, reason):
    report = summary(job)
    assert any(label.endswith(reason) for label in labels(report, "What would stay")), report
    assert report.task_seconds / report.forecast.likely < 2


@pytest.mark.parametrize(
    ("job", "work"),
    [
        ("csv", "writing lines of text"),
        ("inference", "inferring a schema"),
        ("tpch", "joins"),
        ("top", "sorts for joins and ranks"),
    ],
)
def test_native_work_has_no_obstacle_and_a_range(summary, job, work):
    report = summary(job)
    assert labels(report, "What would stay") == []
    assert any(label.startswith(work) for label in labels(report, "The work")), report
    assert report.forecast.least < report.forecast.likely < report.forecast.most
    assert report.forecast.most < report.task_seconds


def test_a_log_that_the_released_version_wrote():
    """Commit e4fae8e wrote it, with version 1 of our records."""
    log = EventLog(ROOT / "tests/package/logs/released.gz")
    report = Totals.of(log).summary(log.gaps)
    assert report.warning is None
    assert report.forecast is None
    assert "Native code" in labels(report, "Task time")
    assert any("this use of reflect" in label for label in labels(report, "What is outside"))


def test_a_few_huge_rows_are_work_and_not_set_up():
    merging = [Pipeline([Node("Exchange", ""), Node("ObjectHashAggregate", "")])]
    few_rows = Task(2, 2, 0, is_sql=True, pipelines=merging, rows_shuffled_in=100)

    def set_up(task):
        shares = forecast.divide(task, (4, 1))
        return sum(share.seconds for share in shares if share.work.name == "task set-up")

    assert set_up(few_rows) > 1.9
    assert set_up(replace(few_rows, bytes_shuffled_in=50_000_000)) < 0.1
