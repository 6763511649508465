"""Times gemm beside cuBLAS, cuBLASLt and PyTorch's grouped product, on Gaussian inputs.

Its configurations are in gemm.json, which --tune rewrites.
"""

import argparse
import json
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch
from campaigns import subspace_campaign, winners_of
from cli import Settings, as_option, from_option
from gemm_peers import error, exact, flops, inputs, peer
from launcher import Program, compiled
from single_configuration import report_gains
from timing import in_turn_and_sustained

TUNED = Path(__file__).with_suffix(".json")
SIZES = [
    dict(m=m, n=n, k=k)
    for m, n, k in [
        (4096, 4096, 4096),
        (8192, 8192, 8192),
        (2048, 28672, 4096),
        (2048, 4096, 14336),
        (512, 6144, 4096),
        (128, 4096, 14336),
        (16, 28672, 4096),
        (1000, 3000, 2000),
    ]
]


class Suite(NamedTuple):
    shapes: list[Settings]
    shows_gains: bool = True


SUITES = {
    "bf16": Suite(SIZES),
    # PyTorch refuses an n that is no multiple of 16.
    "fp8": Suite([size | {"dtype": "f8e4m3"} for size in SIZES if size["n"] % 16 == 0]),
    "fused": Suite(
        [
            dict(m=2048, n=14336, k=4096, activation="swiglu"),
            dict(m=2048, n=14336, k=4096, activation="gelu", bias=1),
            dict(m=2048, n=4096, k=14336, residual=1),
            dict(m=4096, n=4096, k=4096, dtype="f8e4m3", block_scales=1),
            dict(m=8192, n=2048, k=768, groups=128),
        ],
        shows_gains=False,
    ),
}
AS_ACCURATE_AS_THE_PEER = "hopper; not routed; not FAST_SUMS"


def tune(name: str, trials: int) -> None:
    shapes, shows_gains = SUITES[name]
    rows = subspace_campaign(
        "gemm", f"gemm-{name}", AS_ACCURATE_AS_THE_PEER, {}, shapes, "--trials", trials
    )
    winners = winners_of(rows, shapes)
    TUNED.write_text(json.dumps(json.loads(TUNED.read_text()) | winners, indent=2) + "\n")
    if shows_gains:
        report_gains("gemm", shapes, rows, inputs)


def compare(shape: Settings, config: str) -> list[float]:
    """Prints a row, and returns its speed-ups: in turn, and sustained."""
    tensors = inputs(shape)
    theirs, ours = peer(tensors, shape), Program("gemm", shape, from_option(config), tensors)
    timings = in_turn_and_sustained([theirs, ours])
    ratios = [peer_ms / ms for peer_ms, ms in timings]
    expected = exact(tensors, shape)
    cells = [
        as_option(shape),
        f"{timings[1][1] * 1e3:.1f}",
        *(f"{flops(shape) / ms / 1e9:.0f}" for ms in timings[1]),
        *(f"{ratio:.3f}" for ratio in ratios),
        *(f"{error(output, expected):.3e}" for output in (theirs(), tensors["c"])),
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return ratios


def report(name: str) -> None:
    shapes, tuned = SUITES[name].shapes, json.loads(TUNED.read_text())
    keys = [as_option(shape) for shape in shapes]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda key: compiled("gemm", key, tuned[key], "kernel"), keys))
    print("\n| Shape | µs | Peer's TFLOP/s | Ours | In turn | Sustained | Peer's error | Ours |")
    print("|---" * 8 + "|")
    ratios = [compare(shape, tuned[as_option(shape)]) for shape in shapes]
    means = (f"{statistics.geometric_mean(column):.3f}" for column in zip(*ratios, strict=True))
    print("| Geometric mean | | | |", " | ".join(means), "| | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, action="append", help="all, unless given")
    parser.add_argument(
        "--tune",
        type=int,
        metavar="TRIALS",
        help="tune first, with these a shape, and compare with the best single configuration",
    )
    arguments = parser.parse_args()
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for name in arguments.suite or SUITES:
        if arguments.tune:
            tune(name, arguments.tune)
        report(name)


if __name__ == "__main__":
    main()
