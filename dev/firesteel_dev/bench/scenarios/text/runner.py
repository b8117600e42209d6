"""Runs Firesteel and its rivals in turn, and prints a Markdown table."""

import json
import math
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firesteel_dev.bench.results import describe_machine
from firesteel_dev.bench.scenarios.text import workloads
from firesteel_dev.console import DevError, step
from firesteel_dev.files import ROOT, new_log
from firesteel_dev.spark import launch
from firesteel_dev.spark.session import Session
from firesteel_dev.toolchain import bundle, jar, virtualenv
from firesteel_dev.toolchain.cargo import TEXT_PLUGIN

HERE = Path(__file__).parent
ONE_CORE = launch.Launch(
    "local[1]", settings={"spark.driver.memory": "4g", "spark.sql.shuffle.partitions": "1"}
)


@dataclass(frozen=True)
class Line:
    name: str
    rival: str
    rows_per_second: float
    rival_rows_per_second: float
    # None if the two are not meant to agree.
    agrees: bool | None


def run(scale: float, runs: int) -> None:
    python = virtualenv.program("python", HERE / "requirements.txt")
    with tempfile.TemporaryDirectory(prefix="firesteel-text") as name:
        folder = Path(name)
        _rival("Writing the tables", python, [python, HERE / "tables.py", folder, str(scale)])
        with step("Firesteel"):
            ours = _firesteel(folder, runs)
        command: list[str | Path] = [python, HERE / "on_fenic.py", folder, str(scale), str(runs)]
        fenic = json.loads(_rival("fenic", python, command))
        command = [launch.spark_home() / "bin" / "spark-submit", *ONE_CORE.arguments()]
        command += [HERE / "pandas_job.py", folder / "pipeline.parquet", _vocabulary(), str(runs)]
        pandas_seconds, pandas_rows = json.loads(_rival("Spark with pandas UDFs", python, command))

    lines = []
    for workload in workloads.WORKLOADS:
        (seconds, answer), (rival_seconds, rival_sum) = ours[workload.name], fenic[workload.name]
        rows, rival_rows = workload.rows(scale), workload.rows(scale, fenic=True)
        same = math.isclose(float(answer[0][0]) / rows, rival_sum / rival_rows)
        agrees = same if workload.same_answer else None
        lines.append(
            Line(workload.name, "fenic", rows / seconds, rival_rows / rival_seconds, agrees)
        )
    rows = workloads.scaled_rows(workloads.PIPELINE_COPIES, scale)
    seconds, answer = ours["pipeline"]
    rates = rows / seconds, rows / pandas_seconds
    lines.append(Line("pipeline", "pandas UDFs", *rates, answer == pandas_rows))
    print(_markdown(lines, scale, runs), flush=True)
    if different := [line.name for line in lines if line.agrees is False]:
        raise DevError(f"the answers differ for: {'; '.join(different)}")


def _firesteel(folder: Path, runs: int) -> dict[str, tuple[float, Any]]:
    started = launch.firesteel(jar.existing(), ONE_CORE.master).with_settings(ONE_CORE.settings)
    started = started.with_settings({"spark.firesteel.plugins": "text"})
    queries = {w.name: f"SELECT sum({w.sql}) FROM {w.table}" for w in workloads.WORKLOADS}
    pipeline = (ROOT / "examples" / "text_pipeline.sql").read_text()
    queries["pipeline"] = pipeline.replace("FROM documents", "FROM pipeline")
    results = {}
    with Session(started, new_log("bench-text")) as session:
        session.use_tables(folder)
        for name, sql in queries.items():
            warm_up = session.execute(sql)
            if fallbacks := warm_up.plan.fallbacks():
                raise DevError(f"{name} did not run natively: {', '.join(fallbacks)}")
            seconds = statistics.median(session.execute(sql).seconds for _ in range(runs))
            results[name] = seconds, warm_up.answer.rows
    return results


def _rival(title: str, python: Path, command: Sequence[str | Path]) -> str:
    variables = {
        "PYSPARK_PYTHON": str(python),
        "PYTHONPATH": str(ROOT / "dev"),
        "POLARS_MAX_THREADS": "1",
        "RAYON_NUM_THREADS": "1",
    }
    with step(title):
        env = launch.environment() | variables
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise DevError(f"{title} failed:\n{(done.stderr + done.stdout)[-4000:]}")
    return done.stdout.strip().rpartition("\n")[2]


def _vocabulary() -> Path:
    """cl100k_base, from the sources of the crate that the plug-in is built with."""
    crate = next(crate for crate in bundle.crates(TEXT_PLUGIN) if crate["name"] == "bpe-openai")
    return Path(crate["manifest_path"]).with_name("data") / "cl100k_base.tiktoken.gz"


def _markdown(lines: list[Line], scale: float, runs: int) -> str:
    answers = {True: "same", False: "DIFFERENT", None: "differ by design"}
    table = [
        f"Rows per second on one thread of {describe_machine()['cpu']}, read from Parquet; "
        f"scale {scale:g}, median of {runs}",
        "",
        "| Workload | Firesteel | Rival | Rival's speed | Ratio | Answers |",
        "|---|--:|---|--:|--:|---|",
    ]
    for line in lines:
        ours, theirs = line.rows_per_second, line.rival_rows_per_second
        table.append(
            f"| {line.name} | {ours:,.0f} | {line.rival} | {theirs:,.0f} | {ours / theirs:.1f} "
            f"| {answers[line.agrees]} |"
        )
    return "\n".join(table)
