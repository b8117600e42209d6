"""Parquet on S3, through Hadoop's S3A and servers on loopback: moto, and our own."""

import urllib.request

import pytest
from moto.server import ThreadedMotoServer

from firesteel_dev.files import new_log
from firesteel_dev.spark import launch, object_store
from firesteel_dev.spark.session import Session, SparkError
from firesteel_dev.suites import TPCH
from oracle import TEST_SETTINGS, assert_native

QUERY = "SELECT l_shipmode, count(*), max(l_comment), sum(l_tax) FROM {} GROUP BY 1 ORDER BY 1"


@pytest.fixture
def endpoint():
    server = ThreadedMotoServer(launch.LOOPBACK, port=0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


def put(url: str, data: bytes) -> None:
    request = urllib.request.Request(
        url, data, {"Content-Type": "binary/octet-stream"}, method="PUT"
    )
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


def test_s3a(built_jar, oracle, endpoint):
    tables = TPCH.data(0.05)
    put(f"{endpoint}/bucket", b"")
    put(f"{endpoint}/bucket/lineitem.parquet", (tables / "lineitem.parquet").read_bytes())
    # Settings of the session and not of the JVM, as a job with its own credentials has them.
    account = object_store.account_settings(endpoint) | {"fs.s3a.impl.disable.cache": "true"}
    settings = TEST_SETTINGS | object_store.connector_settings()
    started = launch.firesteel(built_jar).with_settings(settings)
    with Session(started, new_log("test-s3")) as session, session.configured(account):
        table = "parquet.`s3a://bucket/lineitem.parquet`"
        execution = session.execute(QUERY.format(table), with_metrics=True)
        copy = session.write(f"TABLE {table}", "s3a://bucket/copy")
        failing = f"SELECT * FROM {table} WHERE assert_true(l_orderkey < 250000) IS NULL"
        with pytest.raises(SparkError, match="USER_RAISED_EXCEPTION"):
            session.execute(f"INSERT INTO written {failing}")
        with session.unaccelerated():
            copied = session.execute(QUERY.format("parquet.`s3a://bucket/copy`"))

    assert_native(copy.plan)
    assert copied.answer == execution.answer
    assert execution.answer == oracle.outcome(QUERY.format("lineitem"), tables)
    assert_native(execution.plan)
    (scan,) = (node for node in execution.plan.walk() if node.name == "NativeFileScan")
    assert "size of columns read" in scan.metrics
    assert "number of splits read by Spark" not in scan.metrics


def test_no_more_requests_or_bytes_than_spark(built_jar, tmp_path):
    tables = TPCH.data(0.05)
    with object_store.served(tmp_path, latency=0.02, bytes_per_second=1e9) as store:
        store.put("large/0.parquet", tables / "lineitem.parquet")
        for number in range(20):
            store.put(f"small/{number}.parquet", tables / "nation.parquet")
        started = launch.firesteel(built_jar).with_settings(TEST_SETTINGS | store.settings())
        with Session(started, new_log("test-s3-requests")) as session:
            for name in "large", "small":
                session.execute(f"CREATE TEMP VIEW {name} AS TABLE parquet.`s3a://bucket/{name}`")

            def cost(sql):
                store.requests = store.bytes_sent = 0
                return session.execute(sql), store.requests, store.bytes_sent

            for sql in (
                QUERY.format("large"),
                "SELECT max(n_name) FROM small",
                "TABLE large LIMIT 5",
            ):
                with session.unaccelerated():
                    expected, sparks_requests, sparks_bytes = cost(sql)
                actual, requests, bytes_sent = cost(sql)
                assert_native(actual.plan)
                assert actual.answer == expected.answer
                assert requests <= sparks_requests
                assert bytes_sent <= sparks_bytes or "LIMIT" not in sql
