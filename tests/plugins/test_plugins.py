"""Plug-ins on a cluster of two executors: the example, the text plug-in and a faulty one."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from firesteel_dev.files import ROOT, new_log
from firesteel_dev.spark import launch
from firesteel_dev.spark.session import Session, SparkError
from oracle import TEST_SETTINGS, TIMEOUT_SECONDS, assert_native

LIBRARIES = ("libexample_plugin.so", "libfaulty_plugin.so")
CASES_FILE = Path(__file__).parent / "text_cases.jsonl"
CASES = [json.loads(line) for line in CASES_FILE.read_bytes().splitlines()]
# The positions of the arguments that may be columns, where that is not just the first.
DATA_ARGUMENTS = {"jinja_": [1], "fuzzy_": [0, 1], "regexp_": [0, 1, 2]}
GUIDE = "# Guide\n\n## Install\n\nRun **make** now. Then wait a while.\n\n## Use\n\nJust ask."


@pytest.fixture(scope="module")
def cluster(built_jar, plugins_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    copies = [str(shutil.copy(plugins_folder / name, folder)) for name in LIBRARIES]
    settings = TEST_SETTINGS | {"spark.firesteel.plugins": ", ".join(["text", *copies])}
    started = launch.firesteel(built_jar, "local-cluster[2,1,1024]").with_settings(settings)
    with Session(started, new_log("test-plugins"), TIMEOUT_SECONDS) as session:
        # Executors share this machine's disk, so this shows that they do not read the files.
        shutil.rmtree(folder)
        yield session


@pytest.fixture
def table(cluster, tmp_path):
    """Stores the rows of a query as Parquet, and gives the table's name."""

    def store(query: str) -> str:
        with cluster.unaccelerated():
            cluster.execute(f"INSERT OVERWRITE DIRECTORY '{tmp_path}/t' USING parquet {query}")
        return f"parquet.`{tmp_path}/t`"

    return store


def rows(session: Session, sql: str) -> list:
    """Runs a query wholly natively, and again on Spark, which must agree."""
    native = session.execute(sql)
    assert_native(native.plan)
    with session.unaccelerated():
        assert session.execute(sql).answer == native.answer
    return native.answer.rows


def as_json(expressions: list[str]) -> str:
    columns = [f"struct({sql} AS value)" for sql in expressions]
    return ", ".join(f"to_json({column}, map('ignoreNullFields', 'false'))" for column in columns)


def assert_values(row: list[str], cases: list[dict]) -> None:
    for text, case in zip(row, cases, strict=True):
        expected = case["expect"]
        if isinstance(expected, float):
            expected = pytest.approx(expected, abs=1e-9)
        assert json.loads(text)["value"] == expected, case["sql"]


def over_columns(call: str, columns: list[str]) -> str:
    """Moves the data of a call to the end of `columns`, and refers to it there."""
    name, inner = call[:-1].split("(", 1)
    arguments, depth, quoted, escaped = [""], 0, False, False
    for character in inner:
        quoted ^= character == "'" and not escaped
        escaped = character == "\\" and not escaped
        depth += 0 if quoted else (character == "(") - (character == ")")
        if character == "," and not quoted and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    for index in next((at for start, at in DATA_ARGUMENTS.items() if name.startswith(start)), [0]):
        columns.append(f"{arguments[index]} AS c{len(columns)}")
        arguments[index] = f"c{len(columns) - 1}"
    return f"{name}({', '.join(arguments)})"


def test_text_cases_as_constants_and_columns(cluster, table):
    good = [case for case in CASES if case["expect"] != {"error": True}]
    bad = [case["sql"] for case in CASES if case not in good]
    constants = cluster.execute(f"SELECT {as_json([case['sql'] for case in good])}")
    assert_values(constants.answer.rows[0], good)

    columns: list[str] = []
    calls = [over_columns(case["sql"], columns) for case in good]
    failing = [over_columns(sql, columns) for sql in bad]
    source = table(f"SELECT {', '.join(columns)}")
    rows(cluster, f"SELECT {', '.join(calls)} FROM {source}")
    assert_values(cluster.execute(f"SELECT {as_json(calls)} FROM {source}").answer.rows[0], good)

    for sql in bad + failing:
        with pytest.raises(SparkError, match=f"{sql.split('(')[0]}: "):
            cluster.execute(f"SELECT {sql} FROM {source}")


