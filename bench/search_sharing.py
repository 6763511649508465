"""Is the estimate of the remaining gain right, and does sharing time by it find better winners?

The recordings in FOLDER stand for the shapes of one campaign. `model` is replayed on each, and the
traces are cut where three rules for sharing the time would have cut them. A trial costs its
recorded time on the device, and a part of its compile, which runs beside others.
"""

import argparse
import gzip
import itertools
import json
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cli import tiletune
from search_recordings import load

TRIALS = 150
COMPILERS, OVERHEAD_MS = 16, 10
LEAST_WEIGHT, MOST_WEIGHT = 0.0003, 0.1  # as in search/remaining_gain.c
BANDS = [0, 0.002, 0.01, 0.02, 0.05, 1]
NOTABLE = 0.02


@dataclass(frozen=True)
class Step:
    """A search, just after one trial."""

    trials: int
    spent_ms: float
    loss: float  # the share of the best time so far that the optimum saves
    estimate: float | None


RULES: dict[str, Callable[[Step], float]] = {  # the search with the least goes next
    "Equal trials": lambda step: step.trials,
    "Equal time": lambda step: step.spent_ms,
    "By remaining gain": lambda step: step.spent_ms / weight_of(step.estimate),
}


def weight_of(estimate: float | None) -> float:
    return MOST_WEIGHT if estimate is None else min(max(estimate, LEAST_WEIGHT), MOST_WEIGHT)


def searches_of(path: Path, seeds: int) -> list[list[Step]]:
    recording = load(path)
    costs = {
        tuple(entry[name] for name in recording.parameters): OVERHEAD_MS
        + entry.get("benchmark_time", 0)
        + entry.get("compile_time", 0) / COMPILERS
        for entry in json.loads(gzip.decompress(path.read_bytes()))["cache"].values()
    }
    options = ("--strategy", "model", "--trials", TRIALS, "--seeds", seeds)
    searches = []
    for run in tiletune("replay", path, *options)["runs"]:
        steps: list[Step] = []
        best, spent = math.inf, 0.0
        for config, estimate in zip(run["trace"], run["remaining_gains"], strict=True):
            point = tuple(config[name] for name in recording.parameters)
            best, spent = min(best, recording.times[point]), spent + costs[point]
            steps.append(Step(len(steps) + 1, spent, 1 - recording.optimum / best, estimate))
        searches.append(steps)
    return searches


def mean_loss(shapes: list[list[Step]], rule: Callable[[Step], float], trials: int) -> float:
    """In the time that so many trials of each shape take."""
    budget = sum(steps[trials - 1].spent_ms for steps in shapes)
    reached = [steps[0] for steps in shapes]
    while sum(step.spent_ms for step in reached) < budget - 1e-6:
        unfinished = (i for i, step in enumerate(reached) if step.trials < len(shapes[i]))
        chosen = min(unfinished, key=lambda i: rule(reached[i]))
        reached[chosen] = shapes[chosen][reached[chosen].trials]
    return statistics.fmean(step.loss for step in reached)


def print_estimates(steps: list[Step]) -> None:
    pairs = [(step.estimate, step.loss) for step in steps if step.estimate is not None]
    print(f"| Estimate | Cases | Mean estimate | Mean true gain | True gain over {NOTABLE:.0%} |")
    print("|---|--:|--:|--:|--:|")
    for low, high in itertools.pairwise(BANDS):
        band = [pair for pair in pairs if low <= pair[0] < high]
        if band:
            estimate, truth = map(statistics.fmean, zip(*band, strict=True))
            notable = statistics.fmean(gain > NOTABLE for _, gain in band)
            cells = f"{len(band):,} | {estimate:.2%} | {truth:.2%} | {notable:.1%}"
            print(f"| {low:.1%} to {high:.1%} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=50)
    options = parser.parse_args()
    by_space = [searches_of(p, options.seeds) for p in sorted(options.folder.glob("*.json.gz"))]
    if not by_space:
        parser.error(f"found no recordings in {options.folder}")
    print_estimates([step for space in by_space for steps in space for step in steps])
    print(f"\n| Mean loss, in the time of | {' | '.join(RULES)} |\n|---|--:|--:|--:|")
    campaigns = [list(shapes) for shapes in zip(*by_space, strict=True)]
    for trials in (15, 25, 50):
        losses = (
            statistics.fmean(mean_loss(shapes, rule, trials) for shapes in campaigns)
            for rule in RULES.values()
        )
        print(f"| {trials} trials a shape | {' | '.join(f'{loss:.2%}' for loss in losses)} |")


if __name__ == "__main__":
    main()
