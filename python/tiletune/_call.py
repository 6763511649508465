"""A kernel's launches for tensors of one description, planned once and made many times."""

import ctypes
import struct
import weakref
from typing import TypeAlias

import torch

from tiletune import _runtime
from tiletune._errors import NotTuned
from tiletune._kernel import Kernel, Tensors
from tiletune._python_kernel import PythonCall
from tiletune._runtime import MISALIGNED, Json, launch

Result: TypeAlias = torch.Tensor | tuple[torch.Tensor, ...] | None


def as_result(outputs: list[torch.Tensor]) -> Result:
    return outputs[0] if len(outputs) == 1 else tuple(outputs) or None


def check_layout(kernel: Kernel, tensors: Tensors) -> None:
    for name, tensor in tensors.items():
        if tensor.layout != torch.strided or not tensor.is_contiguous() or tensor.is_neg():
            raise NotTuned(
                f"{kernel.name} was tuned on dense, contiguous tensors, and {name} is not one; "
                f"pass {name}.contiguous()"
            )


class Call:
    def __init__(self, kernel: Kernel, tensors: Tensors, keys: Json) -> None:
        self.kernel, self.device = kernel, kernel.common_device(tensors)
        check_layout(kernel, tensors)
        shape, outputs = kernel.infer(tensors, keys)
        self.names = [*tensors, *(output.name for output in outputs)]
        self.updated = [place for place, name in enumerate(tensors) if name in kernel.updated]
        # The kernel leaves padding as it finds it.
        self.outputs = [
            (torch.zeros if kernel.tensors[name]["has_padding"] else torch.empty, (*sizes,), dtype)
            for name, sizes, dtype, _ in outputs
        ]
        self.ordinal = self.device.index or 0
        self.current_stream = torch._C._cuda_getCurrentRawStream if self.is_cuda() else None
        _, request = kernel.choose(shape, self.ordinal)
        prepared = kernel.ask("prepare", names=self.names, **request)
        self.handle = ctypes.c_void_p(prepared["call"])
        weakref.finalize(self, _runtime.release, self.handle).atexit = False
        self.workspace_bytes: int = prepared["workspace"]
        self.alignment: int = prepared["alignment"]
        self.pack = struct.Struct(f"{2 + len(self.names)}P").pack
        self.python = PythonCall(kernel, prepared, self.device) if "plan" in prepared else None

    def is_cuda(self) -> bool:
        return bool(self.device.type == "cuda")

    def __call__(self, tensors: list[torch.Tensor]) -> Result:
        """`tensors` are in the order that the call was made with. It adds the outputs to them."""
        device, count, workspace = self.device, len(tensors), None
        for allocate, sizes, dtype in self.outputs:
            tensors.append(allocate(sizes, dtype=dtype, device=device))
        if self.workspace_bytes:
            workspace = torch.empty(self.workspace_bytes, dtype=torch.uint8, device=device)
        words = self.pack(
            self.current_stream(self.ordinal) if self.current_stream else 0,
            0 if workspace is None else workspace.data_ptr(),
            *map(torch.Tensor.data_ptr, tensors),
        )
        outcome = launch(self.handle, words)
        if outcome == MISALIGNED:
            return self.on_copies(tensors[:count])
        if outcome:
            error = _runtime.last_error()
            raise type(error)(f"{self.kernel.name}: {error}", error.status)
        if self.python:
            self.python(dict(zip(self.names, tensors, strict=True)))
        return as_result(tensors[count:])

    def on_copies(self, tensors: list[torch.Tensor]) -> Result:
        """For a slice, or a tensor from NumPy, that does not start where PyTorch's own do."""
        copies = [one.clone() if one.data_ptr() % self.alignment else one for one in tensors]
        if all(copy is tensor for copy, tensor in zip(copies, tensors, strict=True)):
            raise NotTuned(f"PyTorch's allocator does not align to {self.alignment} bytes")
        result = self(copies)
        for place in self.updated:
            if copies[place] is not tensors[place]:
                tensors[place].copy_(copies[place])
        return result
