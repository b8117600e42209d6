"""What native code may take beside the heap depends on the garbage collector."""

import time
from contextlib import contextmanager

import pytest

from firesteel_dev.files import new_log
from firesteel_dev.spark import launch
from firesteel_dev.spark.session import Session
from oracle import TEST_SETTINGS

JOIN = """SELECT /*+ BROADCAST(t) */ count(*), sum(a + b + c + d) FROM range(0, 3000, 3) JOIN
    (SELECT id, 2 * id AS a, 3 * id AS b, 5 * id AS c, 7 * id AS d FROM range({})) t USING (id)"""
LARGE_ROWS = 2_000_000
TABLE_BYTES = LARGE_ROWS * 5 * 8
LIMIT_BYTES = 48 << 20


@contextmanager
def started(jar, java_options):
    settings = TEST_SETTINGS | {
        "spark.driver.memory": "1g",
        "spark.driver.extraJavaOptions": f"-XX:-UseSerialGC {java_options}",
        "spark.firesteel.memory.limit": str(LIMIT_BYTES),
    }
    with Session(
        launch.firesteel(jar).with_settings(settings), new_log("test-container")
    ) as opened:
        yield opened


@pytest.mark.parametrize("collector", ["Serial", "Parallel"])
def test_a_broadcast_that_does_not_fit_is_left_to_spark(built_jar, collector):
    with started(built_jar, f"-XX:+Use{collector}GC") as session:
        small = session.execute(JOIN.format(3000))
        assert small.plan.fallbacks() == []
        for is_adaptive in "true", "false":
            with session.configured({"spark.sql.adaptive.enabled": is_adaptive}):
                session.native_peak_bytes()
                large = session.execute(JOIN.format(LARGE_ROWS))
            assert large.answer == small.answer
            assert session.native_peak_bytes() < TABLE_BYTES / 4
            if is_adaptive == "true":
                assert "BroadcastHashJoin" in large.plan.fallbacks()
    assert "an executor has room for 32 MB beside its heap" in session.log.read_text()


def test_under_g1_a_large_table_is_held_once_and_borrows_from_the_heap(built_jar):
    with started(built_jar, "-XX:+UseG1GC -Xms1g -XX:+AlwaysPreTouch") as session:
        loan = session.java_class("io.firesteel.bridge.HeapLoan")
        process = session.java_class("io.firesteel.bridge.Footprint")
        small = session.execute(JOIN.format(3000))
        size_before = process.ofProcess().get()
        large = session.execute(JOIN.format(LARGE_ROWS))
        assert loan.bytes() > TABLE_BYTES - LIMIT_BYTES
        assert process.ofProcess().get() < size_before + TABLE_BYTES
        assert large.plan.fallbacks() == []
        assert large.answer == small.answer
        assert session.native_peak_bytes() < TABLE_BYTES * 7 / 4

        deadline = time.monotonic() + 120
        while loan.bytes() > 0 and time.monotonic() < deadline:
            time.sleep(0.2)
        assert loan.bytes() == 0
