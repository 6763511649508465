"""A Llama written for speed in PyTorch: joined weights, cuDNN attention, one CUDA graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Weights = dict[str, Tensor]


def weights_of(layer: Any) -> Weights:
    attention, mlp = layer.self_attn, layer.mlp
    return {
        "first_norm": layer.input_layernorm.weight.detach(),
        "qkv": torch.cat(
            [attention.q_proj.weight, attention.k_proj.weight, attention.v_proj.weight]
        ),
        "output": attention.o_proj.weight.detach(),
        "second_norm": layer.post_attention_layernorm.weight.detach(),
        "gate_up": torch.cat([mlp.gate_proj.weight, mlp.up_proj.weight]),
        "down": mlp.down_proj.weight.detach(),
    }


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def layer_pass(
    stream: Tensor,
    branch: Tensor,
    own: Weights,
    k: Tensor,
    v: Tensor,
    cos: Tensor,
    sin: Tensor,
    epsilon: float,
) -> tuple[Tensor, Tensor]:
    """The new tokens are the cache's last. The next norm adds each branch, so the two can fuse."""
    (batch, tokens, hidden), (_, kv_heads, keys, head_dim) = stream.shape, k.shape
    stream = stream + branch
    x = functional.rms_norm(stream, (hidden,), own["first_norm"], epsilon)
    heads = functional.linear(x, own["qkv"]).view(batch, tokens, -1, head_dim).transpose(1, 2)
    q, new_k, new_v = heads.split([heads.shape[1] - 2 * kv_heads, kv_heads, kv_heads], 1)
    places = torch.arange(keys - tokens, keys, device=k.device)
    k[:, :, places], v[:, :, places] = rotate(new_k, cos, sin), new_v
    o = functional.scaled_dot_product_attention(
        rotate(q, cos, sin), k, v, is_causal=tokens > 1, enable_gqa=True
    )
    stream = stream + functional.linear(o.transpose(1, 2).flatten(2), own["output"])
    x = functional.rms_norm(stream, (hidden,), own["second_norm"], epsilon)
    gate, up = functional.linear(x, own["gate_up"]).chunk(2, -1)
    return stream, functional.linear(functional.silu(gate) * up, own["down"])


def as_graph(run: Callable[[], Tensor]) -> Callable[[], Tensor]:
    graph = torch.cuda.CUDAGraph()
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        run()
        with torch.cuda.graph(graph):
            output = run()

    def replay() -> Tensor:
        graph.replay()
        return output

    vars(replay)["inputs"] = run  # the graph does not keep them alive
    return replay


def peers(
    model: Any, layers: list[Weights], ids: Tensor, caches: list[list[Tensor]]
) -> dict[str, Callable[[], Tensor]]:
    """Each gives the last token's logits. One compiled layer serves all, so compiling is short."""
    decoder, keys, epsilon = model.model, caches[0][0].shape[2], model.config.rms_norm_eps
    positions = torch.arange(keys - ids.shape[1], keys, device=ids.device)
    cos, sin = (one[0] for one in decoder.rotary_emb(decoder.norm.weight, positions[None]))
    zeros = torch.zeros_like(decoder.embed_tokens(ids))

    def whole_pass(layer: Callable[..., tuple[Tensor, Tensor]]) -> Tensor:
        stream, branch = decoder.embed_tokens(ids), zeros
        for own, (k, v) in zip(layers, caches, strict=True):
            stream, branch = layer(stream, branch, own, k, v, cos, sin, epsilon)
        last = stream[:, -1:] + branch[:, -1:]
        last = functional.rms_norm(last, last.shape[-1:], decoder.norm.weight, epsilon)
        return functional.linear(last, model.lm_head.weight)

    compiled = torch.compile(layer_pass, dynamic=False, fullgraph=True)
    return {
        "eager": as_graph(lambda: whole_pass(layer_pass)),
        "compiled": as_graph(lambda: whole_pass(compiled)),
    }
