"""An operator whose set-up has run once, for many calls."""

from typing import TYPE_CHECKING

import torch
from torch.autograd.graph import increment_version

from tiletune._call import Call, Result, check_layout
from tiletune._errors import NotTuned
from tiletune._runtime import Json

if TYPE_CHECKING:
    from tiletune._operator import Operator


def description(tensor: torch.Tensor) -> tuple[object, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device


class Prepared:
    """Takes, by name, the tensors that differ from those that it was prepared with."""

    def __init__(self, operator: "Operator", given: Json) -> None:
        self.operator, kernel = operator, operator.kernel
        self.tensors, keys = operator.split(operator.saved.switched(given, is_training=False))
        setup = Call(kernel, self.tensors, keys, skip="launches")
        self.call = Call(kernel, self.tensors, keys, "setup", operator.saved.unwanted(given))
        if setup.workspace_bytes:
            self.call.kept = setup.kept = setup.new_workspace()
        setup(list(self.tensors.values()))

    def __call__(self, **given: torch.Tensor) -> Result:
        kernel = self.operator.kernel
        changed, keys = self.operator.split(given)
        if keys:
            raise TypeError(f"{kernel.name}: the shape was prepared; prepare again to change it")
        check_layout(kernel, changed)
        for name, tensor in changed.items():
            if name in self.call.prepared_from:
                raise TypeError(f"{kernel.name}: {name} was prepared; prepare again to change it")
            if name not in self.tensors or description(tensor) != description(self.tensors[name]):
                raise NotTuned(
                    f"{kernel.name}: {name} has other sizes, strides, type or device than when it "
                    "was prepared; prepare again"
                )
        tensors = self.tensors | changed
        self.operator.refuse_derivatives(tensors, "is called with prepared tensors")
        for name in filter(tensors.__contains__, kernel.updated):
            increment_version(tensors[name])
        return self.call(list(tensors.values()))
