"""The library for ARM gives Spark's answers. `dev/test arm` builds it, and runs this."""

import zipfile

import pytest

from firesteel_dev.files import new_log
from firesteel_dev.spark import launch
from firesteel_dev.spark.session import Session
from firesteel_dev.suites import TPCH
from firesteel_dev.toolchain import emulation
from oracle import TEST_SETTINGS, assert_native


def test_tpch(built_jar, oracle, monkeypatch):
    with zipfile.ZipFile(built_jar) as archive:
        if "native/linux-aarch64/libfiresteel.so" not in archive.namelist():
            pytest.skip("the jar has no library for ARM; run dev/test arm")
    tables, queries = TPCH.data(0.05), [TPCH.queries()[name] for name in ("q1", "q3", "q13")]
    expected = [oracle.outcome(sql, tables) for sql in queries]
    monkeypatch.setenv("JAVA_HOME", str(emulation.java_home()))
    started = launch.firesteel(built_jar).with_settings(TEST_SETTINGS)
    with Session(started, new_log("test-arm")) as session:
        assert session.java_class("java.lang.System").getProperty("os.arch") == "aarch64"
        session.use_tables(tables)
        for sql, answer in zip(queries, expected, strict=True):
            execution = session.execute(sql)
            assert execution.answer == answer
            assert_native(execution.plan)
