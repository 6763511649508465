"""Attention with all of its masks and mods, from its definition in PyTorch's float64."""

from itertools import pairwise
from typing import NamedTuple

import torch
from cli import Settings
from launcher import Tensors

AT_ONCE = 4096  # queries, which bounds the scores' memory


class Part(NamedTuple):
    """Some queries of one head, and the keys of their sequence."""

    row: int
    head: int
    queries: torch.Tensor  # a column, of places along the row of the batch
    keys: torch.Tensor
    positions: torch.Tensor  # of the queries among the keys

    def of(self, tensor: torch.Tensor) -> torch.Tensor:
        """Its own part of a tensor that the whole batch or all heads may share."""
        return tensor[self.row % tensor.shape[0], self.head % tensor.shape[1]]


def are_neighbours(query: torch.Tensor, key: torch.Tensor, size: int, radius: int) -> torch.Tensor:
    centre = query.clamp(max=size - 1 - radius).clamp(min=radius)
    return (key - centre).abs() <= radius


def modified(scores: torch.Tensor, inputs: Tensors, shape: Settings, part: Part) -> torch.Tensor:
    key = torch.arange(len(part.keys), device=scores.device)
    match shape.get("score_mod"):
        case "soft_cap":
            return 50 * (scores / 50).tanh()
        case "alibi":
            slope = 2 ** (-8 * (part.head + 1) / shape["heads"])
            return scores - slope * (part.positions - key).abs().double()
        case "bias":
            return scores + part.of(inputs["bias"])[part.queries, part.keys].double()
        case "decay" if len(key):
            sums = inputs["decay"][part.row * shape["heads"] + part.head, part.keys].double()
            return scores + sums[part.positions.clamp(min=0)] - sums
    return scores


def seen_by_mod(inputs: Tensors, shape: Settings, part: Part) -> torch.Tensor:
    query, key = part.positions, torch.arange(len(part.keys), device=part.keys.device)
    match shape.get("mask_mod"):
        case "prefix":
            return (key < 200) | (key <= query)
        case "chunked" if part.head % 2:
            return key // 384 == query // 384
        case "neighbourhood_1d":
            return are_neighbours(query, key, len(key), shape["radius"])
        case "neighbourhood_2d":
            width, radius, query = shape["image_width"], shape["radius"], query.clamp(min=0)
            lines = are_neighbours(query // width, key // width, -(-len(key) // width), radius)
            return lines & are_neighbours(query % width, key % width, width, radius)
        case "vertical_diagonal":
            diagonals = part.of(inputs["diagonals"])[(query - key).clamp(min=0)] & (key <= query)
            return part.of(inputs["columns"])[part.keys] | diagonals
    return torch.ones_like(key <= query)


def listed(inputs: Tensors, shape: Settings, part: Part, prefix: str) -> torch.Tensor:
    """Whether each pair of a query and a key is in one of a block mask's two kinds of list."""
    counts, indices = (part.of(inputs[f"{prefix}kv_{name}"]) for name in ("num_blocks", "indices"))
    blocks = indices.shape[1]
    is_entry = torch.arange(blocks, device=counts.device) < counts[:, None]
    table = torch.zeros(len(counts), blocks + 1, dtype=torch.bool, device=counts.device)
    table.scatter_(1, indices.long().where(is_entry, blocks), True)
    return table[part.queries // shape["mask_block"], part.keys // shape["mask_block"]]


def scores_of(
    q: torch.Tensor, k: torch.Tensor, inputs: Tensors, shape: Settings, part: Part
) -> torch.Tensor:
    """With minus infinity for those that are hidden."""
    scores = modified(q @ k.T * (shape.get("scale") or q.shape[-1] ** -0.5), inputs, shape, part)
    seen = seen_by_mod(inputs, shape, part)
    if shape.get("mask_block"):
        seen = seen & listed(inputs, shape, part, "") | listed(inputs, shape, part, "full_")
    distance = part.positions - torch.arange(len(k), device=k.device)
    if shape["causal"]:
        seen &= distance >= 0
    if "window" in shape:
        seen &= distance.abs() < shape["window"]
    return scores.masked_fill(~seen, -torch.inf)


def one_head(inputs: Tensors, shape: Settings, number: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The output and the log-sum-exp of a head, counted over the batch. Both are differentiable."""
    q = inputs["q"][number].double()
    row, head = divmod(number, shape["heads"])
    kv_head = number * shape["kv_heads"] // shape["heads"]
    k, v = (
        inputs[f"{name}_cache"][kv_head].double() * inputs[f"{name}_cache_scales"][kv_head, :, None]
        if "int8_cache" in shape
        else inputs[name][kv_head].double()
        for name in "kv"
    )
    queries, keys = (
        [
            torch.arange(*ends, device=q.device)
            for ends in pairwise(inputs[name][row].tolist() if "sequences" in shape else [0, end])
        ]
        for name, end in (("query_starts", len(q)), ("key_starts", len(k)))
    )
    outputs, sums = [], []
    for own, seen in zip(queries, keys, strict=True):
        positions = torch.arange(len(seen) - len(own), len(seen), device=q.device)
        for some, levels in zip(own.split(AT_ONCE), positions.split(AT_ONCE), strict=True):
            part = Part(row, head, some[:, None], seen, levels[:, None])
            scores = scores_of(q[some], k[seen], inputs, shape, part)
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
