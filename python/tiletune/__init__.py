"""Tunes kernels with the tiletune program, and calls them from PyTorch."""

import importlib

TYPE_CHECKING = False  # the command starts here too, and importing typing would slow it
if TYPE_CHECKING:
    from tiletune._apply import apply
    from tiletune._client import Client
    from tiletune._errors import Error, NotTuned
    from tiletune._load import Operators, load
    from tiletune._model.patching import Patch, patch, unpatch
    from tiletune._operator import Operator
    from tiletune._results import Results
    from tiletune._tune import tune

__all__ = [
    "Client",
    "Error",
    "NotTuned",
    "Operator",
    "Operators",
    "Patch",
    "Results",
    "apply",
    "load",
    "patch",
    "tune",
    "unpatch",
]

_MODULES = {
    "Client": "_client",
    "Error": "_errors",
    "NotTuned": "_errors",
    "Operator": "_operator",
    "Operators": "_load",
    "Patch": "_model.patching",
    "Results": "_results",
    "apply": "_apply",
    "load": "_load",
    "patch": "_model.patching",
    "tune": "_tune",
    "unpatch": "_model.patching",
}


def __getattr__(name: str) -> object:
    """Imports a name's module at its first use, so that only operators need PyTorch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'tiletune' has no attribute '{name}'")
    globals()[name] = value = getattr(importlib.import_module(f"tiletune.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
