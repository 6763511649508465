"""Launches a configuration on PyTorch tensors, from what `tiletune compile --json` prints.

It shares no code with tiletune's runner, so it is an independent check of its times and errors.
"""

import ctypes
import functools
import math
import tempfile
from pathlib import Path
from typing import Any

import torch
from cli import Settings, as_option, tiletune

Tensors = dict[str, torch.Tensor]

DTYPES = {
    "f64": torch.float64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f8e4m3": torch.float8_e4m3fn,
    "bool": torch.bool,
    "i8": torch.int8,
    "u8": torch.uint8,
    "i16": torch.int16,
    "i32": torch.int32,
    "u32": torch.int32,
    "i64": torch.int64,
}
SCALARS: dict[str, Any] = {
    "i32": ctypes.c_int32,
    "u32": ctypes.c_uint32,
    "i64": ctypes.c_int64,
    "f32": ctypes.c_float,
    "f64": ctypes.c_double,
}
TENSOR_MAP_TYPES = {1: 0, 2: 6, 4: 7}  # by element size: bytes, any 16 bits, FP32
TENSOR_MAP_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
TENSOR_MAP_BYTES = 128
L2_PROMOTION_128B = 2
MAX_DYNAMIC_SHARED = 8
LARGE_CLUSTERS = 14
CLUSTER_DIMENSION = 4
PROGRAMMATIC_STREAM_SERIALIZATION = 6


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint64), ("value", ctypes.c_uint32 * 16))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("sizes", ctypes.c_uint32 * 7),  # the grid, the block, and shared bytes
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("attribute_count", ctypes.c_uint32),
    )


def check(result: int) -> None:
    if result:
        raise RuntimeError(f"the CUDA driver gave error {result}")


def tensor_map(tensor: torch.Tensor, box: list[int], swizzle: int) -> Any:
    room = (ctypes.c_char * (2 * TENSOR_MAP_BYTES))()
    offset = -ctypes.addressof(room) % TENSOR_MAP_BYTES
    aligned = (ctypes.c_char * TENSOR_MAP_BYTES).from_buffer(room, offset)
    if not tensor.numel():  # the driver would refuse it
        return aligned
    rank, size = tensor.dim(), tensor.element_size()
    strides = [stride * size for stride in tensor.stride()[:-1]]
    check(
        driver().cuTensorMapEncodeTiled(
            aligned,
            TENSOR_MAP_TYPES[size],
            rank,
            ctypes.c_void_p(tensor.data_ptr()),
            (ctypes.c_uint64 * rank)(*reversed(tensor.shape)),
            (ctypes.c_uint64 * rank)(*reversed(strides)),
            (ctypes.c_uint32 * rank)(*reversed(box)),
            (ctypes.c_uint32 * rank)(*[1] * rank),
            0,
            TENSOR_MAP_SWIZZLES[swizzle],
            L2_PROMOTION_128B,
            0,
        )
    )
    return aligned


@functools.cache
def compiled(kernel: str, shape: str, config: str, which: str) -> tuple[dict[str, Any], bytes]:
    """The plan and the binary. Threads may call this ahead of time."""
    options = ["--shape", shape, "--program", which, *(["--config", config] if config else [])]
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / "binary"
        return tiletune("compile", kernel, *options, "-o", binary), binary.read_bytes()


def load_module(cubin: bytes) -> ctypes.c_void_p:
    module = ctypes.c_void_p()
    check(driver().cuModuleLoadData(ctypes.byref(module), cubin))
    return module


class Launches:
    """A plan's launches, bound to a module and to tensors. It runs any set-up."""

    def __init__(self, plan: dict[str, Any], module: ctypes.c_void_p, tensors: Tensors) -> None:
        self.plan, self.module, self.tensors = plan, module, tensors
        self.arguments: list[Any] = []  # the launches point into these
        self.launches = [self.bind(launch) for launch in plan["launches"]]
        for launch in plan.get("setup", []):
            check(driver().cuLaunchKernelEx(*self.bind(launch)))

    def argument(self, described: dict[str, Any]) -> Any:
        if "struct" in described:
            packed = bytearray(described["bytes"])
            for field in described["struct"]:
                encoded = bytes(self.argument(field))
                packed[field["offset"] : field["offset"] + len(encoded)] = encoded
            return (ctypes.c_char * len(packed)).from_buffer(packed)
        if "value" in described:
            return SCALARS[described["type"]](described["value"])
        tensor = self.tensors[described["tensor"]]
        if "box" in described:
            if tensor.dim() != len(described["box"]):  # its first dimension is split
                layout = self.plan["tensors"][described["tensor"]]["layout"]
                tensor = tensor.as_strided(layout["shape"], layout["strides"])
            return tensor_map(tensor, described["box"], described["swizzle"])
        return ctypes.c_void_p(tensor.data_ptr())

    def bind(self, launch: dict[str, Any]) -> tuple[Any, ...]:
        function = ctypes.c_void_p()
        name = launch["function"].encode()
        check(driver().cuModuleGetFunction(ctypes.byref(function), self.module, name))
        check(driver().cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, launch["shared"]))
        if math.prod(launch["cluster"]) > 8:
            check(driver().cuFuncSetAttribute(function, LARGE_CLUSTERS, 1))
        values = [self.argument(described) for described in launch["arguments"]]
        self.arguments += values
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        attributes = []
        if launch["cluster"] != [1, 1, 1]:
            attributes.append(LaunchAttribute(CLUSTER_DIMENSION, tuple(launch["cluster"])))
        if launch.get("dependent_launch"):
            attributes.append(LaunchAttribute(PROGRAMMATIC_STREAM_SERIALIZATION, (1,)))
        config = LaunchConfig(
            (*launch["grid"], *launch["block"], launch["shared"]),
            torch.cuda.current_stream().cuda_stream,
            (LaunchAttribute * len(attributes))(*attributes),
            len(attributes),
        )
        return ctypes.pointer(config), function, pointers, None

    def __call__(self) -> None:
        for launch in self.launches:
            check(driver().cuLaunchKernelEx(*launch))


class Program(Launches):
    """One compiled program. It draws the float tensors that are not given."""

    def __init__(
        self, kernel: str, shape: Settings, config: Settings, given: Tensors, which: str = "kernel"
    ) -> None:
        plan, cubin = compiled(kernel, as_option(shape), as_option(config), which)
        if which == "fill":  # the plan lists its derive launches as set-up, but they come last
            plan = plan | {"launches": plan["launches"] + plan["setup"], "setup": []}
        tensors = dict(given)
        for name, tensor in plan["tensors"].items():
            if name not in given:
                dtype = DTYPES[tensor["type"]]
                draw = torch.randn if dtype.is_floating_point else torch.zeros
                tensors[name] = draw(tensor["shape"], device="cuda").to(dtype)
        super().__init__(plan, load_module(cubin), tensors)


def campaign_inputs(kernel: str, shape: Settings, has_fill: bool) -> Tensors:
    """Inputs drawn like a campaign's, for a spec whose fills are all "normal"."""
    program = Program(kernel, shape, {}, {}, "fill" if has_fill else "reference")
    if has_fill:
        program()
    return program.tensors
