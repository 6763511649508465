"""The installed modules that a kernel uses, as a record of core/package/dependencies.h.

As a script, it reads names as JSON from descriptor 3 and prints their record. It imports none.
"""

import contextlib
import functools
import gc
import hashlib
import json
import os
import sys
import sysconfig
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any

# Their versions are part of each result's key, so their hundreds of files need not be.
VERSIONED = {"numpy", "torch", "triton"}
SEARCH_PATH = sys.path[0 if getattr(sys.flags, "safe_path", False) else 1 :]
STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep

Record = dict[str, dict[str, str | None]]


@contextlib.contextmanager
def importing_for_good() -> Iterator[None]:
    """Imports leave little garbage, and looking for it takes a fifth of PyTorch's."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@functools.cache
def digest(path: str | None) -> str | None:
    if path is None or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.blake2b(file.read(), digest_size=20).hexdigest()


def file_of(loader: object, origin: object) -> str | None:
    path = getattr(loader, "archive", origin)
    return os.path.abspath(path) if isinstance(path, str) and os.path.isfile(path) else None


@functools.cache
def find(name: str) -> Any:
    """What a fresh Python's import would find. It runs no package's code."""
    parent = name.rpartition(".")[0]
    folders = getattr(find(parent), "submodule_search_locations", None) if parent else None
    if parent and folders is None:
        return None
    changed, sys.path = sys.path, SEARCH_PATH
    try:
        for finder in sys.meta_path:
            if not isinstance(finder, UsedModules) and (spec := finder.find_spec(name, folders)):
                if spec.submodule_search_locations is not None:
                    spec.submodule_search_locations = list(spec.submodule_search_locations)
                return spec
    except Exception:  # a nested namespace needs its parent imported; it is then known by its path
        return None
    finally:
        sys.path = changed
    return None


def locate(name: str) -> str | None:
    spec = find(name)
    return file_of(spec.loader, spec.origin) if spec else None


def is_standard(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) and "-packages" + os.sep not in path


def referred_to(members: dict[str, Any]) -> Iterator[str]:
    for value in list(members.values()):
        if issubclass(type(value), ModuleType):
            yield object.__getattribute__(value, "__dict__").get("__name__", "")
        elif type(value) in (type, type(referred_to)):
            yield str(value.__module__)


class UsedModules:
    """Those imported from now on, and earlier ones that these refer to."""

    def __init__(self) -> None:
        self.own_folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
        self.earlier = set(sys.modules)
        self.missing: set[str] = set()
        self.count = 0
        sys.meta_path.append(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Hears of each import that fails: installing the module may change the kernel."""
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen")):
            frame = frame.f_back
        importer = frame.f_globals.get("__name__", "").partition(".")[0] if frame else "sys"
        if path is None and importer not in VERSIONED | sys.stdlib_module_names:
            self.missing.add(name)

    def are_more(self) -> bool:
        before, self.count = self.count, len(sys.modules) + len(self.missing)
        return before != self.count

    def files(self) -> dict[str, str]:
        loaded = sys.modules.copy()
        waiting, seen, files = [name for name in loaded if name not in self.earlier], set(), {}
        while waiting:
            name = waiting.pop()
            module = loaded.get(name)
            if name in seen or not issubclass(type(module), ModuleType):
                continue
            seen.add(name)
            if name.partition(".")[0] in VERSIONED:
                continue
            members = object.__getattribute__(module, "__dict__")  # a lazy module stays unloaded
            path = file_of(members.get("__loader__"), members.get("__file__"))
            if path is None or is_standard(path):
                continue
            waiting += referred_to(members)
            if not path.startswith(self.own_folder):
                files[name] = path
        return files

    def by_path(self) -> Record:
        return {"files": {path: digest(path) for path in self.files().values()}}

    def record(self) -> Record:
        """By name where that finds the file, so that the same package elsewhere is no change."""
        absent = self.missing - set(sys.modules)
        record: Record = {"modules": {name: None for name in absent if not find(name)}, "files": {}}
        for name, path in self.files().items():
            kind, key = ("modules", name) if locate(name) == path else ("files", path)
            record[kind][key] = digest(path)
        return record


if __name__ == "__main__":
    with open(3) as names:
        now = {name: digest(locate(name)) for name in json.load(names)}
    print("\n" + json.dumps({"modules": now}), end="")
