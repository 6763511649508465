"""Campaigns on parts of attention's space."""

import functools
from pathlib import Path
from typing import NamedTuple

from campaigns import subspace_campaign
from cli import Settings, export

# Changes to the spec's default that start a short search from a good place.
FIRST_TRIAL: Settings = {"PERSISTENT": 1, "ORDER": "paired", "RESCALE": 8, "SPECULATE": 1}


class Precision(NamedTuple):
    where: str
    first_trial: Settings
    max_error: float


PRECISIONS = {
    "fp16": Precision("not routed", {}, 1e-3),
    "routed": Precision(
        "fp8; LAYOUT not in ['none', 'all', 'calibrated']", {"LOW": "int8_fp8", "BAND": 512}, 1e-2
    ),
    "uniform": Precision("fp8; LAYOUT == 'none'", {"LOW": "int8_fp8", "LAYOUT": "none"}, 1e-1),
}


campaign = functools.partial(subspace_campaign, "attention")


def export_library(
    name: str, precision: Precision, shape: Settings, path: Path, *options: str | int | Path
) -> None:
    """Tunes Hopper's path at one precision, and exports the winner: as a library if `path` is
    a header, and otherwise as an operator."""
    where, first_trial = f"hopper; {precision.where}", FIRST_TRIAL | precision.first_trial
    budget = f"--max-error={precision.max_error}"
    campaign(name, where, first_trial, [shape], budget, *options)
    export(name, path, "--format=library" if path.suffix == ".h" else "--format=operators", budget)
