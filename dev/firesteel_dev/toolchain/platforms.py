"""The platforms for which the jar can hold a library. The jar reads the same table."""

import csv
import platform
from dataclasses import dataclass

from firesteel_dev.console import DevError
from firesteel_dev.files import ROOT

TABLE = ROOT / "spark-extension/src/main/resources/io/firesteel/platforms.csv"


@dataclass(frozen=True)
class Platform:
    name: str
    rust_target: str
    zig_target: str
    wheel_tag: str

    def library(self, stem: str) -> str:
        return f"lib{stem}.so"


PLATFORMS = {
    row["platform"]: Platform(
        row["platform"], row["rust target"], row["zig target"], row["wheel tag"]
    )
    for row in csv.DictReader(TABLE.read_text().splitlines())
}


def host() -> Platform:
    system, machine = platform.system().lower(), platform.machine()
    for known in PLATFORMS.values():
        if system in known.rust_target and known.wheel_tag.endswith(machine):
            return known
    raise DevError(f"Firesteel builds on {', '.join(PLATFORMS)}, but not on {system} on {machine}")
