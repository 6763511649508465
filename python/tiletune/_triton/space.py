"""The configurations to search beyond the author's, and what the program's closures say of each.

Grids, heuristics and pruners close over the program's variables, so they are evaluated here.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import triton

from .arguments import Json
from .formula import Formula
from .kernel import Kernel, keyword_arguments
from .launch import OPTIONS, nearest, with_formulas_evaluated

Verdicts = dict[tuple[Any, ...], bool]  # whether the pruner keeps each combination of values

MOST_COMBINATIONS = 1024
MOST_ASKED = 32  # of the author's configurations, for each value of an option
LEAST_DOT_SIZE = 16
MORE_OPTIONS: dict[str, list[Any]] = {
    "num_warps": [1, 2, 4, 8, 16, 32],
    "num_stages": [1, 2, 3, 4, 5],
    "maxnreg": [None, 64, 96, 128, 168],
}


def distinct(values: Any) -> list[Any]:
    found = list(dict.fromkeys(values))
    return sorted(found) if all(type(value) is int for value in found) else found


def with_neighbours(values: list[Any], least: int) -> list[Any]:
    """Sizes that are powers of two get those between them, and one more at each end."""
    if not all(type(value) is int and value > 0 and value.bit_count() == 1 for value in values):
        return values
    if values == [1]:  # more likely a switch than a size
        return values
    low = values[0] // 2 if values[0] // 2 >= least else values[0]
    return [1 << power for power in range(low.bit_length() - 1, values[-1].bit_length() + 1)]


def wider_values(
    kernel: Kernel, configs: list[Json], fixed: set[str], new_sizes: bool
) -> dict[str, list[Any]]:
    own = {name: distinct(config[name] for config in configs) for name in configs[0]}
    least = LEAST_DOT_SIZE if kernel.effects.mentions("dot") else 1
    sizes = {name: with_neighbours(own[name], least) for name in own if name not in OPTIONS}
    is_small = math.prod(map(len, sizes.values())) <= MOST_COMBINATIONS
    wider = own | sizes if new_sizes and is_small else dict(own)
    for name, more in MORE_OPTIONS.items():
        if name in own.keys() - fixed and (name != "num_stages" or kernel.effects.loops):
            wider[name] = distinct([*own[name], *more])
    return wider


class Watched(Mapping[str, Any]):
    """Arguments that remember which of them were read."""

    def __init__(self, arguments: Json, read: set[str]) -> None:
        self.arguments, self.read = arguments, read

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self.arguments[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arguments)

    def __len__(self) -> int:
        return len(self.arguments)

    def copy(self) -> Json:
        return dict(self)


def count_combinations(values: dict[str, list[Any]], names: list[str]) -> int:
    return math.prod(len(values[name]) for name in names)


def combinations(values: dict[str, list[Any]], names: list[str], configs: list[Json]) -> list[Json]:
    """Only the author's, if there are too many."""
    if count_combinations(values, names) > MOST_COMBINATIONS:
        rows = distinct(tuple(config[name] for name in names) for config in configs)
    else:
        rows = list(itertools.product(*(values[name] for name in names)))
    return [dict(zip(names, row, strict=True)) for row in rows]


