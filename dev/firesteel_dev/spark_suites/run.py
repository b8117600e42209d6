"""Runs suites side by side, and stores each result so that an interrupted run can resume."""

import json
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from queue import SimpleQueue

from firesteel_dev.console import DevError, say
from firesteel_dev.files import replacing
from firesteel_dev.spark_suites import verdicts
from firesteel_dev.spark_suites.verdicts import Outcome
from firesteel_dev.spark_suites.worker import Aborted, Worker, class_path

NAMES = Path(__file__).with_name("suites.txt")


@dataclass(frozen=True)
class Result:
    seconds: float
    outcomes: list[Outcome] = field(default_factory=list)
    aborted: str = ""

    def unlisted(self) -> list[Outcome]:
        return verdicts.unlisted(self.outcomes)


def all_suites() -> list[str]:
    """In the file, a line that ends in a colon names the package of the classes below it."""
    names = []
    package = ""
    for word in NAMES.read_text().split():
        if word.endswith(":"):
            package = word.removesuffix(":")
        else:
            names.append(f"{package}.{word}")
    return names


def stored(folder: Path, suite: str) -> Result | None:
    file = folder / f"{suite}.json"
    if not file.exists():
        return None
    fields = json.loads(file.read_text())
    return Result(**fields | {"outcomes": [Outcome(**one) for one in fields["outcomes"]]})


def run(suites: Sequence[str], folder: Path, jobs: int) -> None:
    classes = class_path()
    workers = [Worker(classes, folder / f"worker-{index}") for index in range(jobs)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)
    interrupted = threading.Event()

    def run_and_store(suite: str) -> None:
        worker = idle.get()
        try:
            result = _run_suite(worker, suite)
        finally:
            idle.put(worker)
        # An interruption ends the JVM. No result is stored, so the next run repeats the suite.
        if interrupted.is_set():
            return
        with replacing(folder / f"{suite}.json") as partial:
            partial.write_text(json.dumps(asdict(result)))
        state = "aborted" if result.aborted else f"{len(result.unlisted())} unlisted failures"
        say(f"{suite}: {len(result.outcomes)} tests, {state}, {result.seconds:.0f} s")

    pool = ThreadPoolExecutor(jobs)
    try:
        list(pool.map(run_and_store, suites))
    finally:
        interrupted.set()
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()


def _run_suite(worker: Worker, suite: str) -> Result:
    """A test is left out only if it fails in the same way without Firesteel."""
    began = time.monotonic()
    try:
        outcomes = [Outcome(**fields) for fields in worker.run(suite, firesteel=True)]
        unlisted = [outcome.test for outcome in verdicts.unlisted(outcomes)]
        again = worker.run(suite, firesteel=False, only=unlisted) if unlisted else []
    except Aborted as error:
        return Result(time.monotonic() - began, aborted=str(error))
    failures = [Outcome(**fields) for fields in again if "place" in fields]
    judged = [replace(one, fails_anyway=any(map(one.fails_like, failures))) for one in outcomes]
    return Result(time.monotonic() - began, judged)


def report(suites: Sequence[str], folder: Path) -> None:
    """Prints the counts, and fails unless every failure is listed."""
    results = {suite: result for suite in suites if (result := stored(folder, suite))}
    problems = []
    for suite, result in results.items():
        if result.aborted:
            problems.append(f"{suite} aborted: {result.aborted.splitlines()[0]}")
        problems += [
            f"{suite}: {one.test}: {one.error} at {one.place}" for one in result.unlisted()
        ]
    outcomes = [outcome for result in results.values() for outcome in result.outcomes]
    finished = sum(not result.aborted for result in results.values())
    print(f"{finished} of {len(suites)} suites ran to their end.\n")
    print(verdicts.table(outcomes, verdicts.read_listed()))
    if problems:
        raise DevError("\n".join([f"the traces of these are in {folder}", *problems]))
