"""Remembers which checks have passed on a commit, so that a long run can stop and go on."""

import hashlib
import os
import subprocess
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from firesteel_dev.commands.checks import Check
from firesteel_dev.console import DevError, say
from firesteel_dev.files import cache_root


def remaining(checks: Iterable[Check], checkout: Path) -> list[Check]:
    """The checks that have not passed on this commit. Each will be recorded when it passes."""
    if not (commit := _unchanged_commit(checkout)):
        raise DevError("--resume needs a checkout in which every change is committed")
    record = _record_of(commit)
    passed = record.read_text().splitlines() if record.exists() else []

    def run_and_record(check: Check) -> None:
        check.run()
        # If the files have changed meanwhile, the check has shown nothing about the commit.
        if _unchanged_commit(checkout) == commit:
            record.parent.mkdir(parents=True, exist_ok=True)
            with record.open("a") as file:
                print(check.name, file=file)

    for name in passed:
        say(f"Passed earlier on this commit: {name}")
    left = (check for check in checks if check.name not in passed)
    return [replace(check, run=partial(run_and_record, check)) for check in left]


def _record_of(commit: str) -> Path:
    """Other sizes or another seed make other checks, so each choice has a record of its own."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("FIRESTEEL_"))
    digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:12]
    return cache_root() / "passed" / f"{commit}-{digest}"


def _unchanged_commit(checkout: Path) -> str | None:
    return None if _git(checkout, "status", "--porcelain") else _git(checkout, "rev-parse", "HEAD")


def _git(checkout: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=checkout, capture_output=True, text=True)
    if done.returncode != 0:
        raise DevError(f"--resume needs a Git checkout: {done.stderr.strip()}")
    return done.stdout.strip()
