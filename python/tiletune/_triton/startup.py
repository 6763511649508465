"""Waits for a program to import Triton, so that processes which never do pay nothing."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


class ImportWatcher:
    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "triton":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name and self in sys.meta_path:
                sys.meta_path.remove(self)
                self.action()

        spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec


def when_triton_is_imported(action: Callable[[], None]) -> None:
    if "triton" in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, ImportWatcher(action))


def start_from_environment() -> None:
    """tuner/capture/hooked_command.c sets the variable to the path of the settings."""
    path = os.environ.get("TILETUNE_TRITON")

    def start() -> None:
        import json

        with open(str(path), encoding="utf-8") as file:
            settings = json.load(file)
        if "table" in settings:
            from .applying import Settings, start_applying

            start_applying(Settings(**settings))
        else:
            from .capturing import start_capturing

            start_capturing(**settings)

    if path:
        when_triton_is_imported(start)
