"""The jar in dist/, with the native library inside."""

import os
import shutil
import time
from pathlib import Path

from firesteel_dev import maven, prerequisites
from firesteel_dev.cargo import claim_target
from firesteel_dev.console import DevError
from firesteel_dev.files import ROOT, replacing

SPARK_LINES = ("4.1",)
DEFAULT_SPARK_LINE = "4.1"
MAVEN_INPUTS = ("pom.xml", "proto", "spark-extension/src/main", "spark-shims")


def location(spark_line: str = DEFAULT_SPARK_LINE) -> Path:
    return ROOT / "dist" / f"firesteel-spark{spark_line}_2.13-{maven.project_version()}.jar"


def existing() -> Path:
    jar = location()
    if not jar.exists():
        raise DevError(f"{jar} does not exist; run dev/build")
    return jar


def build(spark_line: str = DEFAULT_SPARK_LINE) -> Path:
    prerequisites.require(*prerequisites.BUILD_TOOLS)
    jar = location(spark_line)
    with claim_target() as cargo:
        library, text = cargo.build_library(), cargo.build_text_plugin()
        if not jar.exists() or jar.stat().st_mtime_ns <= _last_change(library, text):
            _package(library, text, jar)
    return jar


def _last_change(*libraries: Path) -> int:
    # Folders count too: deleting a source file changes only its folder's time.
    inputs = list(libraries)
    for name in MAVEN_INPUTS:
        inputs += [ROOT / name, *(ROOT / name).rglob("*")]
    return max(path.stat().st_mtime_ns for path in inputs if path.exists())


def _package(library: Path, text: Path, jar: Path) -> None:
    began = time.time_ns()
    libraries = (f"-Dfiresteel.library={library}", f"-Dfiresteel.text={text}")
    maven.run("Packaging the jar", "-q", "package", "-DskipTests", *libraries)
    with replacing(jar) as partial:
        shutil.copyfile(ROOT / "target" / jar.name, partial)
        # Dated from Maven's start, so that a file edited while it ran counts as newer.
        os.utime(partial, ns=(began, began))
