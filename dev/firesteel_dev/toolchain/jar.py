"""The jars in dist/, one for each line of Spark."""

import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from firesteel_dev.console import DevError
from firesteel_dev.files import ROOT, replacing
from firesteel_dev.toolchain import bundle, maven, prerequisites
from firesteel_dev.toolchain.platforms import Platform

SPARK_LINES = ("3.5", "4.0", "4.1", "4.2", "4.3")
DEFAULT_SPARK_LINE = "4.1"
MAVEN_INPUTS = ("pom.xml", "proto", "spark-extension/src/main", "spark-shims", bundle.FOLDER)


def location(spark_line: str = DEFAULT_SPARK_LINE) -> Path:
    scala = "2.12" if spark_line == "3.5" else "2.13"
    return ROOT / "dist" / f"firesteel-spark{spark_line}_{scala}-{maven.project_version()}.jar"


def existing(spark_line: str = DEFAULT_SPARK_LINE) -> Path:
    jar = location(spark_line)
    if not jar.exists():
        raise DevError(f"{jar} does not exist; run dev/build --spark {spark_line}")
    return jar


def build(*spark_lines: str, others: Sequence[Platform] = ()) -> list[Path]:
    prerequisites.require(*prerequisites.BUILD_TOOLS)
    bundle.build(others)
    return [_package(line) for line in spark_lines or [DEFAULT_SPARK_LINE]]


def _last_change() -> int:
    # Folders count too: deleting a source file changes only its folder's time.
    inputs = [path for name in MAVEN_INPUTS for path in (ROOT / name, *(ROOT / name).rglob("*"))]
    return max(path.stat().st_mtime_ns for path in inputs)


def _package(spark_line: str) -> Path:
    jar = location(spark_line)
    if jar.exists() and jar.stat().st_mtime_ns > _last_change():
        return jar
    began = time.time_ns()
    # Maven would keep its copies of libraries that are no longer in the bundle.
    shutil.rmtree(
        ROOT / "target" / f"spark-{spark_line}" / "classes" / "native", ignore_errors=True
    )
    options = ("-q", "package", "-Dmaven.test.skip", "-DskipTests", f"-Dspark.line={spark_line}")
    maven.run(f"Packaging the jar for Spark {spark_line}", *options)
    with replacing(jar) as partial:
        shutil.copyfile(ROOT / "target" / f"spark-{spark_line}" / jar.name, partial)
        # Dated from Maven's start, so that a file edited while it ran counts as newer.
        os.utime(partial, ns=(began, began))
    return jar
