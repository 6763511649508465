"""Has `pip install .` and `make wheel` build the program, and puts it in the wheel."""

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProgramHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build = "build" if version == "editable" else os.environ.get("TILETUNE_BUILD", "build")
        make = ["make", f"-j{os.cpu_count()}", f"BUILD={build}", "wheel-root"]
        subprocess.run(make, cwd=self.root, check=True)
        if version == "editable":
            return  # the package finds the checkout's build
        # The package loads its library with ctypes, so one wheel serves every Python.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False
        build_data["force_include"][str(Path(self.root, build, "wheel/root"))] = "tiletune/_root"