class Space:
    """`configs` are the author's for one call, after pruning."""

    def __init__(
        self, kernel: Kernel, configs: list[Json], symbols: Json, named: Json, grid: Any
    ) -> None:
        self.kernel, self.configs, self.symbols = kernel, configs, symbols
        self.named, self.grid = named, grid
        # The options that the launch gives beside an autotuner, which no configuration may repeat.
        self.fixed = named.keys() & set(OPTIONS) if kernel.tuner else set()
        unpruned = kernel.parameters(kernel.tuner.configs) if kernel.tuner else []
        every = configs + [configs[0] | one for one in unpruned]
        self.values = wider_values(kernel, every, self.fixed, new_sizes=True)
        self.partial = self.partial_results()
        if self.partial:  # the program has room only for as many as the author's sizes give
            self.values = wider_values(kernel, every, self.fixed, new_sizes=False)

    def evaluate(self, changes: Json, read: set[str]) -> tuple[Any, Json]:
        """The grid and the heuristics' values, for the first configuration with some changes."""
        formulas = {name: one for name, one in changes.items() if isinstance(one, Formula)}
        config = self.configs[0] | changes | dict.fromkeys(formulas)
        arguments = self.named | keyword_arguments(config, self.symbols) | formulas
        computed: Json = {}
        for name, heuristic in self.kernel.heuristics():
            computed[name] = heuristic(Watched(arguments | computed, read))
        if not callable(self.grid):
            return self.grid, computed
        return self.grid(Watched(self.kernel.defaults | arguments | computed, read)), computed

    def partial_results(self) -> set[str]:
        """The tensors that get a result from each program, when the configuration decides how many
        programs there are. Two configurations can agree only on their sum."""
        first, computed = self.evaluate({}, set())
        axes = set()
        for name, values in self.values.items():
            for value in values:
                with contextlib.suppress(Exception):  # the author's code refuses this value
                    grid = self.evaluate({name: value}, set())[0]
                    axes |= {axis for axis, size in enumerate(grid) if size != first[axis]}
        tuned, effects = {*self.values, *computed}, self.kernel.effects
        names = set().union(*(effects.stored_by_program(axis, tuned) for axis in axes))
        return {name for name in names if hasattr(self.named.get(name), "data_ptr")}

    def launches(self, encode: Callable[[Any], Any]) -> Json:
        """A row for each combination of the parameters that the closures read, or else one row of
        formulas, if that gives the same."""
        read: set[str] = set()

        def encode_result(value: Any) -> Any:
            return {"formula": value.text} if isinstance(value, Formula) else encode(value)

        def row(changes: Json) -> Json:
            sizes, computed = self.evaluate(changes, read)
            sizes = [size if isinstance(size, Formula) else int(size) for size in sizes]
            heuristics = {name: encode_result(value) for name, value in computed.items()}
            return {"grid": list(map(encode_result, sizes)), "heuristics": heuristics}

        row({})
        names: list[str] | None = None
        while names != (names := [name for name in self.values if name in read]):
            rows = []
            for combination in combinations(self.values, names, self.configs):
                with contextlib.suppress(Exception):  # the author's code refuses these values
                    rows.append((combination, row(combination)))
        with contextlib.suppress(Exception):
            general = row({name: Formula(name) for name in names})
            if all(with_formulas_evaluated(general, config) == own for config, own in rows):
                return {"launches_by": [], "launches": [{"for": []} | general]}
        listed = [{"for": [*config.values()]} | own for config, own in rows]
        return {"launches_by": names, "launches": listed}

    def names_for_pruner(self) -> list[str]:
        """The kernel's own parameters, and as many options as leave few enough combinations."""
        names = [name for name in self.values if name not in OPTIONS]
        for option in OPTIONS:
            if count_combinations(self.values, [*names, option]) <= MOST_COMBINATIONS:
                names.append(option)
        return names

    def pruned(self, listed: Sequence[Any], args: Sequence[Any], kwargs: Json) -> Json:
        """The combinations that the author's pruner refuses. An option that is too much for those
        loses the values that the pruner allows in none of the author's configurations."""

        def ask(configs: list[Json]) -> list[bool]:
            made = [make_config(one, self.configs, listed, self.symbols) for one in configs]
            kept = zip(configs, surviving(self.kernel, made, args, kwargs), strict=True)
            return [is_kept or config in self.configs for config, is_kept in kept]

        if not (self.kernel.tuner and self.kernel.tuner.early_config_prune):
            return {"pruned_by": [], "pruned": []}
        names = self.names_for_pruner()
        for option in set(OPTIONS) - set(names):
            self.values[option] = [
                value
                for value in self.values[option]
                if any(ask([config | {option: value} for config in self.configs[:MOST_ASKED]]))
                or any(config[option] == value for config in self.configs)
            ]
        rows = combinations(self.values, names, self.configs)
        configs = [self.configs[nearest(self.configs, row)] | row for row in rows]
        verdicts = dict(zip((tuple(row.values()) for row in rows), ask(configs), strict=True))
        names, verdicts = without_irrelevant(names, verdicts)
        refused = [list(row) for row, is_kept in verdicts.items() if not is_kept]
        return {"pruned_by": names, "pruned": refused}


def without_irrelevant(names: list[str], verdicts: Verdicts) -> tuple[list[str], Verdicts]:
    """Drops each name whose value changes no verdict."""
    for place in reversed(range(len(names))):
        pairs = [(row[:place] + row[place + 1 :], verdict) for row, verdict in verdicts.items()]
        if len(set(pairs)) == len(shorter := dict(pairs)):
            names, verdicts = names[:place] + names[place + 1 :], shorter
    return names, verdicts


def make_config(config: Json, configs: list[Json], listed: Sequence[Any], symbols: Json) -> Any:
    """One of Triton's. `listed` are the author's, and `configs` the same as a spec has them."""
    like = listed[nearest(configs, config)]
    given = keyword_arguments(config, symbols)
    own = {name: one for name, one in given.items() if name not in OPTIONS or name in like.kwargs}
    options: Json = {name: config[name] for name in OPTIONS}
    return triton.Config(own, **options, pre_hook=like.pre_hook)


def surviving(kernel: Kernel, made: list[Any], args: Sequence[Any], kwargs: Json) -> list[bool]:
    """Whether the author's pruner keeps each, when it sees them beside the author's own."""
    tuner = kernel.tuner
    if not tuner.early_config_prune:
        return [True] * len(made)
    try:
        positional = dict(zip(kernel.names, args, strict=False))
        kept = tuner.early_config_prune([*tuner.configs, *made], positional, **kwargs)
    except Exception:
        kept = []
    texts = {str(config) for config in kept}
    return [str(config) in texts for config in made]
