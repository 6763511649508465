"""Runs Kernel Tuner's own strategies, on their defaults, against a recording.

Each strategy's `tune` is called as `tune_kernel` calls it, but with a runner that only looks times
up: `tune_kernel` would read the cache and build the space again for every seed.
"""

import contextlib
import io
import random
import warnings
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from search_recordings import FAILED, Point, Recording, Trace

Result = dict[str, Any]

DEFAULT_STRATEGIES = ["genetic_algorithm", "adaptive_tabu_greywolf", "simulated_annealing"]
LOOKUPS_PER_TRIAL = 1000  # ends a search that has stopped finding new configurations
# These enumerate, have several objectives, or need the constraints, which a recording lacks.
UNSUITED = {"brute_force", "nsga2", "nsga3", "pyatf_strategies"}


def all_strategies() -> list[str]:
    from kernel_tuner.interface import strategy_map

    return sorted(set(strategy_map) - UNSUITED)


class LookupRunner:
    """Charges the budget as Kernel Tuner's SimulationRunner does: once for each valid point."""

    dev = SimpleNamespace(max_threads=10**9)

    def __init__(self, recording: Recording, trials: int) -> None:
        self.recording = recording
        self.evaluated: dict[Point, float] = {}
        self.lookups_left = LOOKUPS_PER_TRIAL * trials

    def add_strategy_time(self, seconds: float) -> None:
        pass

    def run(self, configs: Iterable[Sequence[Any]], options: Any) -> list[Result | None]:
        return [self.look_up(tuple(config), options.budget) for config in configs]

    def look_up(self, point: Point, budget: Any) -> Result | None:
        from kernel_tuner import util

        self.lookups_left -= 1
        if budget.is_done() or self.lookups_left < 0:
            return None
        result = dict(zip(self.recording.parameters, point, strict=True))
        time = self.recording.times.get(point)
        if time is None:
            return result | {"__error__": util.InvalidConfig()}
        if point not in self.evaluated:
            self.evaluated[point] = time
            budget.add_evaluations(1)
        if time == FAILED:
            return result | {"__error__": util.RuntimeFailedConfig()}
        return result | {"time": time}


def build_searchspace(recording: Recording) -> Any:
    from kernel_tuner.searchspace import Searchspace

    entries = {
        point: dict(zip(recording.parameters, point, strict=True)) for point in recording.times
    }
    cache = {"tune_params": recording.parameters, "cache": entries}
    return Searchspace(None, None, None, from_cache=cache)


def trace(strategy: str, space: Any, recording: Recording, trials: int, seed: int) -> Trace:
    import numpy
    from kernel_tuner import util
    from kernel_tuner.interface import Options, strategy_map

    random.seed(seed)
    numpy.random.seed(seed)
    trials = min(trials, space.size)
    options = Options(
        strategy=strategy,
        strategy_options=Options(max_fevals=trials),
        max_fevals=trials,
        budget=util.TuningBudget(None, trials),
        tune_params=recording.parameters,
        restrictions_unmodified=lambda *values: values in recording.times,
        objective=["time"],
        objective_higher_is_better=[False],
        cache={},
        seed=seed,
        simulation_mode=True,
        verbose=False,
    )
    runner = LookupRunner(recording, trials)
    with contextlib.suppress(util.StopCriterionReached):
        strategy_map[strategy].tune(space, runner, options)
    return list(runner.evaluated)


def traces(strategy: str, recording: Recording, trials: int, seeds: int) -> list[Trace]:
    space = build_searchspace(recording)
    # Some strategies print, which would land among the tables.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [trace(strategy, space, recording, trials, seed) for seed in range(seeds)]
