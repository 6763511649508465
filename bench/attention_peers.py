"""Attention in PyTorch: the peers, and the definition in float64."""

from collections.abc import Callable

import torch
from cli import Settings
from launcher import Tensors
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

Peer = Callable[[], torch.Tensor]


def peer(backend: SDPBackend, inputs: Tensors, shape: Settings) -> Peer:
    q, k, v = (inputs[name].unflatten(0, (shape["batch"], -1)) for name in "qkv")
    causal, grouped = bool(shape["causal"]), q.shape != k.shape

    def run() -> torch.Tensor:
        with sdpa_kernel(backend):
            return scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=grouped)

    return run


def cudnn(inputs: Tensors, shape: Settings) -> Peer:
    return peer(SDPBackend.CUDNN_ATTENTION, inputs, shape)


def flash_attention_2(inputs: Tensors, shape: Settings) -> Peer:
    return peer(SDPBackend.FLASH_ATTENTION, inputs, shape)


def exact_heads(inputs: Tensors, shape: Settings, count: int) -> torch.Tensor:
    """The first `count` heads' output, some queries at a time to bound memory."""
    q, k, v = (inputs[name] for name in "qkv")
    positions = torch.arange(q.shape[1], device=q.device)
    parts = []
    for head in range(count):
        keys, values = (tensor[head * len(k) // len(q)].double() for tensor in (k, v))
        for queries in positions.split(4096):
            scores = q[head, queries].double() @ keys.T / q.shape[-1] ** 0.5
            if shape["causal"]:
                scores.masked_fill_(positions > queries[:, None], -torch.inf)
            parts.append(scores.softmax(-1) @ values)
    return torch.cat(parts)


def error(output: torch.Tensor, exact: torch.Tensor) -> float:
    """Over as many of the output's first rows as `exact` has."""
    return float((output.flatten(0, -2)[: len(exact)].double() - exact).norm() / exact.norm())


def describe_machine() -> None:
    print(torch.cuda.get_device_name(), "with cuDNN", torch.backends.cudnn.version(), "\n")
