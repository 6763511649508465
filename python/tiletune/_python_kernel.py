"""Calls a Python or Triton kernel, through the same modules as the tuner's runner."""

import contextlib
import functools
import importlib
import json
import sys
import tempfile
from types import ModuleType
from typing import Any

import torch

from tiletune._kernel import Kernel, Tensors
from tiletune._runtime import Json
from tiletune._types import LIBRARY_NAMES

_folders: list["tempfile.TemporaryDirectory[str]"] = []  # Triton reads the sources at any time


@functools.cache
def import_kernel(kernel: Kernel, device: str) -> ModuleType:
    _folders.append(folder := tempfile.TemporaryDirectory(prefix="tiletune-"))
    unpacked = kernel.ask("unpack", folder=folder.name, device=json.loads(device))
    sys.path.append(f"{folder.name}/python")
    module: ModuleType = importlib.import_module("tiletune_calls").load_module(**unpacked)
    return module


def mark(output: torch.Tensor, tensors: Tensors) -> None:
    """Sets every bit of its elements, unless an input may lie under them."""
    storages = [tensor.untyped_storage().data_ptr() for tensor in tensors.values()]
    if storages.count(output.untyped_storage().data_ptr()) == 1:
        output.unsqueeze(-1).view(torch.uint8).fill_(0xFF)


class PythonCall:
    def __init__(self, kernel: Kernel, prepared: Json, device: torch.device) -> None:
        self.module = import_kernel(kernel, json.dumps(kernel.devices[device.index or 0]))
        self.make_calls = importlib.import_module("tiletune_calls").make_calls
        self.taking_returned = importlib.import_module("tiletune_outputs").taking_returned
        self.library = importlib.import_module(kernel.description["arrays"])
        self.kernel, self.device = kernel, device
        self.plan, self.config = prepared["plan"], prepared["config"]
        self.returned: list[Any] | None = None  # for each launch, the results that it returns

    def array(self, tensors: Tensors, name: str) -> Any:
        planned = self.plan["tensors"][name]
        tensor = tensors.get(name)
        if tensor is None or not tensor.numel():  # scratch, or the placeholder of an unused one
            dtype = getattr(torch, LIBRARY_NAMES[planned["type"]])
            tensor = torch.empty(planned["shape"], dtype=dtype, device=self.device)
        tensor = tensor.detach().view(planned["shape"])
        return tensor if self.library is torch else tensor.numpy()

    def __call__(self, tensors: Tensors) -> None:
        if self.returned is None:  # as in tuning, a marker shows which outputs are not written
            for name in self.kernel.outputs:
                if not self.kernel.tensors[name]["has_padding"]:
                    mark(tensors[name], tensors)
        arrays = {name: self.array(tensors, name) for name in self.plan["tensors"]}
        results = {
            name: arrays[name]
            for name, tensor in self.kernel.tensors.items()
            if tensor["role"] != "input" and name in tensors and tensors[name].numel()
        }
        launches = self.plan["launches"]
        calls = self.make_calls(self.module, launches, arrays.get, self.config)
        calls = self.taking_returned(calls, launches, results, self.library)
        for call, keys in zip(calls, self.returned or [], strict=False):
            call.keys = keys
        on_gpu = self.device.type == "cuda"
        with (
            torch.cuda.device(self.device) if on_gpu else contextlib.nullcontext(),
            torch.autocast(self.device.type, enabled=False),
            torch.no_grad(),
        ):
            for call in calls:
                call()
        self.returned = [getattr(call, "keys", None) for call in calls]
