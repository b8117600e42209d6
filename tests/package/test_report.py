"""`firesteel report` on the logs of real applications, and on damaged ones."""

import gzip
import json
import random
import re
import shlex
import shutil
import subprocess
import sys
import tracemalloc

import pytest

from firesteel.report import page, text
from firesteel.report.events import EventLog, LogError
from firesteel.report.totals import Totals
from firesteel_dev.files import ROOT
from firesteel_dev.spark import launch
from oracle import TIMEOUT_SECONDS


def logged(started, folder, settings):
    logs = folder / "logs"
    logs.mkdir()
    logging = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": logs.as_uri()}
    submit = shlex.join([*started.with_settings(logging | settings).arguments(), "pyspark-shell"])
    subprocess.run(
        [sys.executable, ROOT / "tests/package/jobs/logged.py", folder / "orc"],
        env=launch.environment() | {"PYSPARK_SUBMIT_ARGS": submit},
        timeout=TIMEOUT_SECONDS,
        check=True,
    )
    (log,) = (entry for entry in logs.iterdir() if not entry.name.startswith("."))
    return log


@pytest.fixture(scope="module")
def with_firesteel(built_jar, tmp_path_factory):
    """An event log that is one uncompressed file."""
    plain = {"spark.eventLog.compress": "false", "spark.eventLog.rolling.enabled": "false"}
    return logged(launch.firesteel(built_jar), tmp_path_factory.mktemp("on"), plain)


@pytest.fixture(scope="module")
def without(tmp_path_factory):
    """A folder of compressed files, as Spark 4 writes by default."""
    return logged(launch.Launch(), tmp_path_factory.mktemp("off"), {})


def summarised(path):
    log = EventLog(path)
    return Totals.of(log).summary(log.gaps)


def test_the_main_cost_and_the_reasons(with_firesteel):
    report = text.render(summarised(with_firesteel))
    assert "With Firesteel" in report
    assert "Main cost: the Python function dawdle" in report
    assert re.search("Scan binaryFile: .* files are read by Spark", report)
    assert "partial" not in report


def test_the_estimate_from_a_plain_log(without):
    command = [
        sys.executable,
        "-m",
        "firesteel",
        "report",
        without,
        "--html",
        without.parent / ".html",
    ]
    environment = launch.environment() | {"PYTHONPATH": str(ROOT / "python")}
    report = subprocess.check_output(command, env=environment, text=True, timeout=TIMEOUT_SECONDS)
    assert "Without Firesteel" in report
    assert "Main cost: the Python function dawdle" in report
    assert "binaryFile files are read by Spark" in report
    assert "<svg" in (without.parent / ".html").read_text()


def test_the_users_text_stays_text(with_firesteel):
    summary = summarised(with_firesteel)
    html = page.render(summary)
    assert "&lt;script&gt;alert" in html
    assert "<script" not in html
    assert "<b>" not in html
    assert "\x1b" not in text.render(summary)


def test_a_query_with_hudis_empty_description_is_named_by_its_call(with_firesteel):
    events = [
        event | {"description": ":"} if "description" in event else event
        for event in EventLog(with_firesteel)
    ]
    longest = Totals.of(events).summary([]).sections[-1]
    assert longest.parts
    assert all(re.match(r"org\.apache\.spark\.sql\..*\)$", part.label) for part in longest.parts)


def test_a_log_as_people_pass_it_on(with_firesteel, tmp_path):
    content = with_firesteel.read_bytes()
    (tmp_path / "windows").write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    (tmp_path / "log.gz").write_bytes(gzip.compress(content))
    (tmp_path / "rolled").mkdir()
    lines = content.splitlines(keepends=True)
    for index in range(11):
        part = lines[index * len(lines) // 11 : (index + 1) * len(lines) // 11]
        (tmp_path / "rolled" / f"events_{index + 1}_app").write_bytes(b"".join(part))
    shutil.make_archive(tmp_path / "download", "zip", tmp_path, "rolled")
    for name in ("windows", "log.gz", "rolled", "download.zip"):
        assert summarised(tmp_path / name) == summarised(with_firesteel), name
    (tmp_path / "rolled" / "events_4_app").unlink()
    assert "files are missing" in summarised(tmp_path / "rolled").warning


def test_a_cut_log_gives_a_partial_report(with_firesteel, tmp_path):
    content = with_firesteel.read_bytes()
    packed = gzip.compress(content)
    generator = random.Random(1)
    for name, whole in [("cut", content), ("cut.gz", packed)] * 10:
        (tmp_path / name).write_bytes(
            whole[: generator.randrange(len(whole) // 5, len(whole) * 9 // 10)]
        )
        assert "This report is partial" in text.render(summarised(tmp_path / name))


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"[1]\n", bytes(range(256))])
def test_what_is_no_log_is_refused(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(LogError, match="not an event log"):
        summarised(tmp_path / "file")


def test_memory_does_not_grow_with_the_log(with_firesteel):
    events = [json.loads(line) for line in with_firesteel.read_bytes().splitlines()]

    def peak(copies):
        def repeated():
            for copy in range(copies):
                for event in events:
                    yield event | {"executionId": event.get("executionId", 0) + 10 * copy}

        tracemalloc.start()
        Totals.of(repeated())
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(300) < peak(5) + 100_000
