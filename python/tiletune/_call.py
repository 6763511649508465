"""A kernel's launches for tensors of one description, planned once and made many times."""

import ctypes
import functools
import struct
import weakref
from collections.abc import Callable, Collection
from typing import NamedTuple, TypeAlias

import torch

from tiletune import _runtime
from tiletune._errors import NotTuned
from tiletune._host_code import HostCall
from tiletune._kernel import Kernel, Output, Tensors, describe
from tiletune._python_kernel import PythonCall
from tiletune._runtime import MISALIGNED, Json, launch

Result: TypeAlias = torch.Tensor | tuple[torch.Tensor, ...] | None


def as_result(outputs: list[torch.Tensor]) -> Result:
    return outputs[0] if len(outputs) == 1 else tuple(outputs) or None


def check_layout(kernel: Kernel, tensors: Tensors) -> None:
    for name, tensor in tensors.items():
        if tensor.layout != torch.strided or tensor.is_neg():
            raise NotTuned(
                f"{kernel.name} takes tensors whose memory holds their values, and {name} is not "
                f"one; pass {name}.{'resolve_neg' if tensor.is_neg() else 'to_dense'}()"
            )


def allocator(
    output: Output, has_padding: bool, device: torch.device
) -> Callable[[], torch.Tensor]:
    make = torch.zeros if has_padding else torch.empty
    if output.strides is not None:
        return functools.partial(output.allocate, make, device)
    return functools.partial(make, (*output.sizes,), dtype=output.dtype, device=device)


class Placement(NamedTuple):
    """Where a tensor must lie. All but `buffer` count bytes."""

    buffer: int  # the same for the tensors that share one
    offset: int
    span: int
    alignment: int  # of the buffer's start


def copy_elements(to: torch.Tensor, source: torch.Tensor) -> None:
    """Both have the same strides. PyTorch refuses to write along one that is 0."""
    once = tuple(slice(None) if stride else slice(1) for stride in to.stride())
    to.detach()[once].copy_(source.detach()[once])


