"""Faults and cluster settings, with two executors in JVMs of their own."""

import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

import pyarrow.parquet as pq
import pytest

from firesteel_dev.files import new_log
from firesteel_dev.spark import launch
from firesteel_dev.spark.session import Session, SparkError
from firesteel_dev.suites import TPCH
from oracle import TEST_SETTINGS, assert_native

JOBS = Path(__file__).parent / "jobs"
SPARK_JARS = f"{launch.spark_home()}/jars/*"
CLUSTER = "local-cluster[2,1,1024]"
SETTINGS = TEST_SETTINGS | {
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.files.maxPartitionBytes": "4m",
    "spark.sql.adaptive.coalescePartitions.enabled": "false",
}
QUERY = """
    SELECT o_orderpriority, count(*), sum(l_quantity), max(l_comment)
    FROM (SELECT /*+ REPARTITION(3) */ * FROM orders) JOIN lineitem ON o_orderkey = l_orderkey
    GROUP BY 1 ORDER BY 1"""
SPILLING = """
    SELECT sum(n * l_partkey), max(l_comment)
    FROM (SELECT *, rank() OVER (ORDER BY l_comment) AS n FROM lineitem)"""
WITHOUT_FILES = "SELECT string(sum(id)) FROM range(0, 100, 1, 1)"
WITHOUT_FILES_ROWS = [["4950"]]


@pytest.fixture(scope="module")
def tables():
    return TPCH.data(0.05)


@pytest.fixture
def start(built_jar, tables, tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_DIRS", str(tmp_path))

    @contextmanager
    def session(settings, master=CLUSTER):
        started = launch.firesteel(built_jar, master).with_settings(SETTINGS | settings)
        with Session(started, new_log("test-cluster")) as running:
            running.use_tables(tables)
            yield running

    return session


def executors_under(folder: Path) -> list[int]:
    """The executors of the test's own cluster, known by the local folder that they were given."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            command, variables = ((process / name).read_bytes() for name in ("cmdline", "environ"))
        except OSError:
            continue
        if b"CoarseGrainedExecutorBackend" in command and bytes(folder) in variables:
            found.append(int(process.name))
    return found


def test_lost_blocks_and_executors(start, oracle, tables, tmp_path):
    expected = oracle.outcome(QUERY, tables)

    def remove(files):
        for file in files:
            file.unlink()

    def corrupt(files):
        for file in files:
            file.write_bytes(bytes(byte ^ 0x55 for byte in file.read_bytes()))

    def kill(_):
        os.kill(executors_under(tmp_path)[0], signal.SIGKILL)

    speculative = {
        "spark.speculation": "true",
        "spark.speculation.quantile": "0",
        "spark.stage.maxConsecutiveAttempts": "10",
        "spark.shuffle.io.maxRetries": "0",
    }
    with start(speculative) as session:
        for fault in (remove, corrupt, kill):
            before = set(tmp_path.rglob("shuffle_*.data"))
            df = session.dataframe(QUERY)
            assert session.collect(df).answer == expected
            written = set(tmp_path.rglob("shuffle_*.data")) - before
            assert written
            fault(written)
            # The plan is final now, so this reads the same shuffles again.
            again = session.collect(df)
            assert again.answer == expected
            assert_native(again.plan)


def test_a_write_outlives_an_executor(start, tmp_path):
    folder = tmp_path / "table"
    query = "SELECT id, sha2(string(id), 256) AS text FROM range(0, 3000000, 1, 4)"
    settings = {
        "spark.speculation": "true",
        "spark.speculation.quantile": "0",
        "spark.speculation.multiplier": "0",
    }

    with (
        start(settings | {"parquet.block.size": "1000000"}) as session,
        ThreadPoolExecutor(1) as pool,
    ):
        writing = pool.submit(session.write, query, folder)
        while not writing.done() and not any(folder.glob("_temporary/*/_temporary/*/*.parquet")):
            time.sleep(0.01)
        os.kill(executors_under(tmp_path)[0], signal.SIGKILL)
        assert_native(writing.result().plan)

    assert sorted(file.name[:10] for file in folder.glob("[!.]*")) == ["_SUCCESS"] + [
        f"part-0000{task}" for task in range(4)
    ]
    assert pq.read_table(folder, columns=["id"]).sort_by("id")["id"].to_pylist() == list(
        range(3000000)
    )


def test_encryption_and_off_heap_memory(start, oracle, tables, tmp_path):
    settings = {
        "spark.io.encryption.enabled": "true",
        "spark.shuffle.compress": "false",
        "spark.memory.offHeap.enabled": "true",
        "spark.memory.offHeap.size": "16m",
        "spark.unsafe.exceptionOnMemoryLeak": "true",
        # Lifts Firesteel's own limit, so that only Spark's manager can make it spill.
        "spark.firesteel.memory.limit": "8g",
    }
    with start(settings, "local[2]") as session:
        for sql in (QUERY, SPILLING):
            execution = session.execute(sql, with_metrics=True)
            assert execution.answer == oracle.outcome(sql, tables)
            assert_native(execution.plan)
        assert any("spill size" in node.metrics for node in execution.plan.walk())
        files = list(tmp_path.rglob("shuffle_*.data"))
        assert files
        assert not any(b"furiously" in file.read_bytes() for file in files)


def test_another_shuffle_manager(start, oracle, tables, tmp_path):
    source = JOBS / "WrappedShuffleManager.java"
    subprocess.run(["javac", "-proc:none", "-cp", SPARK_JARS, "-d", tmp_path, source], check=True)
    settings = {"spark.shuffle.manager": source.stem, "spark.driver.extraClassPath": str(tmp_path)}
    with start(settings, "local[2]") as session:
        execution = session.execute(QUERY)
    assert execution.answer == oracle.outcome(QUERY, tables)
    assert_native(execution.plan)


def test_an_executor_without_a_usable_temporary_folder(start, tmp_path):
    settings = {"spark.executor.extraJavaOptions": f"-Djava.io.tmpdir={tmp_path}/absent"}
    with start(settings, "local-cluster[1,1,1024]") as session:
        execution = session.execute(WITHOUT_FILES)
    assert execution.answer.rows == WITHOUT_FILES_ROWS
    assert_native(execution.plan)


def test_an_executor_that_cannot_load_the_library(start):
    settings = {"spark.executor.extraJavaOptions": "-Dos.arch=riscv64"}
    with start(settings, "local-cluster[1,1,1024]") as session:
        remedy = "none for linux-riscv64.*set spark.firesteel.enabled=false"
        with pytest.raises(SparkError, match=remedy):
            session.execute(WITHOUT_FILES)
        with session.unaccelerated():
            assert session.execute(WITHOUT_FILES).answer.rows == WITHOUT_FILES_ROWS
    attempts = re.findall(r"task (\d+\.\d+) in stage .*linux-riscv64", session.log.read_text())
    assert set(attempts) == {"0.0"}


@pytest.fixture
def service_port():
    command = ["java", "-cp", SPARK_JARS, JOBS / "ShuffleService.java"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as service:
        yield next(line for line in service.stdout if line.strip().isdigit()).strip()


def test_external_shuffle_service(start, oracle, tables, tmp_path, service_port):
    settings = {"spark.shuffle.service.enabled": "true", "spark.shuffle.service.port": service_port}
    with start(settings, "local-cluster[1,2,1024]") as session:
        df = session.dataframe(QUERY)
        session.collect(df)
        os.kill(executors_under(tmp_path)[0], signal.SIGKILL)
        again = session.collect(df)
    assert again.answer == oracle.outcome(QUERY, tables)
    assert_native(again.plan)
