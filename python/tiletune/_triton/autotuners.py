"""Taking the place of the autotuner's `run`, and launching without its search."""

import copy
import os
from collections.abc import Callable, Sequence
from typing import Any

import triton
from triton.runtime.autotuner import Autotuner

from .arguments import Json
from .references import decorator_of

Run = Callable[..., Any]

OLDEST_TRITON, OLDEST_INTERPRETER = (3, 5), (3, 6)


def is_interpreting() -> bool:
    return os.environ.get("TRITON_INTERPRET", "0").lower() in ("1", "true", "on", "yes", "y")


def version_problem() -> str | None:
    oldest = OLDEST_INTERPRETER if is_interpreting() else OLDEST_TRITON
    if tuple(map(int, triton.__version__.split(".")[:2])) >= oldest:
        return None
    return f"Triton {triton.__version__} is older than {oldest[0]}.{oldest[1]}"


def intercept_interpreter(replace: Callable[[Run], Run]) -> None:
    if is_interpreting():
        from triton.runtime.interpreter import InterpretedFunction

        InterpretedFunction.run = replace(InterpretedFunction.run)


def calls_parent(run: Run) -> bool:
    names = getattr(getattr(run, "__code__", None), "co_names", ("super",))
    return "super" in names or "run" in names and any(name.endswith("tuner") for name in names)


def intercept(replace: Callable[[Run], Run]) -> None:
    """A subclass's `run` stays if it calls Triton's, since it may change the arguments."""

    def adopt(kind: Any, /, **_: object) -> None:
        if "run" in vars(kind) and (kind is Autotuner or not calls_parent(kind.run)):
            kind.run = replace(kind.run)
        for subclass in kind.__subclasses__():
            adopt(subclass)

    adopt(Autotuner)
    Autotuner.__init_subclass__ = classmethod(adopt)


def holds_kernel(tuner: Any) -> bool:
    """An autotuner can also wrap a plain Python function, and is then left alone."""
    while tuner is not None and decorator_of(tuner) is None:
        tuner = getattr(tuner, "fn", None)
    return tuner is not None


def with_only(tuner: Any, config: Any) -> Any:
    """An autotuner with one configuration launches it without a search."""
    single = copy.copy(tuner)
    single.configs = [config]
    return single


def pruned_configs(tuner: Any, args: Sequence[Any], kwargs: Json) -> list[Any]:
    """Those that Triton would time."""
    if len(tuner.configs) == 1:
        return list(tuner.configs)
    own = copy.copy(tuner)
    own.nargs = dict(zip(tuner.arg_names, args, strict=False))
    return list(own.prune_configs(kwargs))


def reset_as_after_search(tuner: Any, config: Any, args: Sequence[Any], kwargs: Json) -> None:
    """Triton zeroes `reset_to_zero` before a key's first real launch, and programs rely on that."""
    if len(tuner.configs) > 1:
        named = dict(zip(tuner.arg_names, args, strict=False)) | kwargs | config.all_kwargs()
        tuner.pre_hook(named, reset_only=True)
