"""Which transformers decoders, and which calls of them, the tuned pass can take."""

from typing import Any

import torch

from tiletune._model.cache_layers import can_take_pages, pages_in

# The decoder passes these on, and nothing in it reads them.
IGNORED = {"cache_position", "num_items_in_batch", "return_dict", "shift_labels"}
RECORDED = "output_attentions", "output_hidden_states", "output_router_logits"
# Of accelerate and compressed-tensors, which wrap a module's `forward` as they load it.
WRAPPERS_MARKS = "_hf_hook", "quantization_scheme"


def is_from_transformers(module: torch.nn.Module) -> bool:
    return type(module).__module__.startswith("transformers.models.")


def object_to_decoder(decoder: torch.nn.Module) -> str:
    """Why the tuned pass would not compute what its own layers do, or nothing."""
    parts = [decoder, decoder.norm]
    for index, layer in enumerate(decoder.layers):
        parts += layer, *layer.children()
        if not is_from_transformers(layer) or not is_from_transformers(layer.self_attn):
            break
        parts += (one for name, one in layer.self_attn.named_children() if name.endswith("_norm"))
        if layer.self_attn.layer_idx != index:
            return f"layer {index} has the layer_idx {layer.self_attn.layer_idx}"
    for part in parts:
        if not is_from_transformers(part):
            return f"{type(part).__name__} is not a class of transformers' own models"
    is_scaled = any(hasattr(one, "embed_scale") for one in decoder.embed_tokens.modules())
    if decoder.config.model_type.startswith("gemma") and not is_scaled:
        return "its embedding is not scaled, as Gemma's is in transformers 5.27"
    if getattr(decoder.config, "use_bidirectional_attention", False):
        return "its attention is not causal"
    devices = sorted({str(one.device) for one in decoder.parameters()})
    if len(devices) > 1 or devices == ["meta"]:
        return f"it must be on one device, but it is on {' and '.join(devices)}"
    if (dtype := decoder.norm.weight.dtype) not in (torch.float16, torch.bfloat16):
        return f"it is in {dtype}; load it with dtype=torch.bfloat16 or torch.float16"
    return ""


def has_users_hooks(module: torch.nn.Module) -> bool:
    """transformers' own hooks only record the outputs that a call asks for."""
    if "forward" in vars(module) and not any(hasattr(module, name) for name in WRAPPERS_MARKS):
        return True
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
