"""The tests of the library for Linux on ARM, under `qemu-user`."""

import os
import shlex
from pathlib import Path
from unittest import mock

from firesteel_dev import console
from firesteel_dev.files import ROOT, cached_folder
from firesteel_dev.toolchain import jar, prerequisites, virtualenv
from firesteel_dev.toolchain.cargo import WORKSPACES, claim_target
from firesteel_dev.toolchain.platforms import PLATFORMS

ARM = PLATFORMS["linux-aarch64"]
PACKAGES = ("libc6", "libgcc-s1", "libstdc++6", "zlib1g", "openjdk-17-jre-headless")


def test() -> None:
    prerequisites.require(prerequisites.QEMU, prerequisites.APT)
    jar.build(others=[ARM])
    # QEMU keeps a record for each address that was ever mapped, so `-R` limits the address space.
    emulator = " ".join([*_emulator(), "-R", "32G"])
    runner = {"CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER": emulator}
    with mock.patch.dict(os.environ, runner), claim_target(ARM) as cargo:
        for manifest in WORKSPACES:
            cargo.test(manifest)
    command = [str(virtualenv.program("python")), "-m", "pytest", "-k", "test_emulated_arm"]
    console.run("TPC-H on ARM", command, ROOT)


def java_home() -> Path:
    """A folder for JAVA_HOME, whose `bin/java` starts an ARM JVM under the emulator."""

    def write(folder: Path) -> None:
        java = shlex.join(
            [*_emulator(), str(_system() / "usr/lib/jvm/java-17-openjdk-arm64/bin/java")]
        )
        (folder / "bin").mkdir()
        # The emulator cannot start the helper through which the JVM would start processes.
        option = "-Djdk.lang.Process.launchMechanism=FORK"
        (folder / "bin/java").write_text(f'#!/bin/sh\nexec {java} {option} "$@"\n')
        (folder / "bin/java").chmod(0o755)

    return cached_folder("arm/java", write)


def _emulator() -> list[str]:
    # QEMU's default processor is its newest, whose features are slow to emulate.
    return ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", str(_system())]


def _system() -> Path:
    """Debian's packages for ARM, unpacked in the cache. This machine's own stay as they are."""

    def install(folder: Path) -> None:
        (folder / "lists/partial").mkdir(parents=True)
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Dir::Cache": folder,
            "Dir::State::Lists": folder / "lists",
            "Dir::State::status": os.devnull,
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        console.run("Listing the packages for ARM", [*apt, "update"], folder)
        console.run("Fetching Java and glibc for ARM", [*apt, "download", *PACKAGES], folder)
        for package in folder.glob("*.deb"):
            console.run(f"Unpacking {package.name}", ["dpkg", "-x", package, "root"], folder)
        _keep_links_inside(folder / "root")

    return cached_folder("arm/system", install) / "root"


def _keep_links_inside(root: Path) -> None:
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
