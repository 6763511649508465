"""The searches that are compared, and how each is run on a recording."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import search_kernel_tuner
import search_optuna
from cli import tiletune
from search_recordings import BenchmarkError, Recording, Trace

CASES = ["model", "batch", "prior", "genetic", "random", "kernel_tuner", "optuna"]
IN_FLIGHT = 16
MODEL = "tiletune model"


@dataclass(frozen=True)
class Contender:
    name: str
    traces: Callable[[Recording, int, int], list[Trace]]  # from a space, the trials and the seeds
    knows_budget: bool = True  # if not, a short search is the start of a long one


@dataclass(frozen=True)
class Transfer:
    space: Recording
    prior: Recording

    @property
    def contender(self) -> Contender:
        name = f"{MODEL}, prior {self.prior.name}"
        return replaying(name, "model", "--prior", self.prior.path)


def replay(
    options: Sequence[str | int | Path], recording: Recording, trials: int, seeds: int
) -> list[Trace]:
    runs = tiletune("replay", recording.path, *options, "--trials", trials, "--seeds", seeds)[
        "runs"
    ]
    if len(runs) != seeds:
        raise BenchmarkError(f"replay gave {len(runs)} runs for {seeds} seeds")
    return [
        [tuple(config[name] for name in recording.parameters) for config in run["trace"]]
        for run in runs
    ]


def replaying(name: str, strategy: str, *options: str | int | Path) -> Contender:
    return Contender(name, functools.partial(replay, ("--strategy", strategy, *options)))


def contenders(cases: list[str], kernel_tuner_strategies: list[str]) -> list[Contender]:
    """Those that run on every space."""
    by_case = {
        "model": [replaying(MODEL, "model")],
        "batch": [replaying(f"{MODEL}, {IN_FLIGHT} in flight", "model", "--batch", IN_FLIGHT)],
        "genetic": [replaying("tiletune genetic", "genetic")],
        "random": [replaying("tiletune random", "random")],
        "kernel_tuner": [
            Contender(f"Kernel Tuner {name}", functools.partial(search_kernel_tuner.traces, name))
            for name in kernel_tuner_strategies
        ],
        "optuna": [Contender("Optuna TPE", search_optuna.traces, knows_budget=False)],
    }
    wanted = {*cases, "model"} if "prior" in cases else set(cases)  # the baseline of a transfer
    return [contender for case in by_case if case in wanted for contender in by_case[case]]


def transfers(recordings: list[Recording]) -> list[Transfer]:
    pairs = itertools.permutations(recordings, 2)
    return [Transfer(space, prior) for space, prior in pairs if space.kernel == prior.kernel]
