"""Attention with all of its masks and mods, from its definition in PyTorch's float64."""

from itertools import pairwise

import torch
from cli import Settings
from launcher import Tensors


def one_sequence(q: torch.Tensor, k: torch.Tensor, head: int, shape: Settings) -> torch.Tensor:
    """The scores, with minus infinity for those that are hidden."""
    key = torch.arange(len(k), device=k.device)
    query = torch.arange(len(k) - len(q), len(k), device=k.device)[:, None]
    scores = q @ k.T * (shape.get("scale") or q.shape[-1] ** -0.5)
    if shape.get("score_mod") == "soft_cap":
        scores = 50 * (scores / 50).tanh()
    if shape.get("score_mod") == "alibi":
        scores = scores - 2 ** (-8 * (head + 1) / shape["heads"]) * (query - key).abs().double()
    seen = (key <= query) | (not shape["causal"])
    if "window" in shape:
        seen &= (query - key).abs() < shape["window"]
    if shape.get("mask_mod") == "prefix":
        seen &= (key < 200) | (key <= query)
    if shape.get("mask_mod") == "chunked" and head % 2:
        seen &= key // 384 == query // 384
    return scores.masked_fill(~seen, -torch.inf)


def one_head(inputs: Tensors, shape: Settings, number: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The output and the log-sum-exp of a head, counted over the batch. Both are differentiable."""
    row, head = divmod(number, shape["heads"])
    kv_head = number * shape["kv_heads"] // shape["heads"]
    k, v = (
        inputs[f"{name}_cache"][kv_head].double() * inputs[f"{name}_cache_scales"][kv_head, :, None]
        if "int8_cache" in shape
        else inputs[name][kv_head].double()
        for name in "kv"
    )
    queries, keys = (
        [slice(*ends) for ends in pairwise(inputs[name][row].tolist())]
        if "sequences" in shape
        else [slice(None)]
        for name in ("query_starts", "key_starts")
    )
    outputs, sums = [], []
    for own, seen in zip(queries, keys, strict=True):
        scores = one_sequence(inputs["q"][number, own].double(), k[seen], head, shape)
        is_blind = scores.isneginf().all(-1)  # such a query gives zeros, and has no gradient
        scores = scores.masked_fill(is_blind[:, None], 0)
        outputs.append((scores.softmax(-1) @ v[seen]).masked_fill(is_blind[:, None], 0))
        sums.append(scores.logsumexp(-1).masked_fill(is_blind, -torch.inf))
    return torch.cat(outputs), torch.cat(sums)


def exact_gradients(inputs: Tensors, shape: Settings, kv_heads: int) -> Tensors:
    """For the first `kv_heads` heads of keys and values, and for the heads that share them."""
    heads = kv_heads * shape["heads"] // shape["kv_heads"]
    counts = {"q": heads, "k": kv_heads, "v": kv_heads}
    leaves = {
        name: inputs[name][:count].double().requires_grad_() for name, count in counts.items()
    }
    for head in range(heads):
        incoming = [inputs[name][head].double() for name in ("grad_o", "grad_lse")]
        torch.autograd.backward(one_head(inputs | leaves, shape, head), incoming)
    return {f"grad_{name}": leaf.grad for name, leaf in leaves.items()}
