"""A C compiler and linker whose output runs on an older glibc than this machine's."""

import shlex
from pathlib import Path

from firesteel_dev.files import ROOT, cached_folder
from firesteel_dev.toolchain import virtualenv
from firesteel_dev.toolchain.platforms import Platform, host

GLIBC = "2.28"
REQUIREMENTS = ROOT / "dev" / "requirements-zig.txt"


def compiler(platform: Platform) -> Path:
    """A script that runs `zig cc` for a platform.

    Its path is the same for all checkouts, since Cargo rebuilds C code when `CC` changes.
    """
    driver = virtualenv.program("cargo-zigbuild", REQUIREMENTS)

    def write(folder: Path) -> None:
        python = shlex.quote(str(driver.with_name("python")))
        target = platform.zig_target.replace("-gnu", f"-gnu.{GLIBC}")
        (folder / "cc").write_text(
            f"#!/bin/sh\nexport CARGO_ZIGBUILD_PYTHON_PATH={python}\n"
            f'exec {shlex.quote(str(driver))} zig cc -- -target {target} "$@"\n'
        )
        (folder / "cc").chmod(0o755)

    foreign = "" if platform == host() else f"-{platform.name}"
    return cached_folder(f"zig/{driver.parents[1].name}-glibc{GLIBC}{foreign}", write) / "cc"
