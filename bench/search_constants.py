"""Chooses the constants of `model`, and scores each kernel with a choice made without it.

Many searches run, each with its own random constants. A linear fit gives each constant's effect on
the score, and the constant moves from the middle of its range in proportion to that effect.
FOLDER is the one that search_launches.py writes. It needs `make build/search-runs`.
"""

import argparse
import os
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from cli import program
from numpy.typing import NDArray

Array = NDArray[np.float64]

# The fields of SearchConstants, in order. Where the ends are equal, these recordings say nothing:
# they have no registers or spills.
RANGES = {
    "choice_weight": (0.07, 0.7),
    "order_weight": (0.06, 0.6),
    "identity_weight": (0.004, 0.08),
    "power_weight": (0.03, 0.4),
    "alignment_weight": (0.008, 0.12),
    "products_weight": (0.05, 0.8),
    "threads_weight": (0.03, 0.6),
    "work_weight": (0.06, 1.2),
    "shared_weight": (0.03, 0.6),
    "occupancy_weight": (0.03, 0.6),
    "waves_weight": (0.06, 1.2),
    "registers_weight": (0.1, 0.1),
    "noise": (0.005, 0.08),
    "short_share": (0.005, 0.12),
    "freedom": (0.3, 1.2),
    "tail_weight": (0.15, 0.7),
    "drawback_slopes[DRAWBACK_ODD_SIZES]": (0.4, 1.6),
    "drawback_slopes[DRAWBACK_ODD_FEW]": (0.01, 0.3),
    "drawback_slopes[DRAWBACK_PARTIAL_WARP]": (0.05, 0.8),
    "drawback_slopes[DRAWBACK_UNEVEN_WARPS]": (0.04, 0.6),
    "drawback_slopes[DRAWBACK_NARROW_BLOCK]": (0.05, 0.8),
    "drawback_slopes[DRAWBACK_LARGE_BLOCK]": (0.02, 0.6),
    "drawback_slopes[DRAWBACK_MANY_WAVES]": (0.05, 2),
    "drawback_slopes[DRAWBACK_EXTREMES]": (0.04, 1.5),
    "drawback_slopes[DRAWBACK_SPILLS]": (0.5, 0.5),
    "drawback_firmness": (2, 40),
    "opening_trials": (3, 10),
    "opening_draws": (4, 48),
    "exploration": (1, 3),
    "second_exploration": (0.5, 3),
}
LOW, HIGH = np.array(list(RANGES.values())).T
FULL_EFFECT = 0.008  # one this large takes a constant to the end of its range
TRIALS, FIRST_SCORED = 50, 20
DEFAULT_DRAWS = 50  # a made-up default is the fastest of so many random configurations
BATCH = 350  # runs a process
DESIGN_SEED = 1_000_000  # beyond the seeds that are reported


def constants_at(place: Array) -> list[float]:
    """Each place is from -1 to 1, on a log scale."""
    return [float(f"{value:.2g}") for value in LOW * (HIGH / LOW) ** ((place + 1) / 2)]


def search(paths: list[Path], runs: Sequence[tuple[int, int, int, Array]]) -> Array:
    """For each space, seed, number of draws and place, the score after each trial."""
    lines = [
        " ".join(map(str, [space, seed, TRIALS, draws, *constants_at(place)])) + "\n"
        for space, seed, draws, place in runs
    ]
    command = [Path(program()).with_name("search-runs"), *paths]

    def answer(start: int) -> str:
        asked = "".join(lines[start : start + BATCH])
        return subprocess.check_output(command, input=asked, text=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        answers = "".join(pool.map(answer, range(0, len(lines), BATCH)))
    return 1 / np.minimum.accumulate(np.loadtxt(answers.splitlines()), axis=1)


def choose(places: Array, groups: NDArray[np.int64], scores: Array) -> Array:
    own_level = groups[:, None] == np.unique(groups)
    effects = np.linalg.lstsq(np.hstack([places, own_level]), scores, rcond=None)[0]
    return np.clip(effects[: len(RANGES)] / FULL_EFFECT, -1, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=6000, help="to choose by (default: 6000)")
    parser.add_argument("--seeds", type=int, default=100, help="to score by (default: 100)")
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.json.gz"))
    kernels = np.array([path.name.partition("-")[0].removesuffix("_milo") for path in paths])
    if len(set(kernels)) < 2:
        parser.error("the folder needs recordings of two kernels or more")

    places = np.random.default_rng(0).uniform(-1, 1, (options.runs, len(RANGES)))
    spaces = np.arange(options.runs) % len(paths)
    # A campaign starts from a fair default, which these recordings lack. Half the runs get one.
    draws = np.arange(options.runs) // len(paths) % 2 * DEFAULT_DRAWS
    runs = [(int(spaces[i]), DESIGN_SEED + i, int(draws[i]), places[i]) for i in range(len(draws))]
    scores = search(paths, runs)[:, FIRST_SCORED - 1 :].mean(axis=1)
    groups = 2 * spaces + (draws > 0)

    runs = []
    for space, kernel in enumerate(kernels):
        others = kernels[spaces] != kernel
        place = choose(places[others], groups[others], scores[others])
        runs += [(space, seed, 0, place) for seed in range(options.seeds)]
    held_out = search(paths, runs)[:, [24, 49]].reshape(len(paths), options.seeds, 2)
    print("| Space, with its kernel left out | 25 trials | 50 trials |\n|---|--:|--:|")
    for path, (early, late) in zip(paths, held_out.mean(axis=1), strict=True):
        print(f"| {path.name.removesuffix('.json.gz')} | {early:.3f} | {late:.3f} |")
    by_seed = held_out.mean(axis=0)
    mean, error = by_seed.mean(axis=0), by_seed.std(axis=0, ddof=1) / np.sqrt(options.seeds)
    print(f"| Mean | {mean[0]:.3f} ± {error[0]:.3f} | {mean[1]:.3f} ± {error[1]:.3f} |")
    print("\nChosen on all kernels, for search/constants.c:\n")
    for name, value in zip(RANGES, constants_at(choose(places, groups, scores)), strict=True):
        print(f"    .{name} = {value:g},")


if __name__ == "__main__":
    main()
