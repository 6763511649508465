"""Copies the attention kernel with a space small enough to measure whole, and prints its folder."""

import argparse
from pathlib import Path

from campaigns import write_subspace
from cli import ROOT

RECORDED = (
    "hopper; TILE_M == 64 * WARPGROUPS; TILE_M in [128, 192]; TILE_N <= 128;"
    "STAGES == (2 if TILE_N == 128 else 3); OVERLAP or WARPGROUPS == 3; not HOLD_QUERIES;"
    "CLUSTER == 1; ORDER != 'natural'; RESCALE == 8; POLYNOMIAL == 0;"
    "LAYOUT in ['none', 'band', 'band_sink', 'calibrated']; GROUP == 1; BAND in [128, 512];"
    "SINK == 4; KEPT in [256, 768]; not (LINEAR_EXP or SPLIT_STAGES)"
)
SUBSPACES = {"recorded": RECORDED, "small": RECORDED + "; not PERSISTENT; ORDER == 'longest_first'"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subspace", choices=SUBSPACES)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if arguments.folder.resolve() == ROOT / "kernels":
        parser.error("that folder holds the original")
    where = SUBSPACES[arguments.subspace]
    print(write_subspace(arguments.folder, "attention", where, {"RESCALE": 8}, max_error=1e-2))


if __name__ == "__main__":
    main()
