"""The memory behind a launch's tensors. Views that overlap share one buffer."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from .arguments import ALIGNMENT, Json, type_name
from .function_copy import digest
from .references import NotCapturable

MOST_DATA_BYTES = 16 << 20
MOST_SMALL_INTEGERS = 1 << 16  # more than this of 8 or 16 bits are quantised values, not indices
SAMPLES = 1 << 16
LEAST_ADDRESS = 1 << 40
SPEC_TYPES = {
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    **{"bfloat16": "bf16", "float8_e4m3fn": "f8e4m3", "float8_e5m2": "f8e5m2", "bool": "u8"},
}


@dataclass
class View:
    argument: str
    tensor: Any
    encoded: Json

    @property
    def start(self) -> int:
        return int(self.tensor.data_ptr())

    @property
    def end(self) -> int:
        steps = zip(self.tensor.shape, self.tensor.stride(), strict=True)
        last = sum((size - 1) * stride for size, stride in steps)
        return self.start + int((last + 1) * self.tensor.element_size())


@dataclass
class Buffer:
    views: list[View] = field(default_factory=list)  # in the order of their addresses

    @property
    def start(self) -> int:
        """Rounded down, so that each view keeps its alignment."""
        return self.views[0].start // ALIGNMENT * ALIGNMENT

    @property
    def end(self) -> int:
        return max(view.end for view in self.views)

    def elements(self) -> Any:
        """All of them from the first view on, without a copy."""
        first = self.views[0].tensor
        count = (self.end - self.views[0].start) // first.element_size()
        return first.detach().as_strided((count,), (1,))

    def shape(self) -> list[int]:
        first = self.views[0].tensor
        count = -((self.start - self.end) // first.element_size())
        is_whole = first.is_contiguous() and first.numel() == count and 1 <= first.dim() <= 6
        return list(first.shape) if is_whole else [count]

    def content(self) -> bytes:
        own = self.elements().cpu().view(torch.uint8)
        whole = bytearray(math.prod(self.shape()) * self.views[0].tensor.element_size())
        skipped = self.views[0].start - self.start
        torch.frombuffer(whole, dtype=torch.uint8)[skipped : skipped + len(own)] = own
        return bytes(whole)


def group(views: list[View]) -> list[Buffer]:
    buffers: list[Buffer] = []
    for view in sorted(views, key=lambda view: view.start):
        if not buffers or view.start >= buffers[-1].end:
            buffers.append(Buffer())
        buffers[-1].views.append(view)
    order = {id(view): place for place, view in enumerate(views)}
    return sorted(buffers, key=lambda buffer: min(order[id(view)] for view in buffer.views))


def random_fill(elements: Any, is_written: bool) -> Any:
    """Keeps only the sign of floats and their size to a power of two.

    The size is at most 1, since exponentials of unrelated larger values would overflow.
    """
    sample = elements[:: len(elements) // SAMPLES | 1].to(torch.float32).cpu().double()
    sample = sample[sample.isfinite()]
    if not sample.any() and (is_written or not elements.dtype.is_floating_point):
        return "zeros"
    if not elements.dtype.is_floating_point:
        return {"distribution": "uniform", "low": int(sample.min()), "high": int(sample.max()) + 1}
    size = float(sample.square().mean().sqrt()) if sample.any() else 1
    scale = 2.0 ** min(max(round(math.log2(size)), -12), 0)
    low, high = (float(sample.min()), float(sample.max())) if sample.any() else (-1, 1)
    if low < 0 < high:
        return {"distribution": "normal", "scale": scale}
    low = scale / 2 if high > 0 else -1.5 * scale
    return {"distribution": "uniform", "low": low, "high": low + scale}


def may_be_indices(elements: Any) -> bool:
    if elements.dtype.is_floating_point:
        return False
    if elements.element_size() <= 2 and elements.dtype != torch.bool:
        return len(elements) <= MOST_SMALL_INTEGERS
    return bool(len(elements) * elements.element_size() <= MOST_DATA_BYTES)


@dataclass
class Buffers:
    """Collects a launch's tensors while its arguments are encoded."""

    reads: set[str]
    writes: set[str]
    zeroed: set[str]
    partial: set[str]
    follows_pointers: bool
    with_data: bool
    save: Callable[[str, bytes], None]
    views: list[View] = field(default_factory=list)

    def add(self, argument: str, tensor: Any) -> Json:
        if type_name(tensor.dtype) not in SPEC_TYPES:
            raise NotCapturable(f'"{argument}" is a tensor of {type_name(tensor.dtype)}')
        encoded: Json = {"buffer": None, "offset": 0, "type": type_name(tensor.dtype)}
        encoded |= {"shape": list(tensor.shape), "strides": list(tensor.stride())}
        if tensor.numel():
            self.views.append(View(argument, tensor, encoded))
        return encoded

    def describe(self, buffer: Buffer) -> Json:
        names, elements = {view.argument for view in buffer.views}, buffer.elements()
        entry: Json = {"type": SPEC_TYPES[type_name(elements.dtype)], "shape": buffer.shape()}
        entry["written"] = bool(names & self.writes)
        if names <= self.partial and not names & self.reads:
            return entry | {"fill": "zeros", "partial": True}
        if names <= self.zeroed:
            return entry | {"fill": "zeros"}
        if not names & self.reads:
            return entry | ({"marked": True} if entry["written"] else {"fill": "zeros"})
        may_point = self.follows_pointers and elements.dtype in (torch.int64, torch.uint64)
        if may_point and int(elements.view(torch.int64).max()) >= LEAST_ADDRESS:
            raise NotCapturable(f'"{min(names)}" holds addresses of other tensors')
        if may_be_indices(elements):
            return entry | {"data": self.stored(zlib.compress(buffer.content(), 1), "zlib")}
        if self.with_data:
            file = self.stored(buffer.content(), "bin")
            return entry | {"fill": {"file": file, "raw": entry["type"], "repeat": True}}
        return entry | {"fill": random_fill(elements, entry["written"])}

    def stored(self, content: bytes, suffix: str) -> str:
        self.save(name := f"{digest(content)}.{suffix}", content)
        return name

    def finish(self) -> Json:
        """Describes each buffer by the name of its first argument, and places the views in them."""
        described: Json = {}
        for buffer in group(self.views):
            name = next(
                view for view in self.views if any(view is v for v in buffer.views)
            ).argument
            while name in described:
                name += "_next"
            described[name] = self.describe(buffer)
            for view in buffer.views:
                view.encoded |= {"buffer": name, "offset": view.start - buffer.start}
        return described
