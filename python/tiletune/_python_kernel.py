"""Calls a Python or Triton kernel, through the same modules as the tuner's runner."""

import contextlib
import functools
import importlib
import json
import math
import sys
import tempfile
from types import ModuleType
from typing import Any

import torch

from tiletune._kernel import Kernel, Tensors, torch_type
from tiletune._runtime import WORKSPACE_ALIGNMENT, Json

_folders: list["tempfile.TemporaryDirectory[str]"] = []  # Triton reads the sources at any time


@functools.cache
def import_kernel(kernel: Kernel, device: str) -> ModuleType:
    _folders.append(folder := tempfile.TemporaryDirectory(prefix="tiletune-"))
    unpacked = kernel.ask("unpack", folder=folder.name, device=json.loads(device))
    sys.path.append(f"{folder.name}/python")
    module: ModuleType = importlib.import_module("tiletune_calls").load_module(**unpacked)
    return module


def mark(output: torch.Tensor, given: Tensors) -> None:
    """Sets every bit of its elements, unless an input may lie under them."""
    storages = [tensor.untyped_storage().data_ptr() for tensor in given.values()]
    if storages.count(output.untyped_storage().data_ptr()) <= 1:
        output.unsqueeze(-1).view(torch.uint8).fill_(0xFF)


def make_table(planned: Json, values: list[Any] | None, device: torch.device) -> torch.Tensor:
    """One that set-up did not write is zero."""
    dtype = torch_type(planned["type"])
    if values is None:
        return torch.zeros(planned["shape"], dtype=dtype, device=device)
    stored = torch.tensor(values, dtype=dtype if dtype.is_floating_point else torch.int64)
    return stored.to(dtype).to(device)


class PythonCall:
    def __init__(self, kernel: Kernel, prepared: Json, device: torch.device, skip: str) -> None:
        self.module = import_kernel(kernel, json.dumps(kernel.devices[device.index or 0]))
        self.make_calls = importlib.import_module("tiletune_calls").make_calls
        self.taking_returned = importlib.import_module("tiletune_outputs").taking_returned
        self.library = importlib.import_module(kernel.description["arrays"])
        self.kernel, self.device, self.config = kernel, device, prepared["config"]
        own = prepared["python"]
        self.plan, self.offsets, self.from_setup = own["plan"], own["offsets"], own["prepared"]
        self.tables = {
            name: make_table(self.plan["tensors"][name], values, device)
            for name, values in own["tables"].items()
        }
        self.phases = [key for key in ("setup", "launches") if key != skip and self.plan[key]]
        outputs = [name for name in kernel.outputs if not kernel.tensors[name]["has_padding"]]
        self.marked = {
            "setup": [] if prepared["needs_zeros"] else self.from_setup,
            "launches": outputs,
        }
        self.returned: dict[str, list[Any]] = {}  # for each launch, the results that it returns

    def find(self, name: str, tensors: Tensors, workspace: torch.Tensor | None) -> torch.Tensor:
        planned = self.plan["tensors"][name]
        dtype = torch_type(planned["type"])
        tensor = self.tables.get(name, tensors.get(name))
        if name in self.offsets and workspace is not None:
            start = -workspace.data_ptr() % WORKSPACE_ALIGNMENT + self.offsets[name]
            end = start + math.prod(planned["shape"]) * dtype.itemsize
            tensor = workspace[start:end].view(dtype)
        if tensor is None or not tensor.numel():  # such as the placeholder of an unused one
            tensor = torch.empty(planned["shape"], dtype=dtype, device=self.device)
        return tensor.detach().view(planned["shape"])

    def run(self, phase: str, tensors: Tensors, results: list[str]) -> None:
        arrays = {
            name: tensor if self.library is torch else tensor.numpy()
            for name, tensor in tensors.items()
        }
        launches = self.plan[phase]
        calls = self.make_calls(self.module, launches, arrays.get, self.config)
        returnable = {name: arrays[name] for name in results}
        calls = self.taking_returned(calls, launches, returnable, self.library)
        for call, keys in zip(calls, self.returned.get(phase, []), strict=False):
            call.keys = keys
        for call in calls:
            call()
        self.returned[phase] = [getattr(call, "keys", None) for call in calls]

    def __call__(self, given: Tensors, workspace: torch.Tensor | None) -> None:
        tensors = {name: self.find(name, given, workspace) for name in self.plan["tensors"]}
        results = [
            name
            for name, tensor in self.kernel.tensors.items()
            if tensor["role"] != "input" and name in given
        ]
        on_gpu = self.device.type == "cuda"
        with (
            torch.cuda.device(self.device) if on_gpu else contextlib.nullcontext(),
            torch.autocast(self.device.type, enabled=False),
            torch.no_grad(),
        ):
            for phase in self.phases:
                own = self.from_setup if phase == "setup" else results
                if phase not in self.returned:  # as in tuning, to show which are not written
                    for name in filter(own.__contains__, self.marked[phase]):
                        mark(tensors[name], given)
                self.run(phase, tensors, own)
