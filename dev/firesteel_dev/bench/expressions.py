"""Times each expression in a query of its own, with Firesteel off and on in one session."""

import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from firesteel_dev.answers import same_row
from firesteel_dev.bench.engines import FIRESTEEL
from firesteel_dev.bench.families import COLUMNS, FAMILIES, TABLE
from firesteel_dev.console import DevError, say, step
from firesteel_dev.files import new_log
from firesteel_dev.launch import Launch
from firesteel_dev.session import Execution, Session

FILES = 2


@dataclass(frozen=True)
class Timing:
    family: str
    expression: str
    spark: float
    firesteel: float
    matches: bool
    fallbacks: list[str]

    @property
    def speed_up(self) -> float:
        return self.spark / self.firesteel

    @property
    def remarks(self) -> str:
        return ", ".join(([] if self.matches else ["DIFFERENT"]) + self.fallbacks)


def run(rows: int, families: list[str], runs: int, conf: list[tuple[str, str]]) -> None:
    launch = FIRESTEEL.launch(Launch.master).with_settings(dict(conf))
    with (
        tempfile.TemporaryDirectory(prefix="firesteel-bench-") as folder,
        Session(launch, new_log("bench-expressions")) as session,
    ):
        write_table(session, Path(folder), rows)
        timings = list(measure(session, families, runs))
    print(markdown(timings), flush=True)
    if different := [timing.expression for timing in timings if not timing.matches]:
        raise DevError(f"Firesteel's answer differs from Spark's for {'; '.join(different)}")


def write_table(session: Session, folder: Path, rows: int) -> None:
    columns = ", ".join(f"{value} AS {name}" for name, value in COLUMNS.items())
    with step(f"Writing {rows:,} rows"), session.unaccelerated():
        session.execute(
            f"INSERT OVERWRITE DIRECTORY '{folder / TABLE}.parquet' USING parquet "
            f"SELECT {columns} FROM range(0, {rows}, 1, {FILES})"
        )
    session.use_tables(folder)


def measure(session: Session, families: Sequence[str], runs: int) -> Iterator[Timing]:
    def repeat(sql: str) -> tuple[float, Execution]:
        # The first run compiles Spark's generated code and warms up the JIT.
        first = session.execute(sql)
        return statistics.median(session.execute(sql).seconds for _ in range(runs)), first

    for name in families:
        for expression in FAMILIES[name].expressions:
            sql = FAMILIES[name].query.format(expression)
            with session.unaccelerated():
                spark, expected = repeat(sql)
            firesteel, actual = repeat(sql)
            matches = same_row(
                expected.answer.rows[0], actual.answer.rows[0], expected.answer.types
            )
            timing = Timing(name, expression, spark, firesteel, matches, actual.plan.fallbacks())
            say(f"{name:<12}{expression:<50}{timing.speed_up:5.1f}x  {timing.remarks}".rstrip())
            yield timing


def markdown(timings: Sequence[Timing]) -> str:
    lines = [
        "| Family | Expression | Spark (s) | Firesteel (s) | Speed-up | Remarks |",
        "|---|---|--:|--:|--:|---|",
    ]
    lines += [
        f"| {t.family} | `{t.expression}` | {t.spark:.2f} | {t.firesteel:.2f} "
        f"| {t.speed_up:.1f} | {t.remarks} |"
        for t in timings
    ]
    lines += ["", "| Family | Speed-up (geometric mean) | Lowest |", "|---|--:|--:|"]
    for family in dict.fromkeys(timing.family for timing in timings):
        speed_ups = [timing.speed_up for timing in timings if timing.family == family]
        mean = statistics.geometric_mean(speed_ups)
        lines.append(f"| {family} | {mean:.1f} | {min(speed_ups):.1f} |")
    return "\n".join(lines)
