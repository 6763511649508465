"""A launch's arguments as JSON, and the two things that tell launches apart.

The *key* is Triton's own: launches that share it share a configuration. The *layout* is all else
that can be known without reading memory: sizes, strides, alignment, aliasing and integers.
"""

import dataclasses
import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton.language as tl

from .function_copy import FunctionCopy, copy_of
from .references import NotCapturable, decorator_of

Json = dict[str, Any]

ALIGNMENT = 16  # the most that Triton specialises on
SCALARS = frozenset((int, bool, str, type(None)))
TENSORS = frozenset((torch.Tensor, torch.nn.Parameter))


def type_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def is_descriptor(value: object) -> bool:
    return type(value).__name__ == "TensorDescriptor"


def is_reinterpreted(value: object) -> bool:
    return type(value).__name__ == "TensorWrapper"


def encode(value: Any, tensor: Callable[[Any], Any], copies: list[FunctionCopy]) -> Any:
    """launch.py has the reverse. Functions among the arguments are added to `copies`."""

    def inner(item: object) -> Any:
        return encode(item, tensor, copies)

    if isinstance(value, torch.Tensor):
        return tensor(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": str(value)}
    if type(value) is int and not -(2**63) <= value < 2**63:
        return {"int": str(value)}
    if type(value) in SCALARS:
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {"fields": dict(zip(value._fields, map(inner, value), strict=True))}
    if isinstance(value, tuple | list):
        items = list(map(inner, value))
        return items if isinstance(value, tuple) else {"list": items}
    if isinstance(value, tl.constexpr):
        return {"constexpr": inner(value.value)}
    if type(value) is tl.dtype:
        return {"dtype": value.name}
    if isinstance(value, torch.dtype):
        return {"torch": type_name(value)}
    if is_reinterpreted(value):
        return {"reinterpret": tensor(value.base), "as": value.dtype.name}
    if is_descriptor(value) and type(value).__module__.startswith("triton.tools"):
        fields = {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}
        sizes = {name: tuple(fields[name]) for name in ("shape", "strides", "block_shape")}
        return {"descriptor": {name: inner(one) for name, one in (fields | sizes).items()}}
    if decorator_of(value):
        copies.append(copy_of(value))
        return {"function": copies[-1].file}
    raise NotCapturable(f"an argument is a {type(value).__name__}")


def describe(value: object) -> Any:
    """As `encode`, but a tensor is only its type."""
    return encode(value, lambda tensor: type_name(tensor.dtype), [])


def key_text(key: Json) -> str:
    return json.dumps(key, sort_keys=True)


def autotuner_key(names: Sequence[str], keys: Sequence[str], named: Json) -> Json:
    key = {name: describe(named[name]) for name in keys if name in named and name in names}
    typed = (name for name in names if hasattr(named.get(name), "dtype"))
    return key | {name: type_name(named[name].dtype) for name in typed}


def binary_key(named: Json, constants: frozenset[str]) -> Json:
    """The key of a kernel with no autotuner. Launches that share it run the same binary."""

    def kind(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return type_name(value.dtype) + (" unaligned" if value.data_ptr() % ALIGNMENT else "")
        if isinstance(value, bool | float):
            return type(value).__name__
        if isinstance(value, int) and value != 1:
            width = "int32" if -(2**31) <= value < 2**31 else "int64"
            return width + ("" if value % ALIGNMENT else " x16")
        if isinstance(value, tuple):
            return list(map(kind, value))
        if is_descriptor(value):
            return [type_name(value.base.dtype), list(value.block_shape)]
        return describe(value)

    return {name: (describe if name in constants else kind)(one) for name, one in named.items()}


def flatten(value: Any, parts: list[Any], addresses: list[int]) -> None:
    """The rarer kinds of argument, for `layout`."""
    if isinstance(value, torch.Tensor):
        addresses.append(value.data_ptr())
        parts += tuple(value.shape), value.stride()
    elif isinstance(value, tuple):
        for item in value:
            flatten(item, parts, addresses)
    elif is_descriptor(value):  # its block shape is whatever a hook last made it
        flatten(value.base, parts, addresses)
        parts += tuple(value.shape), tuple(value.strides)
    elif is_reinterpreted(value):
        flatten(value.base, parts, addresses)
    elif not isinstance(value, float):
        parts.append(json.dumps(describe(value)))


def layout(values: Sequence[Any], constants: Sequence[Any]) -> tuple[Any, ...]:
    """Floats that are passed at run time are left out: a learning rate changes no address."""
    parts: list[Any] = []
    addresses: list[int] = []
    for value in values:
        kind = type(value)
        if kind is int:
            parts.append(value if value.bit_length() < 64 else str(value))
        elif kind in TENSORS:
            addresses.append(value.data_ptr())
            parts += value.shape, value.stride()
        elif value is None:
            parts.append(None)
        elif kind is not float:
            flatten(value, parts, addresses)
    for value in constants:
        parts.append(value if type(value) in SCALARS else json.dumps(describe(value)))
    if math.gcd(ALIGNMENT, *addresses) % ALIGNMENT or len(set(addresses)) < len(addresses):
        # Which tensors start at one address, and which are not aligned.
        parts += [addresses.index(one) * ALIGNMENT + one % ALIGNMENT for one in addresses]
    return tuple(parts)