class Call:
    def __init__(
        self,
        kernel: Kernel,
        tensors: Tensors,
        keys: Json,
        skip: str = "",
        unwanted: Collection[str] = (),
    ) -> None:
        """`skip` is "setup" or "launches", for calls that share a `kept` workspace. An output that
        is among the tensors is written in place. Neither it nor an `unwanted` one is returned."""
        self.kernel, self.device = kernel, kernel.common_device(tensors)
        check_layout(kernel, tensors)
        inputs = {name: one for name, one in tensors.items() if name not in kernel.outputs}
        shape, all_outputs = kernel.infer(inputs, keys)
        outputs = [one for one in all_outputs if one.name not in (*tensors, *unwanted)]
        self.returned = slice(len(tensors), len(tensors) + len(outputs))
        outputs += [one for one in all_outputs if one.name in unwanted and one.is_used]
        self.names = [*tensors, *(output.name for output in outputs)]
        written = kernel.updated + kernel.outputs
        self.updated = [place for place, name in enumerate(tensors) if name in written]
        # The kernel leaves padding as it finds it.
        self.outputs = [
            allocator(output, kernel.tensors[output.name]["has_padding"], self.device)
            for output in outputs
        ]
        self.ordinal = self.device.index or 0
        self.current_stream = torch._C._cuda_getCurrentRawStream if self.is_cuda() else None
        self.complex = [place for place, one in enumerate(tensors.values()) if one.is_complex()]
        self.kept: torch.Tensor | None = None
        self.prepared_from: list[str] = []
        self.workspace_bytes = 0
        self.has_work = kernel.has_work(tensors, all_outputs)
        if not self.has_work:
            return
        _, request = kernel.choose(shape, tensors)
        request |= {"names": self.names, "tensors": describe(tensors), "skip": skip}
        prepared = kernel.ask("prepare", **request)
        self.prepared_from = prepared["prepared_from"]
        self.make_workspace = torch.zeros if prepared["needs_zeros"] else torch.empty
        self.handle = ctypes.c_void_p(prepared["call"])
        weakref.finalize(self, _runtime.release, self.handle).atexit = False
        self.workspace_bytes = prepared["workspace"]
        self.placements = [Placement(*one) for one in prepared["placements"]]
        self.pack = struct.Struct(f"{2 + len(self.names)}P").pack
        self.python = (
            PythonCall(kernel, prepared, self.device, skip) if "python" in prepared else None
        )
        host = prepared.get("host")
        self.host = HostCall(kernel, self.handle, host, self.device) if host else None

    def is_cuda(self) -> bool:
        return bool(self.device.type == "cuda")

    def __call__(self, tensors: list[torch.Tensor]) -> Result:
        """`tensors` are in the order that the call was made with. It adds the outputs to them."""
        if self.complex and any(tensors[place].is_conj() for place in self.complex):
            return self.call_resolved(tensors)
        count = len(tensors)
        for allocate in self.outputs:
            tensors.append(allocate())
        if self.has_work and not self.launch(tensors):
            self.launch_on_copies(tensors, count)
        return as_result(tensors[self.returned])

    def call_resolved(self, tensors: list[torch.Tensor]) -> Result:
        """`conj()` only marks a tensor, and leaves its memory as it was."""
        resolved = list(tensors)
        for place in self.complex:
            if (tensor := tensors[place]).is_conj():
                resolved[place] = tensor.new_empty_strided(tensor.shape, tensor.stride())
                copy_elements(resolved[place], tensor)
        result = self(resolved)
        for place in self.updated:
            if resolved[place] is not tensors[place]:
                copy_elements(tensors[place], resolved[place])
        return result

    def new_workspace(self) -> torch.Tensor:
        return self.make_workspace(self.workspace_bytes, dtype=torch.uint8, device=self.device)

    def launch(self, tensors: list[torch.Tensor]) -> bool:
        """False, with nothing launched, if a tensor does not start where it must."""
        workspace = self.kept
        if workspace is None and self.workspace_bytes:
            workspace = self.new_workspace()
        words = self.pack(
            self.current_stream(self.ordinal) if self.current_stream else 0,
            0 if workspace is None else workspace.data_ptr(),
            *map(torch.Tensor.data_ptr, tensors),
        )
        outcome = self.host.launch(words) if self.host else launch(self.handle, words)
        if outcome == MISALIGNED:
            return False
        if outcome:
            error = _runtime.last_error()
            raise type(error)(f"{self.kernel.name}: {error}", error.status)
        if self.python:
            self.python(dict(zip(self.names, tensors, strict=True)), workspace)
        return True

    def launch_on_copies(self, tensors: list[torch.Tensor], input_count: int) -> None:
        """Gives each buffer whose tensors are misplaced new memory, with the same strides."""
        copies = list(tensors)
        for buffer in {one.buffer for one in self.placements if one.span}:
            members = {i: one for i, one in enumerate(self.placements) if one.buffer == buffer}
            starts = {tensors[i].data_ptr() - one.offset for i, one in members.items()}
            if len(starts) == 1 and not min(starts) % max(
                one.alignment for one in members.values()
            ):
                continue
            size = max(one.offset + one.span for one in members.values())
            memory = torch.empty(size, dtype=torch.uint8, device=self.device)
            for i, one in reversed(members.items()):  # an input may lie over an output
                elements = memory[one.offset : one.offset + one.span].view(tensors[i].dtype)
                copies[i] = elements.as_strided(tensors[i].shape, tensors[i].stride())
                copy_elements(copies[i], tensors[i])
        if not self.launch(copies):
            raise NotTuned(f"{self.kernel.name}: PyTorch's allocator does not align its tensors")
        for i in (*self.updated, *range(input_count, len(tensors))):
            if copies[i] is not tensors[i]:
                copy_elements(tensors[i], copies[i])
