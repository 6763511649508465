"""Times two winners in one final round. Separate campaigns' times differ by a few percent."""

import json
import shutil
from pathlib import Path
from typing import Any

from cli import ROOT, Row, Settings, as_option, read_spec, tiletune


def equal_to(settings: Settings) -> str:
    return " and ".join(f"{key} == {value!r}" for key, value in settings.items())


def race(kernel: Path, folder: Path, rows: list[Row]) -> list[float]:
    """The two rows' times, from a copy of the kernel in `folder` that has only those."""
    configs = [row["config"] for row in rows]
    if configs[0] == configs[1]:
        return [rows[1]["ms"]] * 2
    copy = folder / kernel.name
    shutil.copytree(kernel, copy, dirs_exist_ok=True)
    shutil.copytree(ROOT / "kernels/include", folder / "include", dirs_exist_ok=True)
    spec: dict[str, Any] = read_spec(kernel / "kernel.json")
    spec["shapes"] = [rows[0]["shape"]]
    # The default is always a finalist, so the loser is timed however far behind it is.
    spec["default"] = configs[0]
    spec.pop("shortlist", None)
    for variant in spec.get("architectures", {}).values():
        variant.pop("default", None)
    spec["constraints"] = [
        *spec.get("constraints", []),
        *(f"{key} in {[config[key] for config in configs]!r}" for key in configs[0]),
        " or ".join(f"({equal_to(config)})" for config in configs),
    ]
    (copy / "kernel.json").write_text(json.dumps(spec))
    tiletune("tune", copy, "--name", folder.name, "--strategy", "exhaustive", "--no-transfer")
    timed = {as_option(row["config"]): row["ms"] for row in tiletune("results", folder.name)}
    return [timed[as_option(config)] for config in configs]
