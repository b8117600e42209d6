"""A stream whose process is killed in a batch neither loses nor duplicates a row."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time

from firesteel_dev.files import ROOT
from firesteel_dev.spark import launch
from oracle import TIMEOUT_SECONDS


def add_minute(folder, minute):
    file = folder / "events" / f"{minute}.json"
    file.parent.mkdir(exist_ok=True)
    events = ({"key": row % 20, "at": minute * 60 + row // 10} for row in range(600))
    file.write_text("\n".join(map(json.dumps, events)))
    os.utime(file, (minute + 1, minute + 1))


def test_killed_with_firesteel_and_resumed_on_spark(built_jar, tmp_path):
    submit = shlex.join([*launch.firesteel(built_jar).arguments(), "pyspark-shell"])
    environment = launch.environment() | {"PYSPARK_SUBMIT_ARGS": submit}
    job = [sys.executable, ROOT / "tests/deployment/jobs/stream.py", tmp_path]
    for minute in range(6):
        add_minute(tmp_path, minute)

    checkpoint = tmp_path / "broken-checkpoint"
    with subprocess.Popen(
        [*job, "broken,true,hang"], env=environment, start_new_session=True
    ) as run:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        # Batch 4 outputs the third minute, and stores version 5 of the state.
        while not list(checkpoint.glob("state/0/*/5.delta")) and run.poll() is None:
            if time.monotonic() > deadline:
                break
            time.sleep(0.2)
        os.killpg(run.pid, signal.SIGKILL)
    assert (checkpoint / "offsets/4").exists()
    assert not (checkpoint / "commits/4").exists()

    resumed = subprocess.run(
        [*job, "broken,false,finish", "whole,false,finish"],
        env=environment,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=True,
    )
    broken, whole = (line for line in resumed.stdout.splitlines() if line.startswith("rows"))
    assert broken == whole
    assert broken.count("count=30") == 5 * 20
