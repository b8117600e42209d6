import pytest

from firesteel_dev.console import DevError
from firesteel_dev.spark_suites import run, verdicts
from firesteel_dev.spark_suites.verdicts import Outcome
from firesteel_dev.spark_suites.worker import Aborted

LISTED = {("JoinSuite.scala:7", "TestFailedException"): "node"}


def failure(test="t", place="JoinSuite.scala:7", error="TestFailedException", trace=""):
    return {"test": test, "native": True, "place": place, "error": error, "trace": trace}


class ScriptedWorker:
    def __init__(self, on, off=()):
        self.answers = {True: on, False: off}

    def run(self, suite, firesteel, only=()):
        if self.answers[firesteel] is None:
            raise Aborted("its JVM ended with status 134")
        return self.answers[firesteel]


def test_a_listed_line_excuses_only_its_own_failure():
    def verdict(**changes):
        return verdicts.verdict(Outcome(**failure(**changes)), LISTED)

    assert verdict() == verdicts.REASONS["node"]
    assert verdict(place="JoinSuite.scala:8") == verdicts.UNLISTED
    assert verdict(error="NativeException") == verdicts.UNLISTED
    assert verdict(trace="Results do not match for query") == verdicts.UNLISTED


def test_a_test_is_left_out_only_if_it_fails_in_the_same_way_without_firesteel():
    on = [failure("same", "X.scala:1"), failure("other", "X.scala:2"), failure("ours", "X.scala:3")]
    off = [failure("same", "X.scala:1"), failure("other", "X.scala:9")]
    result = run._run_suite(ScriptedWorker(on, [*off, {"test": "ours", "native": False}]), "X")
    assert [outcome.test for outcome in result.unlisted()] == ["other", "ours"]


def test_an_aborted_suite_is_stored_and_reported_and_the_others_go_on(tmp_path, monkeypatch):
    class Worker(ScriptedWorker):
        def __init__(self, *_):
            pass

        def run(self, suite, firesteel, only=()):
            passing = [{"test": "t", "native": True}]
            return ScriptedWorker(None if suite == "Dies" else passing).run(suite, firesteel)

        def stop(self):
            pass

    monkeypatch.setattr(run, "Worker", Worker)
    monkeypatch.setattr(run, "class_path", list)
    run.run(["Dies", "Lives"], tmp_path, jobs=1)
    assert run.stored(tmp_path, "Lives").outcomes == [Outcome("t", native=True)]
    with pytest.raises(DevError, match="Dies aborted: its JVM ended with status 134"):
        run.report(["Dies", "Lives"], tmp_path)


def test_an_unknown_reason_is_refused(tmp_path):
    file = tmp_path / "failures.csv"
    file.write_text("place,error,reason\nX.scala:1,Error,wrong row\n")
    with pytest.raises(DevError, match="wrong row"):
        verdicts.read_listed(file)
