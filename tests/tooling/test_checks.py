"""Checks run side by side unless they share a build, and a long run can be resumed."""

import subprocess
import threading

import pytest

from firesteel_dev.commands import checks, progress
from firesteel_dev.commands.checks import Check
from firesteel_dev.console import DevError


def fail():
    raise DevError("it broke")


def test_a_check_waits_for_its_build_and_a_later_one_overtakes_it():
    has_overtaken, order = threading.Event(), []

    def first():
        assert has_overtaken.wait(60)
        order.append("first")

    def other():
        order.append("other")
        has_overtaken.set()

    checks.run(
        [
            Check("first", first, ["3.5", "4.0"]),
            Check("second", lambda: order.append("second"), ["4.0"]),
            Check("other", other, ["4.1"]),
        ],
        at_once=2,
    )
    assert order == ["other", "first", "second"]


def test_a_failure_frees_its_build_and_is_reported_at_the_end():
    ran = []
    with pytest.raises(DevError, match="it broke"):
        checks.run([Check("a", fail, ["4.1"]), Check("b", lambda: ran.append("b"), ["4.1"])], 2)
    assert ran == ["b"]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("FIRESTEEL_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "checkout"
    subprocess.run(["git", "init", "-q", folder], check=True)
    commit(folder)
    return folder


def commit(checkout):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    message = ["commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Change"]
    subprocess.run(["git", *author, *message], cwd=checkout, check=True)


def remaining(all_checks, checkout):
    return [check.name for check in progress.remaining(all_checks, checkout)]


def test_only_what_passed_on_this_commit_with_these_sizes_is_skipped(checkout, monkeypatch):
    both = [Check("good", lambda: None), Check("bad", fail)]
    with pytest.raises(DevError, match="it broke"):
        checks.run(progress.remaining(both, checkout), at_once=2)
    assert remaining(both, checkout) == ["bad"]
    with monkeypatch.context() as larger:
        larger.setenv("FIRESTEEL_PLANS", "123456")
        assert remaining(both, checkout) == ["good", "bad"]
    commit(checkout)
    assert remaining(both, checkout) == ["good", "bad"]


def test_a_check_does_not_count_if_the_files_changed_under_it(checkout):
    edited = checkout / "edited"
    editing = [Check("editing", edited.touch)]
    checks.run(progress.remaining(editing, checkout), at_once=1)
    with pytest.raises(DevError, match="every change is committed"):
        remaining(editing, checkout)
    edited.unlink()
    assert remaining(editing, checkout) == ["editing"]
