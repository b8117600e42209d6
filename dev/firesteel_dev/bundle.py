"""What the jars hold besides classes: the native libraries, and the licences of their parts."""

import filecmp
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from firesteel_dev.cargo import ENGINE, TEXT_PLUGIN, claim_target
from firesteel_dev.files import ROOT, replacing

# pom.xml takes this folder as resources.
FOLDER = ROOT / "target" / "bundle"
LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice|copyright)([-_.][\w.-]*)?(?<!\.rs)", re.I)


def build() -> None:
    with claim_target() as cargo:
        for library in cargo.build_library(), cargo.build_text_plugin():
            copy = FOLDER / "native" / "linux-amd64" / library.name
            if not (copy.exists() and filecmp.cmp(library, copy)):
                with replacing(copy) as partial:
                    shutil.copy2(library, partial)
                with replacing(FOLDER / "META-INF" / "licenses" / f"{library.stem}.txt") as partial:
                    manifest = TEXT_PLUGIN if library.stem.endswith("text") else ENGINE
                    partial.write_bytes(b"\n".join(_licences(manifest)))


def crates(manifest: str) -> list[dict[str, Any]]:
    """Cargo's description of each published crate that is linked into a library."""

    def ask(*words: str) -> str:
        command = ["cargo", *words, "--locked", "--manifest-path", manifest]
        return subprocess.check_output(command, cwd=ROOT, text=True)

    tree = ask("tree", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    platform = "--filter-platform=x86_64-unknown-linux-gnu"
    known = json.loads(ask("metadata", "--format-version=1", platform))["packages"]
    return [
        crate
        for crate in known
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked
    ]


def _licences(manifest: str) -> Iterator[bytes]:
    """A list of the crates, then each different text once, under the files that have it."""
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
