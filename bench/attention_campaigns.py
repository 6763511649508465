"""Campaigns on parts of attention's space, on a Hopper GPU."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cli import ROOT, Row, Settings, as_option, tiletune

PORTABLE_DEFAULT = {"PATH": "portable", "TILE_N": 64, "WARPGROUPS": 1, "PING_PONG": 0, "OVERLAP": 0}


def campaign(
    name: str, where: str, default: Settings, shapes: Sequence[Settings], *options: str | int | Path
) -> list[Row]:
    """Tunes the configurations that meet constraints, and returns the sound results, best first.

    Semicolons part the constraints, and `default` changes the spec's default to meet them.
    A campaign of the same name is resumed.
    """
    with tempfile.TemporaryDirectory() as scratch:
        kernels = shutil.copytree(ROOT / "kernels", Path(scratch) / "kernels")
        path = kernels / "attention/kernel.json"
        spec = json.loads(path.read_text())
        spec["constraints"] += where.split(";")
        spec["default"] |= default
        del spec["architectures"]["sm_80+"]  # its default need not meet the constraints
        path.write_text(json.dumps(spec))
        shape_options = [word for shape in shapes for word in ("--shape", as_option(shape))]
        tiletune("tune", path, "--name", name, *shape_options, *options)
    return [row for row in tiletune("results", name) if row["status"] in ("ok", "inaccurate")]


def rows_for(rows: Sequence[Row], shape: Settings) -> list[Row]:
    return [row for row in rows if shape.items() <= row["shape"].items()]
