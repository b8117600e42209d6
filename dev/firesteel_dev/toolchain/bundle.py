"""What the jars hold besides classes: the native libraries, and the licences of their parts."""

import filecmp
import json
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from firesteel_dev.files import ROOT, replacing
from firesteel_dev.toolchain import platforms
from firesteel_dev.toolchain.cargo import ENGINE, TEXT_PLUGIN, claim_target
from firesteel_dev.toolchain.platforms import Platform

# pom.xml takes this folder as resources.
FOLDER = ROOT / "target" / "bundle"
LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice|copyright)([-_.][\w.-]*)?(?<!\.rs)", re.I)


def build(others: Sequence[Platform] = ()) -> None:
    """Builds for this machine and for `others`, and deletes other platforms' stale libraries."""
    wanted = {platform.name: platform for platform in (platforms.host(), *others)}
    for folder in FOLDER.glob("native/*"):
        if folder.name not in wanted:
            shutil.rmtree(folder)
    for platform in wanted.values():
        with claim_target(platform) as cargo:
            _add(cargo.build_library(), platform, ENGINE)
            _add(cargo.build_text_plugin(), platform, TEXT_PLUGIN)


def _add(library: Path, platform: Platform, manifest: str) -> None:
    copy = FOLDER / "native" / platform.name / library.name
    if not (copy.exists() and filecmp.cmp(library, copy)):
        with replacing(copy) as partial:
            shutil.copy2(library, partial)
        with replacing(FOLDER / "META-INF" / "licenses" / f"{library.stem}.txt") as partial:
            partial.write_bytes(b"\n".join(_licences(manifest)))


def crates(manifest: str) -> list[dict[str, Any]]:
    """Cargo's description of each published crate that is linked into a library."""

    def ask(*words: str) -> str:
        command = ["cargo", *words, "--locked", "--manifest-path", manifest]
        return subprocess.check_output(command, cwd=ROOT, text=True)

    tree = ask("tree", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    platform = f"--filter-platform={platforms.host().rust_target}"
    known = json.loads(ask("metadata", "--format-version=1", platform))["packages"]
    return [
        crate
        for crate in known
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked
    ]


def _licences(manifest: str) -> Iterator[bytes]:
    """Lists the crates, then each distinct licence text under the names of its files."""
    sources: dict[bytes, list[str]] = {}
    yield b"Rust's standard library: MIT OR Apache-2.0"
    for crate in crates(manifest):
        yield f"{crate['name']} {crate['version']}: {crate['license']}".encode()
        home = Path(crate["manifest_path"]).parent
        # Crates that wrap C code keep its licence in a subfolder.
        for file in sorted(home.rglob("*")):
            if LICENCE_FILE.fullmatch(file.name) and file.is_file():
                sources.setdefault(file.read_bytes(), []).append(str(file.relative_to(home.parent)))
    for text, files in sources.items():
        yield "\n".join(["", "=" * 80, *files, "=" * 80]).encode()
        yield text
