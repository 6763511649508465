"""A causal model's loss by `cross_entropy`, which needs no copy of the logits in FP32."""

import copy
from typing import Any

import torch
from torch import Tensor
from transformers.loss.loss_utils import ForCausalLMLoss

from tiletune._model.kernels import TunedKernels

IGNORED_LABEL = -100


class Loss:
    """Stands in for the `loss_function` of a model that has the usual one."""

    def __init__(self, kernels: TunedKernels) -> None:
        self.kernels = kernels

    def __reduce__(self) -> Any:
        """A copy of the model has the usual one."""
        return copy.copy, (ForCausalLMLoss,)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __call__(self, logits: Tensor, labels: Tensor, vocab_size: int, **options: Any) -> Tensor:
        is_usual = {"num_items_in_batch", "ignore_index", "shift_labels"}.isdisjoint(options)
        if is_usual and not logits.requires_grad:
            following = torch.nn.functional.pad(labels[..., 1:], (0, 1), value=IGNORED_LABEL)
            following = following.flatten().to(logits.device)
            given = {"logits": logits.reshape(-1, vocab_size), "labels": following, "gradient": 0}
            given["gradient_scale"] = torch.empty(1, dtype=torch.float32, device=logits.device)
            if call := self.kernels.find("cross_entropy", "loss", **given):
                counted = following != IGNORED_LABEL
                # The kernel would ignore a label that PyTorch refuses.
                is_wrong = counted & ((following < 0) | (following >= vocab_size))
                return call().masked_fill(is_wrong, torch.nan).sum() / counted.sum()
        return ForCausalLMLoss(logits, labels, vocab_size, **options)


def give_loss(model: Any, kernels: TunedKernels) -> None:
    if model.can_generate() and model.loss_function is ForCausalLMLoss:
        model.loss_function = Loss(kernels)


def restore_loss(model: Any) -> None:
    if isinstance(vars(model).get("_loss_function"), Loss):
        del model._loss_function
