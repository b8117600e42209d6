"""A JVM that runs one suite at a time, and is replaced when it dies or has run many."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import threading
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from firesteel_dev import console, suites
from firesteel_dev.files import ROOT, cached_folder
from firesteel_dev.spark.launch import LOOPBACK
from firesteel_dev.spark_suites import verdicts
from firesteel_dev.toolchain import jar, maven, virtualenv

POM = Path(__file__).with_name("pom.xml")
SUITE_SECONDS = 2400
# Suites leak threads and generated classes, so a JVM is replaced after this many.
RUNS_PER_JVM = 40
OPENED = (
    "java.io java.lang java.lang.invoke java.lang.reflect java.net java.nio java.util "
    "java.util.concurrent java.util.concurrent.atomic jdk.internal.ref sun.nio.ch sun.nio.cs "
    "sun.security.action sun.util.calendar"
)
JVM_OPTIONS = [
    *("-ea", "-Xmx4g", "-Xss4m", "-XX:ReservedCodeCacheSize=256m"),
    *("-XX:+UseSerialGC", "-Xms1g", "-Dfile.encoding=UTF-8"),
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED.split()),
    "-Dio.netty.tryReflectionSetAccessible=true",
    "-Dlog4j2.configurationFile=spark-suites.log4j2.properties",
    *("-Dspark.testing=1", "-Dspark.ui.enabled=false", "-Dspark.ui.showConsoleProgress=false"),
    f"-Dspark.driver.host={LOOPBACK}",
]


class Aborted(Exception):
    """The suite did not run to its end."""


def class_path() -> list[Path]:
    """Builds Firesteel and the runner, and fetches the rest."""
    (built,) = jar.build()
    maven.run("Compiling the runner", "-q", "test-compile")
    runner = ROOT / "target" / f"spark-{jar.DEFAULT_SPARK_LINE}" / "test-classes"
    return [built, runner, _unpacked_tests(), _libraries() / "*"]


def _unpacked_tests() -> Path:
    """Suites open their resources as files."""
    tests = suites.spark_test_jar()

    def unpack(folder: Path) -> None:
        with zipfile.ZipFile(tests) as archive:
            archive.extractall(folder)

    return cached_folder(f"spark-suites/{tests.stem}", unpack)


def _libraries() -> Path:
    spark = virtualenv.pinned_version("pyspark")

    def fetch(folder: Path) -> None:
        options = [f"-Dspark.version={spark}", f"-DoutputDirectory={folder}"]
        command = ["mvn", "-B", "-q", "-f", str(POM), "dependency:copy-dependencies", *options]
        console.run("Fetching what Spark's suites need", command, folder)

    pins = hashlib.sha256(POM.read_bytes()).hexdigest()[:12]
    return cached_folder(f"spark-suites/libraries-{spark}-{pins}", fetch)


class Worker:
    def __init__(self, classes: Sequence[Path], home: Path) -> None:
        self._classes = classes
        self._home = home
        self._process: subprocess.Popen[str] | None = None
        self._runs = 0

    def run(self, suite: str, firesteel: bool, only: Sequence[str] = ()) -> list[dict[str, Any]]:
        """The outcome of each test that ran, as `SparkSuiteRunner` gives it."""
        if self._runs >= RUNS_PER_JVM:
            self.stop()
        process = self._process or self._start()
        assert process.stdin
        assert process.stdout
        self._runs += 1
        deadline = threading.Timer(SUITE_SECONDS, process.kill)
        deadline.start()
        try:
            listed = [place for place, _ in verdicts.read_listed()] if firesteel else []
            request = {"suite": suite, "firesteel": firesteel, "only": list(only), "listed": listed}
            print(json.dumps(request), file=process.stdin, flush=True)
            # The JVM and the programs that tests start may write here too.
            answer = next((line for line in process.stdout if _is_answer(line)), None)
        finally:
            deadline.cancel()
        if answer is None:
            status = process.wait()
            log = self._log().read_text(errors="replace")
            self.stop()
            raise Aborted(f"its JVM ended with status {status}\n{log[-20_000:]}")
        outcomes: list[dict[str, Any]] = json.loads(answer)
        return outcomes

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._process = None
        self._runs = 0

    def _log(self) -> Path:
        return self._home / "log"

    def _start(self) -> subprocess.Popen[str]:
        shutil.rmtree(self._home, ignore_errors=True)
        (self._home / "tmp").mkdir(parents=True)
        # No other name resolves, so a test that asks for a repository or a cluster fails at once.
        hosts = self._home / "hosts"
        hosts.write_text(f"{LOOPBACK} localhost {socket.gethostname()}\n")
        classes = os.pathsep.join(map(str, self._classes))
        command = [
            *("java", *JVM_OPTIONS),
            *(f"-Djava.io.tmpdir={self._home / 'tmp'}", f"-Dspark.test.home={self._home}"),
            *("-cp", classes, "io.firesteel.upstream.SparkSuiteRunner"),
        ]
        # The executors of a local cluster inherit the environment, and look for Spark's folder.
        (self._home / "jars").mkdir()
        environment = {
            "PATH": os.environ["PATH"],
            "LC_ALL": "C.UTF-8",
            "JAVA_TOOL_OPTIONS": f'"-Djdk.net.hosts.file={hosts}" -XX:TieredStopAtLevel=1',
            "SPARK_DIST_CLASSPATH": classes,
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_SCALA_VERSION": "2.13",
        }
        with self._log().open("w") as log:
            self._process = subprocess.Popen(
                command,
                cwd=self._home,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
                errors="replace",
            )
        return self._process


def _is_answer(line: str) -> bool:
    return line.startswith(('[{"test":', "[]"))
