"""Records two whole spaces on a Hopper GPU, as test data for the search.

One is the Triton product of examples/triton_matmul, and the other a part of the built-in GEMM's
space for a decoding step. Each is written as FOLDER/KERNEL-DEVICE.json.gz, which search.py reads.
If a recording is cut short, the same command goes on with it.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
from pathlib import Path

from campaigns import write_subspace
from cli import ROOT, program, tiletune

# The parameters that need no new compile stay free, so there are few binaries.
DECODING = (
    "hopper; not routed; TILE_M <= 64; TILE_N in [32, 64, 128, 192]; TILE_K_BYTES <= 256;"
    "CLUSTER_M == 1; OVERLAP; STORE_BUFFERS == 0; BAND == 8; not STREAM_A; not DEPENDENT"
)
DECODING_DEFAULT = {
    "TILE_M": 64,
    "TILE_N": 128,
    "STAGES": 6,
    "WARPGROUPS": 1,
    "CLUSTER_M": 1,
    "STORE_BUFFERS": 0,
}


def triton_matmul(_: Path) -> tuple[Path, str]:
    return ROOT / "examples/triton_matmul", "m=512,n=4096,k=4096"


def gemm(folder: Path) -> tuple[Path, str]:
    return write_subspace(folder / "kernels", "gemm", DECODING, DECODING_DEFAULT), "m=16"


SPACES = {space.__name__: space for space in (triton_matmul, gemm)}


def record(name: str, folder: Path) -> None:
    kernel, shape = SPACES[name](folder)
    tiletune("tune", kernel, "--name", name, "--shape", shape, "--strategy", "exhaustive")
    written = subprocess.run(
        [program(), "results", name, "--format", "cache"], check=True, stdout=subprocess.PIPE
    ).stdout
    cache = json.loads(written)
    device = re.sub(r"\W+", "_", cache["device_name"].removeprefix("NVIDIA "))
    path = folder / f"{name}-{device}.json.gz"
    path.write_bytes(gzip.compress(written, mtime=0))
    print(f"{path}: {len(cache['cache'])} configurations")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=SPACES, default=list(SPACES))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.environ.pop("TILETUNE_DB", None)
    os.environ["TILETUNE_HOME"] = str(options.folder.resolve() / "home")
    for name in options.only:
        record(name, options.folder)


if __name__ == "__main__":
    main()
