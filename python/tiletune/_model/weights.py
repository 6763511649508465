"""The weights of linear layers that share an input, joined for one product."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

Modules = Sequence[torch.nn.Module]


class Weights(NamedTuple):
    modules: Modules
    kernel: str = ""  # none: only the modules can do the product
    tensors: dict[str, Any] = {}  # these and the keys are arguments of the kernel
    keys: dict[str, Any] = {}
    outputs: int = 0
    why_no_kernel: str = ""


def joined(parameters: Sequence[Tensor]) -> Tensor:
    """The parameters become views of the result, so it takes no more memory, and follows them."""
    if len(parameters) == 1 and parameters[0].is_contiguous():
        return parameters[0].detach()
    whole = torch.cat([one.detach() for one in parameters])
    for one, part in zip(parameters, whole.split(list(map(len, parameters))), strict=True):
        one.data = part
    return whole


def separate(modules: Modules) -> None:
    """Undoes `joined`."""
    for one in (one for module in modules for one in module.parameters(recurse=False)):
        if one.untyped_storage().nbytes() > one.nbytes:
            one.data = one.detach().clone()


def is_plain(module: torch.nn.Module) -> bool:
    return (
        type(module) is torch.nn.Linear
        and [name for name, _ in module.named_parameters()] in (["weight"], ["weight", "bias"])
        and type(module.weight) is torch.nn.Parameter
        and module.weight.dtype in (torch.float16, torch.bfloat16)
    )


def plain_weights(modules: Modules) -> Weights:
    unusual = [module for module in modules if not is_plain(module)]
    if unusual or len({module.bias is None for module in modules}) > 1:
        kind = type((unusual or modules)[0]).__name__
        return Weights(modules, why_no_kernel=f"no kernel takes the weights of this {kind}")
    tensors = {"b": joined([module.weight for module in modules])}
    if modules[0].bias is not None:
        tensors["biases"] = joined([module.bias for module in modules])
    # Its spec has this for one group too, and then does not read it.
    tensors["group_starts"] = tensors["b"].new_zeros(2, dtype=torch.int32)
    return Weights(modules, "gemm", tensors, {}, len(tensors["b"]))
