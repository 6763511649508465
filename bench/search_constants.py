"""Chooses the constants of `model`, and scores each kernel with a choice made without it.

Many searches run, each with its own random constants. A linear fit gives each constant's effect on
the score, and the constant moves from the middle of its range in proportion to that effect.
FOLDER is the one that search_launches.py writes, and attention's recording joins it. Each
kernel counts alike, however many spaces it has. It needs `make build/search-runs`.
"""

import argparse
import os
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias

import numpy as np
from cli import ROOT, program
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]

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
    "order_bend": (0.15, 0.95),
    "freedom": (0.3, 1.2),
    "tail_weight": (0.15, 0.7),
    "speed_weight": (0.08, 0.6),
    "drawback_slopes[DRAWBACK_ODD_SIZES]": (0.4, 1.6),
    "drawback_slopes[DRAWBACK_PARTIAL_WARP]": (0.05, 0.8),
    "drawback_slopes[DRAWBACK_UNEVEN_WARPS]": (0.04, 0.6),
    "drawback_slopes[DRAWBACK_NARROW_BLOCK]": (0.05, 0.8),
    "drawback_slopes[DRAWBACK_MANY_WAVES]": (0.05, 2),
    "drawback_slopes[DRAWBACK_SPILLS]": (0.5, 0.5),
    "drawback_firmness": (2, 40),
    "opening_trials": (3, 10),
    "opening_draws": (4, 48),
    "novelty_weight": (0.02, 0.5),
    "exploration": (1, 3),
    "second_exploration": (0.5, 3),
}
# Only whole spaces will do. The trials of a search lie near its best, and would punish exploring.
OWN_RECORDINGS = [ROOT / "tests/fixtures/recordings/attention-H100.json.gz"]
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
    parser.add_argument("--runs", type=int, default=10000, help="to choose by (default: 10000)")
    parser.add_argument("--seeds", type=int, default=100, help="to score by (default: 100)")
    options = parser.parse_args()
    published = sorted(options.folder.glob("*.json.gz"))
    if not published:
        parser.error("the folder has no recordings")
    named = [(path.name.partition("-")[0].removesuffix("_milo"), path) for path in published]
    named += [(f"built-in {path.name.partition('-')[0]}", path) for path in OWN_RECORDINGS]
    kernels, paths = np.array([name for name, _ in named]), [path for _, path in named]

    random = np.random.default_rng(0)
    places = random.uniform(-1, 1, (options.runs, len(RANGES)))
    weights = 1 / (kernels[:, None] == kernels).sum(axis=1)
    spaces = random.choice(len(paths), options.runs, p=weights / weights.sum())
    # A campaign starts from a fair default, which most recordings lack. Half the runs get one.
    draws = np.arange(options.runs) % 2 * DEFAULT_DRAWS
    runs = [(int(spaces[i]), DESIGN_SEED + i, int(draws[i]), places[i]) for i in range(len(draws))]
    scores = search(paths, runs)[:, FIRST_SCORED - 1 :].mean(axis=1)
    groups = 2 * spaces + (draws > 0)

    runs = []
    for space, kernel in enumerate(kernels):
        others = kernels[spaces] != kernel
        place = choose(places[others], groups[others], scores[others])
        runs += [(space, seed, 0, place) for seed in range(options.seeds)]
    held_out = search(paths, runs)[:, [24, 49]].reshape(len(paths), options.seeds, 2)
    print("| Left out | Spaces | 25 trials | 50 trials |\n|---|--:|--:|--:|")
    rows = {str(kernel): kernels == kernel for kernel in kernels}
    for title, taken in (rows | {"All published": np.arange(len(paths)) < len(published)}).items():
        by_seed = held_out[taken].mean(axis=0)
        means, errors = by_seed.mean(axis=0), by_seed.std(axis=0, ddof=1) / np.sqrt(options.seeds)
        cells = (f"{mean:.3f} ± {error:.3f}" for mean, error in zip(means, errors, strict=True))
        print(f"| {title} | {taken.sum()} |", " | ".join(cells), "|")
    print("\nChosen on all kernels, for search/constants.c:\n")
    for name, value in zip(RANGES, constants_at(choose(places, groups, scores)), strict=True):
        print(f"    .{name} = {value:g},")


if __name__ == "__main__":
    main()
