"""Builds the jars, and puts them into the Python package."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class JarsHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        command = [sys.executable, "dev/build", "--spark", os.environ.get("FIRESTEEL_SPARK", "all")]
        # pip isolates the build through this variable, which would reach the tools' own virtualenv.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        built = subprocess.check_output(command, cwd=self.root, env=environment, text=True)
        for jar in built.splitlines():
            build_data["force_include"][jar] = f"firesteel/lib/{Path(jar).name}"
        build_data |= {"pure_python": False, "tag": "py3-none-manylinux_2_28_x86_64"}
