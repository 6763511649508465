"""Compiling Triton's kernels in one process, with no GPU, for another to launch.

The kernel's function is called on tensors that have no memory, while each launch only compiles. The
binaries then enter the runner's Triton cache, where its own launches find them. If one is not
found, the runner compiles it: slower, but as right.
"""

import base64
import contextlib
import fcntl
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from tiletune_calls import TORCH_TYPES, Json, laid_out, make_calls, span_of

IS_INSTALLED = importlib.util.find_spec("triton") is not None
OLDEST_VERSION = (3, 2)


class CompilerFailed(Exception):
    """Whatever Triton raised while compiling; the runner would meet the same."""


def hash_installation() -> None:
    """Triton does this once in a process. It takes a second, which no trial should wait for."""
    if IS_INSTALLED:
        import triton.compiler.compiler

        for module in (triton.runtime.cache, triton.compiler.compiler):  # it moved in 3.5
            if hasattr(module, "triton_key"):
                module.triton_key()


def require_known_version() -> None:
    import triton

    if tuple(map(int, triton.__version__.split(".")[:2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise RuntimeError(f"that needs Triton {oldest} or later, not {triton.__version__}")


def is_compile_error(error: Exception) -> bool:
    errors = sys.modules.get("triton.runtime.errors")
    return isinstance(error, (CompilerFailed, errors.OutOfResources) if errors else CompilerFailed)


def blames_source(error: BaseException) -> bool:
    """Whether Triton's front end refused the kernel, as it would on any machine."""
    if not isinstance(error, CompilerFailed):
        return False
    from triton.compiler.errors import CompilationError

    cause = error.__cause__
    refused = isinstance(cause, CompilationError)
    while cause is not None:
        refused &= not isinstance(cause, (MemoryError, OSError, ImportError))
        cause = cause.__cause__
    return refused


def build_launcher(kernel: Any) -> Json:
    """Some versions of Triton, such as 3.6, compile a C function at each kernel's first launch. A
    runner would do that while it holds the GPU. Returns the file, by its key in Triton's cache."""
    from triton.backends.nvidia import driver
    from triton.runtime import build
    from triton.runtime.cache import FileCacheManager

    if not (hasattr(driver, "make_launcher") and hasattr(build, "compile_module_from_src")):
        return {}  # an older Triton would not recover from a file that it cannot load
    with compiling_once("get_file") as caches, contextlib.suppress(Exception):
        driver.CudaLauncher(kernel.src, kernel.metadata)  # it needs libcuda, but opens no GPU
    paths = {key: Path(FileCacheManager(key).cache_dir).glob("*.so") for key in caches}
    return {key: {path.name: encoded(path) for path in own} for key, own in paths.items()}


def encoded(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()


def pack(kernel: Any) -> Json:
    from triton.runtime.cache import get_cache_manager

    files = {
        path.name: encoded(path)
        for path in sorted(Path(get_cache_manager(kernel.hash).cache_dir).iterdir())
        if path.suffix in (".json", ".cubin") and not path.name.startswith("__grp__")
    }
    return {"hash": kernel.hash, "files": files, "launchers": build_launcher(kernel)}


@contextlib.contextmanager
def compiling_once(method: str) -> Iterator[dict[str, int]]:
    """Shapes often share a binary. A compiler that finds another at work on it waits for that.

    `method` is the one by which Triton looks into its cache. Yields the locks, by the cache's keys.
    """
    from triton.runtime.cache import FileCacheManager

    look_up, locks = getattr(FileCacheManager, method), dict[str, int]()

    def look_up_in_turn(cache: Any, name: str) -> object:
        if cache.key not in locks:
            locks[cache.key] = os.open(cache.cache_dir, os.O_RDONLY)
            fcntl.flock(locks[cache.key], fcntl.LOCK_EX)
        return look_up(cache, name)

    setattr(FileCacheManager, method, look_up_in_turn)
    try:
        yield locks
    finally:
        setattr(FileCacheManager, method, look_up)
        for lock in locks.values():
            os.close(lock)


def compile_ahead(module: ModuleType, recipe: Json) -> list[Json]:
    if not IS_INSTALLED:
        return []
    require_known_version()
    import torch
    from triton.runtime.errors import OutOfResources
    from triton.runtime.jit import JITFunction

    plan, launch, kernels = recipe["plan"], JITFunction.run, {}

    def array(name: str) -> object:
        tensor = plan["tensors"][name]
        dtype = getattr(torch, TORCH_TYPES[tensor["type"]])
        offset = tensor.get("layout", {}).get("offset", 0)  # Triton compiles for the alignment
        buffer = torch.empty(offset + span_of(tensor), dtype=dtype, device="meta")
        return laid_out(buffer[offset:], tensor)

    def only_compile(function: object, *arguments: object, **options: object) -> object:
        try:
            with compiling_once("get_group"):
                kernel = launch(function, *arguments, **options | {"warmup": True})
        except Exception as error:
            raise CompilerFailed(f"Triton could not compile {function}") from error
        if kernel.metadata.shared > recipe["max_shared"]:  # Triton finds out only at the launch
            raise OutOfResources(kernel.metadata.shared, recipe["max_shared"], "shared memory")
        kernels[kernel.hash] = kernel
        return kernel

    JITFunction.run = only_compile
    try:
        for call in make_calls(module, plan["setup"] + plan["launches"], array, recipe["config"]):
            call()
    finally:
        JITFunction.run = launch
    return [pack(kernel) for kernel in kernels.values()]


def enter_cache(kernels: list[Json]) -> None:
    from triton.runtime.cache import FileCacheManager, get_cache_manager

    for kernel in kernels:
        for key, launcher in kernel.get("launchers", {}).items():
            for name, text in launcher.items():
                if not FileCacheManager(key).has_file(name):
                    FileCacheManager(key).put(base64.b64decode(text), name)
        cache, files = get_cache_manager(kernel["hash"]), kernel["files"]
        description = next(name for name in files if name.endswith(".json"))
        if not cache.get_group(description):
            paths = {name: cache.put(base64.b64decode(text), name) for name, text in files.items()}
            cache.put_group(description, paths)
