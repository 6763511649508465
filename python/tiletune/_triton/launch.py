"""Launches a captured Triton kernel with a given configuration.

`tiletune capture` puts a copy of this file beside each spec. calls.json has the arguments of each
captured call, and the grid for each configuration. The spec's tensors are whole buffers, and the
kernel's arguments are views of them.
"""

import collections
import functools
import importlib.util
import json
import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
INTEGER_MARK = 93
UNSET = "<unset>"  # a configuration leaves this parameter to the kernel's default


def as_tuples(value: Any) -> Any:
    return tuple(map(as_tuples, value)) if isinstance(value, list | tuple) else value


def nearest(configs: Sequence[Json], config: Json) -> int:
    """Which of the author's configurations lends its hook to this one."""

    def likeness(index: int) -> tuple[int, int]:
        same = [name for name in config if as_tuples(configs[index][name]) == config[name]]
        return sum(name not in OPTIONS for name in same), len(same)

    return max(range(len(configs)), key=likeness)


@functools.cache
def captured() -> Json:
    try:
        calls: Json = json.loads((HERE / "calls.json").read_bytes())
    except ValueError as error:
        message = f"calls.json must be plain JSON, with no comments or trailing commas: {error}"
        raise SyntaxError(message) from None
    if calls["interpreted"]:
        os.environ["TRITON_INTERPRET"] = "1"
    return calls


@functools.cache
def copied_function(file: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location(f"captured_{Path(file).stem}", HERE / file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.CAPTURED


def decode(value: Any, buffers: dict[str, Any]) -> Any:
    """The reverse of the capture's `encode`."""
    import triton
    import triton.language as tl

    if isinstance(value, list):
        return tuple(decode(item, buffers) for item in value)
    if not isinstance(value, dict):
        return value
    if "buffer" in value:
        dtype = getattr(torch, value["type"])
        if 0 in value["shape"]:
            return torch.empty(value["shape"], dtype=dtype, device=buffers[""].device)
        memory = buffers[value["buffer"]].view(-1).view(torch.uint8)
        memory = memory[value["offset"] :]
        memory = memory[: len(memory) - len(memory) % dtype.itemsize]
        return memory.view(dtype).as_strided(value["shape"], value["strides"])
    if "descriptor" in value:
        from triton.tools.tensor_descriptor import TensorDescriptor

        fields = value["descriptor"]
        fields = {name: list(one) if isinstance(one, list) else one for name, one in fields.items()}
        return TensorDescriptor(**fields | {"base": decode(fields["base"], buffers)})
    if "reinterpret" in value:
        return triton.reinterpret(decode(value["reinterpret"], buffers), tl.dtype(value["as"]))
    if "fields" in value:
        fields = value["fields"]
        make: Any = collections.namedtuple
        return make("Fields", fields)(*decode(list(fields.values()), buffers))
    ((kind, content),) = value.items()
    readers: Json = {
        "constexpr": lambda: tl.constexpr(decode(content, buffers)),
        "dtype": lambda: tl.dtype(content),
        "float": lambda: float(content),
        "function": lambda: copied_function(content),
        "int": lambda: int(content),
        "list": lambda: list(decode(content, buffers)),
        "torch": lambda: getattr(torch, content),
    }
    return readers[kind]()


def with_formulas_evaluated(row: Json, config: Json) -> Json:
    def value(one: Any) -> Any:
        is_formula = isinstance(one, dict) and "formula" in one
        return eval(one["formula"], {"ceil": math.ceil}, config) if is_formula else one

    heuristics = {name: value(one) for name, one in row["heuristics"].items()}
    return {"grid": list(map(value, row["grid"])), "heuristics": heuristics}


def recorded_launch(call: Json, config: Json) -> Json:
    """The grid and the heuristics were closures, so the capture evaluated them in advance."""
    wanted = tuple(config[name] for name in call["launches_by"])
    for row in call["launches"]:
        if as_tuples(row["for"]) == wanted:
            return with_formulas_evaluated(row, config)
    settings = ", ".join(f"{name}={config[name]}" for name in call["launches_by"])
    raise ValueError(f'no grid was captured for {settings}; add one to "launches" in calls.json')


def launch(index: int, /, *tensors: Any, **config: Any) -> None:
    kernel, call = copied_function(captured()["source"]), captured()["calls"][index]
    buffers = dict(zip(captured()["buffers"], tensors, strict=True)) | {"": tensors[0]}
    row = recorded_launch(call, config)
    arguments = {name: decode(value, buffers) for name, value in call["arguments"].items()}
    for name, value in config.items():
        if value != UNSET and (value is not None or name not in OPTIONS):
            symbol = captured()["symbols"].get(value)
            arguments[name] = decode(symbol, buffers) if symbol else value
    if hook := call["hooks"][nearest(call["configs"], config)]:
        copied_function(hook)(dict(arguments))
    arguments |= {name: decode(value, buffers) for name, value in row["heuristics"].items()}
    if captured()["allocates"]:
        import triton

        device = tensors[0].device
        triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=device))
    kernel.run(grid=tuple(row["grid"]), warmup=False, **arguments)


def fill(index: int, /, *tensors: Any) -> None:
    """Restores captured contents, such as indices. A buffer that is only written is marked, since
    zeros would hide a configuration that leaves out a store of zeros."""
    buffers = captured()["calls"][index]["buffers"]
    for name, tensor in zip(captured()["filled"], tensors, strict=True):
        if file := buffers.get(name, {}).get("data"):
            content = bytearray(zlib.decompress((HERE / file).read_bytes()))
            tensor.view(-1).view(torch.uint8).copy_(torch.frombuffer(content, dtype=torch.uint8))
        elif buffers.get(name, {}).get("marked"):
            tensor.fill_(math.nan if tensor.is_floating_point() else INTEGER_MARK)


def compare_sums(error: Any, result: Any, reference: Any) -> None:
    """For partial results, whose number depends on the configuration."""
    difference = (result.double().sum() - reference.double().sum()).abs()
    error.copy_(difference / reference.double().norm().clamp(min=1e-300))


if (HERE / "calls.json").exists():  # so that no trial waits for the import
    copied_function(captured()["source"])
