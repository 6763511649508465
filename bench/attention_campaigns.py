"""Campaigns on parts of attention's space."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from attention_subspace import write_subspace
from cli import Row, Settings, as_option, tiletune

# Changes to the spec's default that start a short search from a good place.
FIRST_TRIAL: Settings = {"PERSISTENT": 1, "ORDER": "paired", "RESCALE": 8, "SPECULATE": 1}


def campaign(
    name: str, where: str, default: Settings, shapes: Sequence[Settings], *options: str | int | Path
) -> list[Row]:
    """The sound results, best first. A campaign of the same name is resumed."""
    with tempfile.TemporaryDirectory() as scratch:
        kernel = write_subspace(Path(scratch), where, default)
        shape_options = [word for shape in shapes for word in ("--shape", as_option(shape))]
        tiletune("tune", kernel, "--name", name, *shape_options, *options)
    return [row for row in tiletune("results", name) if row["status"] in ("ok", "inaccurate")]


def rows_for(rows: Sequence[Row], shape: Settings) -> list[Row]:
    return [row for row in rows if shape.items() <= row["shape"].items()]
