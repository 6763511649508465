"""Campaigns on parts of a built-in's space."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cli import ROOT, Row, Settings, as_option, read_spec, tiletune


def write_subspace(
    folder: Path, kernel: str, where: str, default: Settings, **changes: Any
) -> Path:
    """Semicolons part the constraints; `default` changes the spec's to meet them.

    A GPU kernel's copy is for Hopper.
    No configuration is approximate in the copy, so errors are those on the campaign's own inputs.
    """
    for name in (kernel, "include"):
        shutil.copytree(ROOT / "kernels" / name, folder / name, dirs_exist_ok=True)
    path = folder / kernel / "kernel.json"
    spec = read_spec(path) | changes
    spec.pop("approximate", None)
    spec.pop("shortlist", None)  # it need not meet the constraints
    spec["constraints"] += where.split(";")
    spec["default"] |= default
    spec.get("architectures", {}).pop("sm_80+", None)  # nor need its default
    path.write_text(json.dumps(spec, indent=2))
    return path.parent


def campaign(
    kernel: str | Path, name: str, shapes: Sequence[Settings], *options: str | int | Path
) -> list[Row]:
    """The sound results, best first. A campaign of the same name is resumed."""
    shape_options = [word for shape in shapes for word in ("--shape", as_option(shape))]
    tiletune("tune", kernel, "--name", name, *shape_options, *options)
    return [row for row in tiletune("results", name) if row["status"] in ("ok", "inaccurate")]


def subspace_campaign(
    kernel: str,
    name: str,
    where: str,
    default: Settings,
    shapes: Sequence[Settings],
    *options: str | int | Path,
) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        part = write_subspace(Path(scratch), kernel, where, default)
        return campaign(part, name, shapes, *options)


def time_cold_campaign(kernel: Path, home: Path) -> tuple[float, list[Row], Row]:
    """The seconds, all rows and the winner of an exhaustive campaign in a new home."""
    os.environ["TILETUNE_HOME"] = str(home)
    tiletune("doctor")  # makes the database, as a home has it after its first use
    start = time.monotonic()
    winner = tiletune("tune", kernel, "--name", "cold", "--strategy", "exhaustive")["best"][0]
    return time.monotonic() - start, tiletune("results", "cold"), winner


def rows_for(rows: Sequence[Row], shape: Settings) -> list[Row]:
    return [row for row in rows if shape.items() <= row["shape"].items()]


def winners_of(rows: Sequence[Row], shapes: Sequence[Settings]) -> dict[str, str]:
    """Each shape's best configuration, both as options."""
    return {as_option(shape): as_option(rows_for(rows, shape)[0]["config"]) for shape in shapes}