def test_more_text_functions(cluster):
    cases = {
        "try_jq('[1, [2]]', '.[] | .[0]')": None,
        "try_jq('[[1], [2]]', '.[] | .[0]')": ["1", "2"],
        "jq('1', 'empty')": None,
        "json_to_embedding('[1, null]', 2)": None,
        "json_to_embedding('[0.1]', 1, 'DOUBLE')": [0.1],
        "count_tokens('数据工程', 'o200k_base')": 2,
        "regexp_group_instr('añb', 'ñ(b)', 1)": 3,
        "regexp_group_instr('a', 'a', -1)": 0,
        "chunk_recursive('a b|c', 9, separators => array('|'))": ["a b", "c"],
        "chunk_fixed(CAST(X'61FF62' AS STRING), 2)": ["a\ufffd", "b"],
        "fuzzy_ratio('a' COLLATE UTF8_LCASE, 'A')": 0.0,
        "jinja_render('{{ 1 + 1 }}', struct())": "2",
        "jinja_render('{{ d }} {{ t }} {{ n }} {{ m }}', struct(DATE'2024-02-29' d, "
        "TIMESTAMP'2024-02-29 01:02:03.5+01' t, 1.50 n, map('z', 1, 'a', 2) m))": (
            "2024-02-29 2024-02-29T00:02:03.500+00:00 1.50 {'z': 1, 'a': 2}"
        ),
        "markdown_sections('# A\\n## B\\nb', 2)": [
            {
                "heading": "B",
                "level": 2,
                "content": "b",
                "parent_heading": "A",
                "full_path": "A > B",
            }
        ],
    }
    row = cluster.execute(f"SELECT {as_json(list(cases))}").answer.rows[0]
    assert_values(row, [{"sql": sql, "expect": value} for sql, value in cases.items()])


def test_the_pipeline_runs_natively(cluster, table):
    source = table(f"SELECT '{GUIDE}' AS md FROM range(5)")
    cluster.execute(f"CREATE OR REPLACE TEMPORARY VIEW documents AS SELECT * FROM {source}")
    prompts = [
        'Summarise this part of "Guide > Install":\nRun make now. Then wait a while.',
        'Summarise this part of "Guide > Use":\nJust ask.',
    ]
    assert rows(cluster, (ROOT / "examples" / "text_pipeline.sql").read_text()) == [
        ["Install", "5", "45", str(5 * len(prompts[0]))],
        ["Use", "5", "15", str(5 * len(prompts[1]))],
    ]
    titles = '.. | objects | select(.type == "heading") | .content[0].text'
    one = f"SELECT jq(markdown_to_json(md), '{titles}')[1] FROM documents"
    assert rows(cluster, one) == [['"Install"']] * 5


def test_the_example(cluster, table):
    source = table("SELECT * FROM VALUES (1, 'Li st en'), (2, 'x'), (3, NULL) AS t(id, text)")
    query = (
        "SELECT NOT is_anagram('Silent', text), split_into(text, 'first, rest').rest, "
        f"singleton(id * 2)[0] FROM {source} ORDER BY id"
    )
    assert rows(cluster, query) == [["false", "st en", "2"], ["true", None, "4"], [None, None, "6"]]
    in_lambda = f"SELECT transform(array(text), t -> is_anagram(t, 'X')) FROM {source} WHERE id = 2"
    assert cluster.execute(in_lambda).answer.rows == [["[true]"]]
    described = str(cluster.execute("DESCRIBE FUNCTION split_into").answer.rows)
    assert "example-plugin 0.1.0" in described
    assert (
        "(text STRING, constant names STRING, constant separator STRING = ' ') - Cuts" in described
    )


def test_every_type_crosses_and_comes_back(cluster, table):
    values = (
        "true, 1Y, 2S, 3, 4L, 5.5F, 6.5D, 7.25, -12345678901234567890.123, "
        "repeat('é', 20), X'00FF', DATE'1900-01-01', "
        "TIMESTAMP'2024-01-01 01:02:03.456', TIMESTAMP_NTZ'2024-01-01 01:02:03', "
        "INTERVAL '1-2' YEAR TO MONTH, INTERVAL '1 2:3:4' DAY TO SECOND, "
        "array(array(id), NULL), map('k', array(1.5), 'n', NULL)"
    )
    source = table(f"SELECT id, IF(id = 1, NULL, struct({values})) AS v FROM range(0, 4, 1, 1)")
    query = "SELECT IF(id = 0, NULL, {}), {} FROM {} ORDER BY id"
    expected = cluster.execute(query.format("array(v)", "array(NULL)", source)).answer
    through = query.format("singleton(v)", "singleton(NULL)", source)
    assert rows(cluster, through) == expected.rows
    assert cluster.execute(through).answer.types == expected.types


