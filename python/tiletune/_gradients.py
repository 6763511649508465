"""Joins an operator to the kernel that its spec names as "backward"."""

from typing import TYPE_CHECKING, Any

import torch

from tiletune._errors import NotTuned
from tiletune._kernel import Kernel, Tensors
from tiletune._runtime import Json

if TYPE_CHECKING:
    from tiletune._operator import Operator

PREFIX = "grad_"
DETERMINISTIC = "deterministic"  # the backward kernel's key that follows PyTorch's setting


def shared_keys(forward: Kernel, backward: Kernel, tensors: Tensors, shape: Json) -> Json:
    """The forward call's shape, but for the keys that the backward kernel reads off a tensor."""
    shown = {size["text"] for name in backward.inputs for size in backward.tensors[name]["sizes"]}
    shared = {key: shape[key] for key in shape if key in backward.keys and key not in shown}
    read = {key for formula, _ in forward.input_sizes(tensors) for key in formula["keys"]}
    if read & shared.keys():
        forward.specialise(tensors, list(shared))
    return shared


def register_gradients(operator: "Operator", backward: "Operator | None") -> None:
    forward = operator.kernel
    # Gradients that the forward kernel has computed. They are too large to copy, so the backward
    # kernel finishes them in place, and PyTorch then refuses a second backward pass.
    begun = [PREFIX + name for name in forward.inputs if PREFIX + name in forward.outputs]

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        if backward is None:
            return
        tensors, keys = operator.split(operator.by_name(inputs, {}))
        shape, inferred = forward.infer(tensors, keys)
        ctx.keys = shared_keys(forward, backward.kernel, tensors, shape)
        ctx.unused = [one.name for one in inferred if not one.is_used]
        outputs = output if isinstance(output, tuple) else (output,)
        known = tensors | dict(zip(forward.outputs, outputs, strict=True))
        ctx.sizes = {name: tensor.shape for name, tensor in tensors.items()}
        ctx.types = {name: tensor.dtype for name, tensor in tensors.items()}
        # Such a tensor starts at zero, and the kernel adds into it.
        summed = set(backward.kernel.updated).difference(begun)
        ctx.summed = [name for name in tensors if PREFIX + name in summed]
        ctx.names = [name for name in backward.kernel.inputs if name in known]
        ctx.save_for_backward(*(known[name] for name in ctx.names))
        ctx.set_materialize_grads(False)
        # Such as the statistics that only the backward kernel reads.
        ctx.mark_non_differentiable(
            *(
                known[name]
                for name in forward.outputs
                if PREFIX + name not in backward.kernel.inputs
            )
        )
        ctx.outputs = [(output.shape, output.dtype, output.device) for output in outputs]

    def differentiate(ctx: Any, *incoming: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if backward is None:
            named = forward.description.get("backward")
            raise NotTuned(
                f'{forward.name} needs the kernel "{named}" for its gradients; tune that, and give '
                "tiletune.load both"
                if named
                else f'{forward.name} has no gradient, because its spec names no "backward" kernel'
            )
        kernel = backward.kernel
        for name in filter(ctx.unused.__contains__, forward.saved):
            raise NotTuned(
                f"{kernel.name} needs {name}; call {forward.name} with {forward.saved[name]}=1"
            )
        for name, is_needed in zip(forward.inputs, ctx.needs_input_grad, strict=False):
            if is_needed and PREFIX + name in ctx.unused:
                raise NotTuned(
                    f"{name} requires a gradient, but {forward.name} computes no {PREFIX}{name} "
                    "for this call's shape"
                )
        tensors = dict(zip(ctx.names, ctx.saved_tensors, strict=True))
        for name, tensor in tensors.items():
            # A traced backward pass must not change an output of the forward one.
            if name in kernel.updated and (name not in begun or type(tensor) is not torch.Tensor):
                tensors[name] = tensor.clone()
        for name, gradient, like in zip(forward.outputs, incoming, ctx.outputs, strict=True):
            sizes, dtype, device = like
            if PREFIX + name not in kernel.inputs:
                continue
            if gradient is None:
                gradient = torch.zeros(sizes, dtype=dtype, device=device)
            elif PREFIX + name in kernel.updated:
                gradient = gradient.clone()
            tensors[PREFIX + name] = gradient.contiguous()
        for name in ctx.summed:
            sizes, dtype = ctx.sizes[name], ctx.types[name]
            tensors[PREFIX + name] = torch.zeros(sizes, dtype=dtype, device=device)
        unused = {*ctx.unused, *(PREFIX + name for name in ctx.unused)}
        used = {name: tensor for name, tensor in tensors.items() if name not in unused}
        given = {argument: used.get(name) for argument, name in backward.tensor_arguments.items()}
        keys = dict(ctx.keys)
        if DETERMINISTIC in kernel.keys and DETERMINISTIC not in keys:
            is_required = torch.are_deterministic_algorithms_enabled()
            keys[DETERMINISTIC] = 1 if is_required else kernel.least_tuned(DETERMINISTIC)
        given |= {argument: keys.get(key) for argument, key in backward.key_arguments.items()}
        result = backward(**given)
        outputs = result if isinstance(result, tuple) else (result,)
        tensors |= dict(zip(kernel.outputs, outputs, strict=False))
        gradients: list[torch.Tensor | None] = [None] * len(ctx.needs_input_grad)
        for place, name in enumerate(forward.inputs[: len(gradients)]):
            if not ctx.needs_input_grad[place]:
                continue
            if PREFIX + name not in tensors:
                raise NotTuned(
                    f"{name} requires a gradient, but {kernel.name} has no {PREFIX}{name}"
                )
            gradients[place] = tensors[PREFIX + name].view(ctx.sizes[name])
        return tuple(gradients)

    operator.register_autograd(differentiate, setup_context=save)
