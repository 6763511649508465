"""Runs contenders on recordings in a pool of processes and keeps their scores."""

import math
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from search_contenders import Contender
from search_recordings import BenchmarkError, Recording, load

Entry = tuple[Contender, Recording]


@dataclass(frozen=True)
class Run:
    scores: list[float]  # after each trial
    ended_early: bool


@dataclass
class Scores:
    budgets: list[int]
    # By contender, space and budget: one run for each seed.
    runs: dict[tuple[str, str, int], list[Run]] = field(default_factory=dict)
    failures: dict[tuple[str, str], str] = field(default_factory=dict)

    def runs_of(self, entries: list[Entry], budget: int) -> list[list[Run]]:
        """Empty if any entry failed: a mean over the rest would not compare with the others."""
        keys = [(contender.name, space.name, budget) for contender, space in entries]
        return [self.runs[key] for key in keys] if all(key in self.runs for key in keys) else []


def mean_and_error(runs: list[list[Run]], trials: int) -> tuple[float, float]:
    """Averages over spaces first, since one seed may make the same draws on several of them."""
    by_seed = [
        statistics.fmean(run.scores[trials - 1] for run in same_seed)
        for same_seed in zip(*runs, strict=True)
    ]
    return statistics.fmean(by_seed), statistics.stdev(by_seed) / math.sqrt(len(by_seed))


def play(contender: Contender, path: Path, budgets: list[int], seeds: int) -> dict[int, list[Run]]:
    recording = load(path)
    runs = {}
    for budget in sorted(budgets, reverse=True):
        if contender.knows_budget or budget == max(budgets):
            traces = contender.traces(recording, budget, seeds)
        else:
            traces = [trace[:budget] for trace in traces]
        possible = min(budget, len(recording.times))
        runs[budget] = [Run(recording.scores(t, budget), len(t) < possible) for t in traces]
    return runs


def measure(entries: list[Entry], budgets: list[int], seeds: int, jobs: int) -> Scores:
    scores = Scores(budgets)
    start = time.monotonic()
    with ProcessPoolExecutor(jobs) as pool:
        names = {
            pool.submit(play, contender, space.path, budgets, seeds): (contender.name, space.name)
            for contender, space in entries
        }
        for done, future in enumerate(as_completed(names), 1):
            contender, space = names[future]
            progress = f"[{done}/{len(names)}, {time.monotonic() - start:.0f} s]"
            # One contender's crash should not cost the others' results.
            if error := future.exception():
                reason = str(error) if isinstance(error, BenchmarkError) else repr(error)
                scores.failures[contender, space] = reason
                print(f"{progress} {contender} failed on {space}: {reason}", file=sys.stderr)
                continue
            for budget, runs in future.result().items():
                scores.runs[contender, space, budget] = runs
            print(f"{progress} {contender} on {space}", file=sys.stderr)
    return scores
