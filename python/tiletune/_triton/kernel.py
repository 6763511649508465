"""A program's kernel as tiletune sees it: its identity, its parameters and its configurations."""

import contextlib
import functools
import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any

from .arguments import Json, autotuner_key, binary_key, describe, layout
from .effects import Effects, effects_of
from .function_copy import FunctionCopy, copy_of, digest
from .launch import OPTIONS, UNSET, as_tuples
from .references import NotCapturable, innermost

USUAL_OPTIONS = {"num_warps": 4, "num_stages": 3, "num_ctas": 1, "maxnreg": None}
LAUNCHING = ("grid", "warmup")


def symbol(value: object) -> Any:
    """A parameter's value in a spec. One that JSON lacks, such as a type, is text in brackets."""
    encoded = describe(value)
    is_plain = "{" not in json.dumps(encoded) or isinstance(encoded, str)
    return as_tuples(encoded) if is_plain else f"<{json.dumps(encoded)[1:-1]}>".replace('"', "")


class Kernel:
    """`launched` is an autotuner, or else a function that is launched without one."""

    def __init__(self, launched: Any) -> None:
        self.jit = innermost(launched)
        self.tuner: Any = None if launched is self.jit else launched
        self.name: str = self.jit.fn.__name__
        self.module: str = self.jit.fn.__module__.replace("__mp_main__", "__main__")
        self.signature = inspect.signature(self.jit.fn).parameters
        self.names = list(self.signature)
        self.constants = frozenset(
            name for name, one in self.signature.items() if "constexpr" in str(one.annotation)
        )
        self.defaults = {
            name: one.default
            for name, one in self.signature.items()
            if one.default is not one.empty
        }

    @property
    def is_interpreted(self) -> bool:
        return type(self.jit).__name__ == "InterpretedFunction"

    @functools.cached_property
    def copy(self) -> FunctionCopy:
        if any(one.kind == one.VAR_POSITIONAL for one in self.signature.values()):
            raise NotCapturable("it takes *args")
        return copy_of(self.jit)

    @functools.cached_property
    def effects(self) -> Effects:
        return effects_of(self.jit)

    def heuristics(self) -> list[tuple[str, Callable[[Any], Any]]]:
        """Those between the autotuner and the kernel. Outer ones have already run."""
        found, layer = [], self.tuner.fn if self.tuner else self.jit
        while layer is not self.jit:
            if not isinstance(getattr(layer, "values", None), dict):
                raise NotCapturable(f"a {type(layer).__name__} lies between it and its autotuner")
            found += layer.values.items()
            layer = layer.fn
        return found

    @functools.cached_property
    def fingerprint(self) -> str:
        """Covers the code that runs for any one configuration."""
        configs = self.tuner.configs if self.tuner else ()
        parts = {self.copy.text, *(copy_of(one.pre_hook).text for one in configs if one.pre_hook)}
        for name, heuristic in self.heuristics():
            with contextlib.suppress(OSError, TypeError):
                parts.add(name + inspect.getsource(heuristic).strip())
        return digest("\n".join(sorted(parts)))

    def named(self, args: Sequence[Any], kwargs: Json) -> Json:
        named = dict(zip(self.names, args, strict=False)) | kwargs
        return {name: value for name, value in named.items() if name not in LAUNCHING}

    def key(self, named: Json) -> Json:
        if self.tuner:
            return autotuner_key(self.names, self.tuner.keys, named)
        given = self.defaults | named
        key = binary_key({name: given.get(name) for name in self.names}, self.constants)
        return key | {name: named[name] for name in OPTIONS if named.get(name) is not None}

    def layout(self, named: Json) -> tuple[Any, ...]:
        values = [named.get(name) for name in self.names if name not in self.constants]
        return layout(values, [named.get(name) for name in self.names if name in self.constants])

    def parameters(self, configs: Sequence[Any]) -> list[Json]:
        """Each of Triton's configurations as a spec's, all with the same names."""
        if any(getattr(config, "ir_override", None) for config in configs):
            raise NotCapturable("a configuration has ir_override")
        every = [*self.tuner.configs, *configs]
        names = dict.fromkeys(name for config in every for name in config.kwargs)
        converted = []
        for config in configs:
            given = config.all_kwargs()
            own = {name: symbol(given[name]) if name in given else UNSET for name in names}
            converted.append(own | {name: given.get(name) for name in OPTIONS})
        return converted

    def values(self, configs: Sequence[Any]) -> Json:
        """The value behind each symbol."""
        every = [*self.tuner.configs, *configs]
        pairs = ((symbol(value), value) for config in every for value in config.kwargs.values())
        return {text: one for text, one in pairs if isinstance(text, str) and text != one}

    def own_options(self, named: Json) -> Json:
        """The one configuration of a kernel with no autotuner. It may take options as arguments."""
        return {
            name: usual if named.get(name) is None else named[name]
            for name, usual in USUAL_OPTIONS.items()
            if name not in self.names
        }


def keyword_arguments(config: Json, values: Json) -> Json:
    """The reverse of Kernel.parameters."""
    return {
        name: values.get(value, value)
        for name, value in config.items()
        if value != UNSET and (value is not None or name not in OPTIONS)
    }
