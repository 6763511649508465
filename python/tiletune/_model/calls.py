"""Which calls of a transformers decoder the tuned pass can take."""

from typing import Any

import torch

from tiletune._model.cache_layers import can_take_pages, pages_in

# The decoder passes these on, and nothing in it reads them.
IGNORED = {"cache_position", "num_items_in_batch", "return_dict", "shift_labels"}
RECORDED = "output_attentions", "output_hidden_states", "output_router_logits"


def has_users_hooks(module: torch.nn.Module) -> bool:
    """transformers' own hooks only record the outputs that a call asks for."""
    hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
    return any(not getattr(hook, "__module__", "").startswith("transformers.") for hook in hooks)


def needs_gradient(module: torch.nn.Module, given: torch.Tensor | None) -> bool:
    return torch.is_grad_enabled() and (
        (given is not None and given.requires_grad)
        or any(one.requires_grad for one in module.parameters())
    )


def object_to_call(
    decoder: torch.nn.Module, embeddings: torch.Tensor | None, cache: Any, options: dict[str, Any]
) -> str:
    """Why PyTorch must run it, or nothing."""
    config = decoder.config
    if needs_gradient(decoder, embeddings):
        return "gradients are enabled; call the model under torch.no_grad()"
    if decoder.training and config.attention_dropout:
        return "it has dropout"
    if torch.is_autocast_enabled(decoder.norm.weight.device.type):
        return "autocast is enabled"
    if not getattr(config, "is_causal", True) or options.get("is_causal") is False:
        return "it is not causal"
    for name, value in ({name: getattr(config, name, None) for name in RECORDED} | options).items():
        if name not in IGNORED and value is not None and value is not False:
            return f"it has {name}"
    if cache is not None and not pages_in(cache) and not can_take_pages(cache):
        return f"its {type(cache).__name__} is not an empty DynamicCache, nor one that was paged"
    return ""
