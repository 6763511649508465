"""What a compiler has in place of a GPU: answers about it, and tensors that have no memory.

Libraries of kernels ask PyTorch and Triton about the GPU as they are imported, and choose their
code by the answers. So these describe the GPU that the recipe is for.
"""

import contextlib
import importlib.util
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from tiletune_calls import Json
from torch.overrides import TorchFunctionMode

WARP_SIZE = 32
NO_MEMORY = torch.device("meta")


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

    def get_active_torch_device(self) -> torch.device:
        return NO_MEMORY

    def get_device_interface(self) -> object:
        return torch.cuda

    def get_benchmarker(self) -> Callable[..., object]:
        def refuse(*arguments: object, **options: object) -> object:
            raise RuntimeError("Triton's own autotuner needs the GPU; launch the kernel's .fn")

        return refuse

    def get_device_properties(self, device: object) -> Json:
        return {
            "multiprocessor_count": self.recipe["sm_count"],
            "max_shared_mem": self.recipe["max_shared"],
            "max_num_regs": 1 << 16,
            "warpSize": WARP_SIZE,
        }

    def torch_properties(self, device: object = None) -> SimpleNamespace:
        return SimpleNamespace(
            name=self.recipe["device"],
            major=self.capability // 10,
            minor=self.capability % 10,
            multi_processor_count=self.recipe["sm_count"],
            shared_memory_per_block=48 << 10,
            shared_memory_per_block_optin=self.recipe["max_shared"],
            regs_per_multiprocessor=1 << 16,
            warp_size=WARP_SIZE,
        )


def without_memory(value: object) -> object:
    is_gpu = isinstance(value, (str, torch.device)) and str(value).partition(":")[0] == "cuda"
    return NO_MEMORY if is_gpu else value


class TensorsWithoutMemory(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    """Tensors that are asked for on the GPU have no memory, and say that they are on it."""

    def __torch_function__(
        self, function: Any, types: object, arguments: Any = (), options: Json | None = None
    ) -> Any:
        if getattr(function, "__self__", None) is torch.Tensor.is_cuda:
            return arguments[0].is_meta
        if function is torch.Tensor.cuda:
            return arguments[0].to(NO_MEMORY)
        if function is torch.Tensor.to:
            arguments = tuple(map(without_memory, arguments))
        if options and "device" in options:
            options = options | {"device": without_memory(options["device"])}
        return function(*arguments, **options or {})


driver = StandInDriver()


def answer_for_torch() -> None:
    answers: dict[str, Callable[..., object]] = {
        "is_available": lambda: True,
        "is_bf16_supported": lambda *_, **__: driver.capability >= 80,
        "is_current_stream_capturing": lambda: False,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "set_device": lambda device: None,
        "get_device_name": lambda device=None: driver.recipe["device"],
        "get_device_capability": lambda device=None: divmod(driver.capability, 10),
        "get_device_properties": driver.torch_properties,
        "device": type("device", (contextlib.nullcontext,), {}),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, answer)
    TensorsWithoutMemory().__enter__()


def stand_in_for_gpu(recipe: Json) -> None:
    is_first, driver.recipe = not driver.recipe, recipe
    if is_first:
        answer_for_torch()
    if is_first and importlib.util.find_spec("triton"):
        import triton.runtime

        triton.runtime.driver.set_active(driver)
