"""Reads fully measured spaces (Kernel Tuner caches) and scores a search's trace on one."""

import functools
import gzip
import itertools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Point = tuple[Any, ...]  # a configuration's values, in the order of the parameters
Trace = list[Point]

FAILED = math.inf


class BenchmarkError(Exception):
    """A fault whose message is all that the user needs."""


@dataclass(frozen=True)
class Recording:
    path: Path
    parameters: dict[str, list[Any]]
    times: dict[Point, float]  # of every valid configuration
    errors: dict[Point, float]  # 0 where none was recorded

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".gz").removesuffix(".json")

    @property
    def kernel(self) -> str:
        return self.name.partition("-")[0]

    @functools.cached_property
    def optimum(self) -> float:
        return min(self.times.values())

    def scores(self, trace: Trace, trials: int) -> list[float]:
        """Optimum / best found after each trial. A search that ends early keeps its last score."""
        if len(set(trace)) != len(trace):
            raise BenchmarkError("the trace repeats a configuration")
        if len(trace) > trials:
            raise BenchmarkError(f"the trace has {len(trace)} trials, over the budget of {trials}")
        for point in trace:
            if point not in self.times:
                raise BenchmarkError(f"the trace holds {point}, which is not in the recording")
        times = [self.times[point] for point in trace] + [FAILED] * (trials - len(trace))
        return [self.optimum / best for best in itertools.accumulate(times, min)]


def time_of(entry: dict[str, Any]) -> float:
    time = entry.get("time")
    ran = "__error__" not in entry or entry.get("status") == "inaccurate"
    measured = isinstance(time, int | float) and time > 0 and ran
    return float(entry["time"]) if measured else FAILED


@functools.cache
def load(path: Path) -> Recording:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            cache = json.load(file)
        parameters = {name: cache["tune_params"][name] for name in cache["tune_params_keys"]}
        entries = {
            tuple(entry[name] for name in parameters): entry
            for entry in cache["cache"].values()
            if "InvalidConfig" not in (entry.get("time"), entry.get("__error__"))
        }
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise BenchmarkError(f"{path} is not a whole Kernel Tuner cache: {error!r}") from error
    times = {point: time_of(entry) for point, entry in entries.items()}
    errors = {point: entry.get("error", 0) for point, entry in entries.items()}
    if all(time == FAILED for time in times.values()):
        raise BenchmarkError(f"{path} holds no measured time")
    return Recording(path, parameters, times, errors)


def load_folder(folder: Path) -> list[Recording]:
    paths = sorted([*folder.glob("*.json"), *folder.glob("*.json.gz")])
    if not paths:
        raise BenchmarkError(f"found no recordings (KERNEL-DEVICE.json.gz) in {folder}")
    return [load(path) for path in paths]