def test_kernels_see_only_the_rows_that_spark_evaluates(cluster):
    even = "SELECT sum(IF(id % 2 = 0, misbehave(id, 'refuse odd'), 0)) FROM range(20000)"
    assert rows(cluster, even) == [["99990000"]]
    # One bound state serves all batches of a task, and the call is not folded.
    counted = "SELECT max(n) FROM (SELECT rows_seen() AS n FROM range(0, 20000, 1, 1))"
    assert rows(cluster, counted) == [["20000"]]


def test_a_batch_of_large_values_is_divided(cluster, table):
    source = table("SELECT id, repeat('x', 100000 + id) AS s FROM range(0, 400, 1, 1)")
    query = f"SELECT count(*) FROM {source} WHERE length(singleton(s)[0]) = 100000 + id"
    assert rows(cluster, query) == [["400"]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("is_anagram('a')", "is_anagram: the argument `b` is missing"),
        ("is_anagram('a', 'b', 'c')", "3 arguments are too many"),
        ("is_anagram('a', c => 'b')", "`c` is unknown"),
        ("is_anagram(array(id), 'b')", "`a` must be STRING, but is ARRAY<BIGINT>"),
        ("singleton(parse_json('1'))", "variants"),
        ("split_into('a', string(id))", "`names` must be a constant"),
        ("split_into('a', NULL)", "`names` must not be NULL"),
        ("split_into('a', 'x,x')", "split_into: `names` must be distinct"),
        ("misbehave(id, 'panic in bind')", "panicked: a bug in bind"),
        ("misbehave(id, 'unsigned')", "UInt64 stands for no Spark type"),
        ("jq(string(id), 'env')", "`env` is not available"),
        ("jq_contains(string(id), '{')", "`value` is not valid JSON"),
        ("jinja_render('a', id)", "`vars` must be a struct"),
        ("jinja_render('a', struct(id, id))", "more than one field `id`"),
        ("chunk_recursive('a', 5, 0, 'char', array())", "`separators` must hold"),
        ("chunk_fixed('a', 0)", "`size` must be from 1"),
        ("regexp_group_instr(string(id), '(', 0)", "`pattern` is invalid"),
    ],
)
def test_analysis_errors(cluster, call, message):
    with pytest.raises(SparkError, match="AnalysisException") as error:
        cluster.execute(f"SELECT {call} FROM range(1)")
    assert message in str(error.value)


def test_faults_fail_the_query_and_spare_the_executors(cluster):
    faults = {
        "misbehave(id, 'panic')": "misbehave: the plug-in panicked: a bug in the kernel",
        "misbehave(id, 'type')": "returned Int32, but declared Int64",
        "misbehave(id, 'length')": r"returned \d+ rows for a batch of \d+",
        "jq(string(id), 'reduce range(9999) as $i (.; [.])')": "1000 levels deep",
    }
    for enabled in ("true", "false"):
        with cluster.configured({launch.FIRESTEEL_SWITCH: enabled}):
            for call, message in faults.items():
                with pytest.raises(SparkError, match=message):
                    cluster.execute(f"SELECT count({call}) FROM range(0, 4, 1, 1)")
    assert "Lost executor" not in cluster.log.read_text()


@pytest.mark.parametrize("enabled", ["true", "false"])
def test_a_kill_ends_an_endless_filter(cluster, enabled):
    context = cluster.dataframe("SELECT 1").sparkSession().sparkContext()

    def running_tasks():
        return sum(info.numRunningTasks() for info in context.statusTracker().getExecutorInfos())

    def wait_until(condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.1)

    def endless():
        with pytest.raises(SparkError, match="cancelled"):
            cluster.execute("SELECT try_jq(string(id), 'last(repeat(1))') FROM range(0, 1, 1, 1)")

    with cluster.configured({launch.FIRESTEEL_SWITCH: enabled}), ThreadPoolExecutor() as pool:
        query = pool.submit(endless)
        wait_until(lambda: running_tasks() > 0 or query.done())
        time.sleep(2)
        context.cancelAllJobs()
        query.result()
        wait_until(lambda: running_tasks() == 0)
    assert "Lost executor" not in cluster.log.read_text()
