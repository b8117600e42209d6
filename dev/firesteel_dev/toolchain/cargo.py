"""Cargo, building into a target folder that all of a user's checkouts share."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from firesteel_dev import console
from firesteel_dev.files import ROOT, cache_root, locked
from firesteel_dev.toolchain import platforms, zig
from firesteel_dev.toolchain.platforms import Platform

TEXT_PLUGIN = "native-engine/text/Cargo.toml"
# The text plug-in is a workspace of its own.
WORKSPACES = ("Cargo.toml", TEXT_PLUGIN)
ENGINE = "native-engine/bridge/Cargo.toml"
INSTRUMENT = ROOT / "native-engine" / "fuzz" / "instrument"
# Building only some members would give the dependencies other features, and recompile them.
WHOLE_WORKSPACE = ("--release", "--locked", "--workspace")


@dataclass(frozen=True)
class Cargo:
    target: Path
    platform: Platform

    def run(self, title: str, *arguments: str) -> None:
        console.run(title, ["cargo", *arguments], ROOT, self._environment())

    def test(self, manifest: str) -> None:
        """Runs the tests with our own crates unoptimised, since optimising outlasts the tests."""
        command = [
            "cargo",
            "metadata",
            "--no-deps",
            "--format-version=1",
            "--manifest-path",
            manifest,
        ]
        members = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
        settings = [
            f"--config=profile.release.package.{member['name']}.{setting}"
            for member in members
            for setting in ("opt-level=0", "overflow-checks=true")
        ]
        self.run("Rust tests", "test", *WHOLE_WORKSPACE, "--manifest-path", manifest, *settings)

    def build_library(self) -> Path:
        return self._build("the native library", ENGINE, "firesteel")

    def build_text_plugin(self) -> Path:
        return self._build("the text plug-in", TEXT_PLUGIN, "firesteel_text")

    def build_test_plugins(self) -> Path:
        """Builds the example plug-in and the faulty one, and returns their folder."""
        self.run("Building the example plug-ins", "build", *WHOLE_WORKSPACE)
        return self.target / "release"

    def build_fuzzer(self) -> tuple[Path, Path]:
        """The fuzzer's program and the text plug-in, both with libFuzzer's counters."""
        environment = self._environment() | {"RUSTC_WORKSPACE_WRAPPER": str(INSTRUMENT)}
        built = {
            "firesteel-fuzz": ("--features=firesteel-fuzz/libfuzzer", "--bin=firesteel-fuzz"),
            self.platform.library("firesteel_text"): ("--manifest-path", TEXT_PLUGIN),
        }
        copies = []
        for name, scope in built.items():
            command = ["cargo", "build", *WHOLE_WORKSPACE, *scope]
            console.run(f"Building {name} for fuzzing", command, ROOT, environment)
            # An ordinary build would overwrite the file.
            copy = self.target / f"instrumented-{name}"
            copies.append((self.target / "release" / name).replace(copy))
        return copies[0], copies[1]

    def built_libraries(self) -> dict[str, str]:
        """Builds the workspace, and gives the `.rlib` of each crate that it uses, by name."""
        command = ["cargo", "build", *WHOLE_WORKSPACE, "--message-format=json"]
        output = subprocess.check_output(command, cwd=ROOT, env=self._environment())
        messages = [json.loads(line) for line in output.splitlines()]
        return {
            message["target"]["name"]: file
            for message in messages
            for file in message.get("filenames", [])
            if file.endswith(".rlib")
        }

    def _environment(self) -> dict[str, str]:
        compiler, triple = str(zig.compiler(self.platform)), self.platform.rust_target
        cross = {
            "CARGO_BUILD_TARGET": triple,
            f"CARGO_TARGET_{triple.upper().replace('-', '_')}_LINKER": compiler,
            "TARGET_CC": compiler,
        }
        tools = cross if self._is_foreign else {"CC": compiler}
        return {**os.environ, "CARGO_TARGET_DIR": str(self.target), **tools}

    @property
    def _is_foreign(self) -> bool:
        return self.platform != platforms.host()

    def _build(self, what: str, manifest: str, stem: str) -> Path:
        # Asked to strip debug information, Zig's linker drops the symbol table too.
        strip = "none" if os.environ.get("FIRESTEEL_SYMBOLS") else "debuginfo"
        # `cargo rustc` changes the linker for this one crate, so tests share its dependencies.
        link = ("-C", f"linker={zig.compiler(self.platform)}", "-C", f"strip={strip}")
        scope = ("--release", "--locked", "--lib", "--manifest-path", manifest)
        self.run(f"Building {what} for {self.platform.name}", "rustc", *scope, "--", *link)
        folder = self.target / self.platform.rust_target if self._is_foreign else self.target
        return folder / "release" / self.platform.library(stem)


@contextmanager
def claim_target(platform: Platform | None = None) -> Iterator[Cargo]:
    """Holds the target folder for this checkout.

    Cargo judges freshness by file times, so it could take another checkout's build of our crates
    for a build of these sources.
    """
    target = Path(os.environ.get("CARGO_TARGET_DIR") or cache_root() / "target").absolute()
    # Cargo gives the host's build scripts other flags when it builds for another platform.
    if platform and platform != platforms.host():
        target /= platform.name
    cargo = Cargo(target, platform or platforms.host())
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
