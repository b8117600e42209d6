"""A plug-in that was built with the SDK of the first release still loads and runs."""

import os
import subprocess
from pathlib import Path

import pytest

from firesteel_dev.files import ROOT, new_log
from firesteel_dev.spark import launch
from firesteel_dev.spark.session import Session
from firesteel_dev.toolchain.cargo import claim_target
from oracle import TEST_SETTINGS, TIMEOUT_SECONDS, assert_native

RELEASE = "19a4d44bda5dbc0d815a4555f953d36c605d732c"
SDK, EXAMPLE = "native-engine/plugin", "examples/plugin"
SDK_DEPENDENCIES = ("arrow_array", "arrow_buffer", "arrow_schema")


@pytest.fixture
def released_sources(tmp_path) -> Path:
    command = ["git", "archive", RELEASE, SDK, EXAMPLE]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode != 0:
        pytest.skip("this checkout lacks the history of the first release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    return tmp_path


@pytest.fixture
def released_plugin(released_sources) -> Path:
    """Compiles the plug-in against the workspace's Arrow, since a second build takes minutes."""

    def compile_crate(folder: str, name: str, kind: str, uses: dict[str, str]) -> None:
        command = ["rustc", "--edition=2024", f"--crate-name={name}", f"--crate-type={kind}"]
        command += [f"--extern={crate}={file}" for crate, file in uses.items()]
        command += [f"-Ldependency={cargo.target}/release/deps", f"--out-dir={released_sources}"]
        env = os.environ | {"CARGO_PKG_NAME": name, "CARGO_PKG_VERSION": "0.1.0"}
        source = released_sources / folder / "src" / "lib.rs"
        subprocess.run([*command, source], cwd=ROOT, env=env, check=True)

    with claim_target() as cargo:
        built = cargo.built_libraries()
        compile_crate(SDK, "firesteel_plugin", "rlib", {n: built[n] for n in SDK_DEPENDENCIES})
        sdk = {"firesteel_plugin": f"{released_sources}/libfiresteel_plugin.rlib"}
        compile_crate(EXAMPLE, "released", "cdylib", sdk)
    return released_sources / "libreleased.so"


def test_released_plugin(built_jar, released_plugin):
    settings = TEST_SETTINGS | {"spark.firesteel.plugins": str(released_plugin)}
    started = launch.firesteel(built_jar, "local[1]").with_settings(settings)
    with Session(started, new_log("test-released-plugin"), TIMEOUT_SECONDS) as session:
        execution = session.execute("""
            SELECT split_into(concat('a ', id), 'x,y').y, string(is_anagram(chr(id + 97), 'B'))
            FROM range(2)""")
    assert execution.answer.rows == [["0", "false"], ["1", "true"]]
    assert_native(execution.plan)
