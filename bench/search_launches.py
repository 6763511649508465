"""Copies the published recordings, adding what their kernels' launch plans say of each entry.

A campaign reads this from the spec. A Kernel Tuner cache lacks it, so it is worked out here from
the kernels' grid and block sizes. Registers are not known without compiling, and are left out.
"""

import argparse
import gzip
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

Entry = dict[str, Any]
Launch = tuple[int, int, int, int]  # a block's width and threads, the blocks, and shared bytes

# Multiprocessors, and the bytes of shared memory that a block may have.
DEVICES = {
    "RTX_3090": (82, 101376),
    "A100": (108, 166912),
    "A4000": (48, 101376),
    "MI250X": (110, 65536),
}


def tiled(entry: Entry, width: int, height: int, shared: int) -> Launch:
    x, y = entry["block_size_x"], entry["block_size_y"]
    columns = math.ceil(width / (x * entry["tile_size_x"]))
    return x, x * y, columns * math.ceil(height / (y * entry["tile_size_y"])), shared


def convolution(entry: Entry) -> Launch:
    width = entry["block_size_x"] * entry["tile_size_x"] + entry["filter_width"] - 1
    height = entry["block_size_y"] * entry["tile_size_y"] + entry["filter_height"] - 1
    return tiled(entry, 4096, 4096, 4 * width * height * entry.get("use_shmem", 1))


def dedispersion(entry: Entry) -> Launch:
    return tiled(entry, 25000, 2048, 0)


def gemm(entry: Entry) -> Launch:
    shared = 4 * entry["KWG"] * (entry["SA"] * entry["MWG"] + entry["SB"] * entry["NWG"])
    blocks = 4096 // entry["MWG"] * (4096 // entry["NWG"])
    return entry["MDIMC"], entry["MDIMC"] * entry["NDIMC"], blocks, shared


def pnpoly(entry: Entry) -> Launch:
    threads = entry["block_size_x"]
    return threads, threads, math.ceil(20_000_000 / (threads * entry["tile_size"])), 0


KERNELS: dict[str, Callable[[Entry], Launch]] = {
    kernel.__name__: kernel for kernel in (convolution, dedispersion, gemm, pnpoly)
}


def add_launches(source: Path, folder: Path) -> None:
    kernel, _, device = source.name.removesuffix(".json.gz").partition("-")
    launch_of = KERNELS[kernel.removesuffix("_milo")]
    sm_count, max_shared = DEVICES[device]
    cache = json.loads(gzip.decompress(source.read_bytes()))
    for entry in cache["cache"].values():
        width, threads, blocks, shared = launch_of(entry)
        entry.pop("times", None)
        entry["launch"] = {
            "threads": threads,
            "width": width,
            "blocks_per_sm": blocks / sm_count,
            "shared_share": shared / max_shared,
        }
    (folder / source.name).write_bytes(gzip.compress(json.dumps(cache).encode(), 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path, help="the folder of KERNEL-DEVICE.json.gz")
    parser.add_argument("folder", type=Path, help="a new folder, for the copies")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True)
    for source in sorted(arguments.published.glob("*.json.gz")):
        add_launches(source, arguments.folder)


if __name__ == "__main__":
    main()
