"""Reads an event log, one event at a time."""

import gzip
import json
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

Event = dict[str, Any]

SPARK_CODECS = re.compile(r"\.(lz4|lzf|snappy|zstd)(\.inprogress|\.compact)?$")
ROLLED = re.compile(r"events_(\d+)_")


class LogError(ValueError):
    """The input is no event log."""


class EventLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        # Describes each part of the log that was found missing or damaged while reading.
        self.gaps: list[str] = []

    def __iter__(self) -> Iterator[Event]:
        is_log, unreadable = False, 0
        for line in self._lines():
            event = _parsed(line)
            if event:
                is_log = True
                yield event
            elif line.strip() and not is_log:
                break
            elif line.strip():
                unreadable += 1
        if not is_log:
            raise LogError("this is not an event log of Spark's, or it has no event yet")
        if unreadable:
            self.gaps.append(f"{unreadable} of its lines cannot be read")

    def _lines(self) -> Iterator[bytes]:
        with tempfile.TemporaryDirectory(prefix="firesteel-report-") as scratch:
            for file in self._files(self._path, Path(scratch)):
                try:
                    yield from self._lines_of(file, Path(scratch) / "plain")
                except (EOFError, gzip.BadGzipFile) as error:
                    self.gaps.append(f"{file.name} is damaged: {error}")

    def _files(self, path: Path, scratch: Path) -> list[Path]:
        """The log's files in order. `path` is a file, a folder, or a history server's zip file."""
        if path.suffix == ".zip":
            try:
                with zipfile.ZipFile(path) as archive:
                    archive.extractall(scratch / "zip")
            except zipfile.BadZipFile as error:
                raise LogError(str(error)) from error
            path = scratch / "zip"
        if not path.is_dir():
            return [path]
        entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
        rolled = [
            (int(found[1]), entry) for entry in entries if (found := ROLLED.match(entry.name))
        ]
        if rolled:
            return self._in_order(sorted(rolled))
        if len(entries) != 1:
            raise LogError(
                f"the folder has {len(entries)} entries; name the log of one application"
            )
        return self._files(entries[0], scratch)

    def _in_order(self, rolled: list[tuple[int, Path]]) -> list[Path]:
        """The files of a rolling log to read. A compacted one replaces all earlier ones."""
        compacted = [index for index, (_, file) in enumerate(rolled) if file.suffix == ".compact"]
        kept = rolled[compacted[-1] :] if compacted else rolled
        if [number for number, _ in kept] != list(range(1, len(kept) + 1)) or compacted:
            self.gaps.append("some of its files are missing or were compacted")
        return [file for _, file in kept]

    def _lines_of(self, file: Path, plain: Path) -> Iterator[bytes]:
        if codec := SPARK_CODECS.search(file.name):
            self._decompress(file, codec[1], plain)
            file = plain
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as lines:
            yield from lines

    def _decompress(self, file: Path, codec: str, plain: Path) -> None:
        """Calls Spark's own codecs, since they do not all write the standard file formats."""
        # An unreadable file raises Python's usual error here, before a JVM is started.
        file.open("rb").close()
        jvm = self._jvm
        from py4j.protocol import Py4JJavaError

        spark = jvm.org.apache.spark
        codecs = getattr(getattr(spark.io, "CompressionCodec$"), "MODULE$")
        with ExitStack() as streams:
            source = jvm.java.io.FileInputStream(str(file.absolute()))
            streams.callback(source.close)
            target = jvm.java.io.FileOutputStream(str(plain))
            streams.callback(target.close)
            try:
                reader = codecs.createCodec(spark.SparkConf(False), codec)
                reader.compressedContinuousInputStream(source).transferTo(target)
            except Py4JJavaError as error:
                self.gaps.append(f"{file.name} is damaged: {error.java_exception.getMessage()}")

    @cached_property
    def _jvm(self) -> Any:
        try:
            from pyspark.errors import PySparkRuntimeError
            from pyspark.java_gateway import launch_gateway
        except ImportError as error:
            raise LogError("a compressed log needs PySpark; run `pip install pyspark`") from error
        try:
            return launch_gateway().jvm
        except PySparkRuntimeError as error:
            raise LogError(f"a compressed log needs Java: {error}") from error


def _parsed(line: bytes) -> Event | None:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) and "Event" in event else None
