"""How near the optimum each search gets on fully measured spaces: tiletune, Kernel Tuner, Optuna.

A score is the optimum's time over the best time found in N distinct evaluations. A configuration
that failed costs one; a repeat, or one that the space's constraints exclude, costs nothing.
"""

import argparse
import importlib.metadata
import os
import shutil
import sys
from pathlib import Path

import search_kernel_tuner
import search_tables
from cli import program
from search_contenders import CASES, contenders, transfers
from search_plot import plot
from search_recordings import BenchmarkError, load_folder
from search_scores import measure

PEERS = {"kernel_tuner": "Kernel Tuner", "optuna": "Optuna"}  # by case, which is also the package


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="of Kernel Tuner caches named KERNEL-DEVICE.json.gz")
    add("--seeds", type=int, default=50, help="runs on each space (default: 50)")
    add("--trials", type=int, nargs="+", default=[50, 100], help="budgets (default: 50 100)")
    add("--only", nargs="+", choices=CASES, default=CASES, help="the cases to run (default: all)")
    add(
        "--kernel-tuner",
        nargs="+",
        metavar="STRATEGY",
        default=search_kernel_tuner.DEFAULT_STRATEGIES,
        help="its strategies, or 'all' (default: %(default)s)",
    )
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one a core")
    add("--plot", type=Path, metavar="FILE.svg", help="draw mean score against trials")
    arguments = parser.parse_args()
    if arguments.seeds < 2:
        parser.error("--seeds must be 2 or more, to give a standard error")
    if min(*arguments.trials, arguments.jobs) < 1:
        parser.error("--trials and --jobs must be positive")
    if arguments.plot and not arguments.plot.parent.is_dir():
        parser.error(f"--plot: there is no folder {arguments.plot.parent}")
    return arguments


def installed_version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        raise BenchmarkError(f"{package} is missing: pip install {package}") from None


def kernel_tuner_strategies(names: list[str]) -> list[str]:
    known = search_kernel_tuner.all_strategies()
    if names == ["all"]:
        return known
    for name in names:
        if name not in known:
            raise BenchmarkError(f"--kernel-tuner: {name} is not one of {', '.join(known)}")
    return list(dict.fromkeys(names))


def benchmark(arguments: argparse.Namespace) -> None:
    cases = arguments.only
    versions = [f"{PEERS[case]} {installed_version(case)}" for case in PEERS if case in cases]
    if arguments.plot:
        installed_version("matplotlib")
    if set(cases) - set(PEERS) and not shutil.which(program()):
        raise BenchmarkError(f"cannot run {program()}: build it, or set TILETUNE_PROGRAM")
    strategies = kernel_tuner_strategies(arguments.kernel_tuner) if "kernel_tuner" in cases else []
    spaces = load_folder(arguments.folder)
    searches = contenders(cases, strategies)
    pairs = transfers(spaces) if "prior" in cases else []

    entries = [(search, space) for search in searches for space in spaces]
    entries += [(pair.contender, pair.space) for pair in pairs]
    scores = measure(entries, sorted(set(arguments.trials)), arguments.seeds, arguments.jobs)

    print(f"Optimum / best found, ± one standard error, over {arguments.seeds} seeds.")
    if versions:
        print(f"Peers, on their defaults: {', '.join(versions)}.")
    search_tables.print_means(scores, searches, spaces)
    search_tables.print_spaces(scores, searches, spaces)
    if pairs:
        search_tables.print_transfers(scores, searches, pairs)
    search_tables.print_early_ends(scores)
    if arguments.plot:
        plot(arguments.plot, scores, searches, spaces)
    if scores.failures:
        failed = sorted({name for name, _ in scores.failures})
        raise BenchmarkError(f"these failed on some spaces: {'; '.join(failed)}")


def main() -> None:
    try:
        benchmark(parse_arguments())
    except BenchmarkError as error:
        sys.exit(f"search.py: {error}")


if __name__ == "__main__":
    main()
