"""Cargo, building into a target folder that all of a user's checkouts share."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from firesteel_dev import console
from firesteel_dev.files import ROOT, cache_root, locked


@dataclass(frozen=True)
class Cargo:
    target: Path

    def run(self, title: str, *arguments: str) -> None:
        env = {**os.environ, "CARGO_TARGET_DIR": str(self.target)}
        console.run(title, ["cargo", *arguments], ROOT, env)

    def build_library(self) -> Path:
        self.run("Building the native library", "build", "--release", "--locked")
        return self.target / "release" / "libfiresteel.so"


@contextmanager
def claim_target() -> Iterator[Cargo]:
    """Holds the target folder for this checkout.

    Cargo judges freshness by file times, so it could take another checkout's build of our crates
    for a build of these sources.
    """
    cargo = Cargo(Path(os.environ.get("CARGO_TARGET_DIR") or cache_root() / "target").absolute())
    marker = cargo.target / "firesteel-checkout"
    with locked(cargo.target / "firesteel.lock"):
        if not marker.exists() or marker.read_text() != str(ROOT):
            marker.unlink(missing_ok=True)
            if (cargo.target / "release").exists():
                packages = [word for crate in _own_crates() for word in ("-p", crate)]
                cargo.run("Cleaning another checkout's crates", "clean", "--release", *packages)
            marker.write_text(str(ROOT))
        yield cargo


def _own_crates() -> list[str]:
    # Python 3.10 has no TOML parser.
    package_name = re.compile(r'^\[package\].*?^name\s*=\s*"([^"]+)"', re.MULTILINE | re.DOTALL)
    manifests = sorted(ROOT.glob("native-engine/*/Cargo.toml"))
    return [name for manifest in manifests for name in package_name.findall(manifest.read_text())]
