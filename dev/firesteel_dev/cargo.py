"""Cargo, building into a target folder that all of a user's checkouts share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from firesteel_dev import console, zig
from firesteel_dev.files import ROOT, cache_root, locked

TEXT_PLUGIN = "native-engine/text/Cargo.toml"
# The text plug-in is a workspace of its own.
WORKSPACES = ("Cargo.toml", TEXT_PLUGIN)
ENGINE = "native-engine/bridge/Cargo.toml"


@dataclass(frozen=True)
class Cargo:
    target: Path

    def run(self, title: str, *arguments: str) -> None:
        env = {**os.environ, "CARGO_TARGET_DIR": str(self.target), "CC": str(zig.compiler())}
        console.run(title, ["cargo", *arguments], ROOT, env)

    def build_library(self) -> Path:
        return self._build("the native library", ENGINE, "libfiresteel.so")

    def build_text_plugin(self) -> Path:
        return self._build("the text plug-in", TEXT_PLUGIN, "libfiresteel_text.so")

    def build_test_plugins(self) -> Path:
        """The example and the faulty plug-in. Gives their folder."""
        # With fewer members, the dependencies would get other features and be compiled again.
        scope = ("--release", "--locked", "--workspace")
        self.run("Building the example plug-ins", "build", *scope)
        return self.target / "release"

    def _build(self, what: str, manifest: str, file: str) -> Path:
        # `cargo rustc` changes the linker for this one crate, so tests share its dependencies.
        link = ("-C", f"linker={zig.compiler()}", "-C", "strip=debuginfo")
        scope = ("--release", "--locked", "--lib", "--manifest-path", manifest)
        self.run(f"Building {what}", "rustc", *scope, "--", *link)
        return self.target / "release" / file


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
                for manifest in WORKSPACES:
                    scope = ("--release", "--workspace", "--manifest-path", manifest)
                    cargo.run("Cleaning another checkout's crates", "clean", *scope)
            marker.write_text(str(ROOT))
        yield cargo
