"""Trials to come within 2% of the best speed under an error budget: the model beside random search.

The recording needs errors, as `tiletune results NAME --format cache` writes them.
"""

import argparse
import statistics
import sys
from pathlib import Path

from search_contenders import replay
from search_recordings import FAILED, BenchmarkError, Recording, load

NEAR_ENOUGH = 0.98
FIRST_LIMIT = 64


def mean_trials(recording: Recording, budget: float, strategy: str, seeds: int) -> float:
    feasible = {
        point: time
        for point, time in recording.times.items()
        if time != FAILED and recording.errors[point] <= budget
    }
    if not feasible:
        raise BenchmarkError(f"no configuration has an error of {budget:g} or less")
    slowest = min(feasible.values()) / NEAR_ENOUGH
    options = ("--strategy", strategy, "--max-error", str(budget))
    # A short search is the start of a long one, so the limit rises only while some seed needs more.
    limit = FIRST_LIMIT
    while True:
        needed = [
            next(
                (n for n, point in enumerate(trace, 1) if feasible.get(point, FAILED) <= slowest), 0
            )
            for trace in replay(options, recording, limit, seeds)
        ]
        if all(needed):
            return statistics.fmean(needed)
        limit *= 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("budgets", type=float, nargs="+")
    parser.add_argument("--seeds", type=int, default=100, help="default: 100")
    arguments = parser.parse_args()
    try:
        recording = load(arguments.recording)
        print(f"Mean over {arguments.seeds} seeds, of {len(recording.times)} configurations.\n")
        print("| Error budget | Model | Random | Ratio |\n|---|---|---|---|")
        for budget in arguments.budgets:
            model, chance = (
                mean_trials(recording, budget, strategy, arguments.seeds)
                for strategy in ("model", "random")
            )
            print(f"| {budget:g} | {model:.1f} | {chance:.1f} | {model / chance:.2f} |", flush=True)
    except BenchmarkError as error:
        sys.exit(f"search_budgets.py: {error}")


if __name__ == "__main__":
    main()
