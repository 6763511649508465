"""Compiling Triton's kernels in one process, with no GPU, for another to launch.

The kernel's function is called on tensors that have no memory, while each launch only compiles. The
binaries then enter the runner's Triton cache, where its own launches find them. If one is not
found, the runner compiles it: slower, but as right.
"""

import base64
import importlib.util
from pathlib import Path
from types import ModuleType
from typing import Any

from tiletune_calls import TORCH_TYPES, Json, laid_out, make_calls, span_of

IS_INSTALLED = importlib.util.find_spec("triton") is not None
WARP_SIZE = 32


class CompilerFailed(Exception):
    """Whatever Triton raised while compiling; the runner would meet the same."""


class StandInDriver:
    """Answers what Triton and its users' code ask of a driver before any launch."""

    def __init__(self) -> None:
        self.recipe: Json = {}
        self.utils = self

    @property
    def capability(self) -> int:
        return int(self.recipe["arch"].removeprefix("sm_").rstrip("af"))

    def get_current_target(self) -> object:
        from triton.backends.compiler import GPUTarget

        return GPUTarget("cuda", self.capability, WARP_SIZE)

    def get_current_device(self) -> int:
        return self.capability  # Triton remembers one target for each device

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_active_torch_device(self) -> object:
        import torch

        return torch.device("meta")

    def get_device_properties(self, device: object) -> Json:
        return {
            "multiprocessor_count": self.recipe["sm_count"],
            "max_shared_mem": self.recipe["max_shared"],
            "warpSize": WARP_SIZE,
        }


stand_in = StandInDriver()


def stand_in_for_gpu(recipe: Json) -> None:
    stand_in.recipe = recipe
    if IS_INSTALLED:
        from triton.runtime import driver

        driver.set_active(stand_in)


def is_compile_error(error: Exception) -> bool:
    return isinstance(error, CompilerFailed)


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


def pack(kernel: Any) -> Json:
    files = {
        name: base64.b64encode(Path(path).read_bytes()).decode()
        for name, path in kernel.metadata_group.items()
        if name.endswith((".json", ".cubin"))
    }
    return {"hash": kernel.hash, "files": files}


def compile_ahead(module: ModuleType, recipe: Json) -> list[Json]:
    if not IS_INSTALLED:
        return []
    import torch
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
            kernel = launch(function, *arguments, **options | {"warmup": True})
        except Exception as error:
            raise CompilerFailed(f"Triton could not compile {function}") from error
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
    from triton.runtime.cache import get_cache_manager

    for kernel in kernels:
        cache, files = get_cache_manager(kernel["hash"]), kernel["files"]
        description = next(name for name in files if name.endswith(".json"))
        if not cache.get_group(description):
            paths = {name: cache.put(base64.b64decode(text), name) for name, text in files.items()}
            cache.put_group(description, paths)
