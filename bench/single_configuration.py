"""What tuning each shape gains over the one configuration that is best for them all.

The candidates are each shape's fastest configurations in a campaign, and those that did best of
the ones it tried on every shape. All are timed afresh on every shape, so luck in the campaign
favours no winner. A winner that then loses to the single configuration shows a gain under 1.
"""

import itertools
import statistics
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from campaigns import rows_for
from cli import Row, Settings, as_option, from_option
from launcher import Program, Tensors, compiled
from timing import interleaved

Timer = Callable[[Sequence[Program]], list[float]]
Times = dict[str, float]  # by configuration, on one shape
FASTEST_OF_EACH = 3
BAD_INPUT = 2


def best_overall(times: Sequence[Times]) -> list[str]:
    """The configurations that have a time on every shape, by its geometric mean."""
    common = [config for config in times[0] if all(config in own for own in times)]
    return sorted(common, key=lambda one: statistics.geometric_mean(own[one] for own in times))


def compile_valid(kernel: str, shape: Settings, configs: Sequence[str]) -> list[str]:
    """Returns those that suit the shape."""

    def is_valid(config: str) -> bool:
        try:
            compiled(kernel, as_option(shape), config, "kernel")
        except subprocess.CalledProcessError as failure:
            if failure.returncode != BAD_INPUT:
                raise
            return False
        return True

    with ThreadPoolExecutor() as pool:
        return [*itertools.compress(configs, pool.map(is_valid, configs))]


def time_valid(
    kernel: str, shape: Settings, configs: Sequence[str], tensors: Tensors, timer: Timer
) -> Times:
    valid = compile_valid(kernel, shape, configs)
    programs = [Program(kernel, shape, from_option(config), tensors) for config in valid]
    return dict(zip(valid, timer(programs), strict=True))


def report_gains(
    kernel: str,
    shapes: Sequence[Settings],
    rows: Sequence[Row],
    tensors_for: Callable[[Settings], Tensors],
    timer: Timer = lambda programs: interleaved(programs, rounds=21),
) -> None:
    """Prints a table. `rows` are the campaign's results, and all candidates share the tensors."""
    rows = [row for row in rows if row["status"] == "ok"]
    tuned = [{as_option(r["config"]): r["ms"] for r in rows_for(rows, shape)} for shape in shapes]
    fastest = [
        config for own in [*tuned, best_overall(tuned)] for config in [*own][:FASTEST_OF_EACH]
    ]
    candidates = [*dict.fromkeys(fastest)]
    times = [time_valid(kernel, shape, candidates, tensors_for(shape), timer) for shape in shapes]
    if not (overall := best_overall(times)):
        raise ValueError(f"no candidate of {kernel} is valid on every shape")

    print(f"\nThe best single {kernel} of {len(candidates)} candidates is {overall[0]}.\n")
    print("| Shape | Single, µs | Tuned, µs | Gain | Winner |\n" + "|---" * 5 + "|")
    gains = []
    for shape, ranking, own in zip(shapes, tuned, times, strict=True):
        winner = next(iter(ranking))
        gains.append(own[overall[0]] / own[winner])
        cells = f"{own[overall[0]] * 1e3:.1f} | {own[winner] * 1e3:.1f} | {gains[-1]:.3f}"
        print(f"| {as_option(shape)} | {cells} | {winner} |")
    print(f"| Geometric mean | | | {statistics.geometric_mean(gains):.3f} | |", flush=True)
