"""Paged caches for decode_attention, written by cache_append as a server would write them."""

import math
from dataclasses import dataclass

import torch
from cli import Settings
from launcher import DTYPES, Program, Tensors

PAGE = 16
CODE_TYPES = {"fp8": torch.float8_e4m3fn, "int8": torch.int8, "int4": torch.uint8}
LARGEST_CODES = {"fp8": 448, "int8": 127}
SHARED_KEYS = ("kv_heads", "head_dim", "dtype", "cache", "scale_by", "scale_group", "rotation")
STRIDE_KEYS = ("head_stride", "token_stride")
DEFAULTS: Settings = dict(
    heads=32, kv_heads=8, head_dim=128, dtype="bf16", queries=1, spread=1, cache="wide"
) | dict(scale_by="token", scale_group=64, rotation=0, sink_pages=0, recent_pages=0)


@dataclass
class Batch:
    """The queries, and the keys and values of all requests end to end: [tokens, heads, dim]."""

    lengths: list[int]
    q: torch.Tensor
    keys: torch.Tensor
    values: torch.Tensor


def random_batch(shape: Settings) -> Batch:
    """With the lengths that the spec's fill gives."""
    batch, dim = shape["batch"], shape["head_dim"]
    powers = [(batch - 1 - i) / max(batch - 1, 1) for i in range(batch)]
    lengths = [int(shape["length"] / shape["spread"] ** power) for power in powers]
    cached = (sum(lengths), shape["kv_heads"], dim)
    sizes = [(batch, shape["queries"], shape["heads"], dim), cached, cached]
    dtype = DTYPES[shape["dtype"]]
    return Batch(lengths, *(torch.randn(size, device="cuda", dtype=dtype) for size in sizes))


def heads_first(shape: Settings) -> Settings:
    """The strides of [pages, kv_heads, page, head_dim]."""
    return dict(head_stride=PAGE * shape["head_dim"], token_stride=shape["head_dim"])


def shuffled_table(lengths: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
    """A block table, with page 0 where a request has none, and each token's slot."""
    sizes = torch.tensor(lengths, device="cuda")[:, None]
    positions = torch.arange(math.ceil(max(lengths) / PAGE) * PAGE, device="cuda")
    used = positions[::PAGE] < sizes
    table = torch.zeros(used.shape, device="cuda", dtype=torch.int64)
    table[used] = torch.randperm(int(used.sum()), device="cuda")
    slots = table[:, positions // PAGE] * PAGE + positions % PAGE
    return table.int(), slots[positions < sizes]


def head_scales(shape: Settings, batch: Batch) -> torch.Tensor:
    """The least that clip no value and, unless keys are rotated, no key.

    In FP8 all heads get the same, as the peers need.
    """
    largest = [rows.abs().amax((0, 2)).float() for rows in (batch.keys, batch.values)]
    if shape["cache"] == "fp8":
        largest = [own.max().expand_as(own) for own in largest]
    return torch.stack(largest, 1) / LARGEST_CODES.get(shape["cache"], 1)


def append_shape(shape: Settings, tokens: int) -> Settings:
    routed = int(shape["sink_pages"] + shape["recent_pages"] > 0)
    shared = {key: shape[key] for key in (*SHARED_KEYS, *STRIDE_KEYS) if key in shape}
    return shared | dict(tokens=tokens, heads=1, max_positions=1, routed=routed)


def paged(shape: Settings, batch: Batch) -> Tensors:
    """decode_attention's inputs. A pool that the shape does not read is empty."""
    tokens, kv_heads, dim = batch.keys.shape
    appending, form = append_shape(shape, tokens), shape["cache"]
    pages = sum(math.ceil(length / PAGE) for length in batch.lengths)
    wide_pages = pages if form == "wide" or appending["routed"] else 0
    narrow_pages = 0 if form == "wide" else pages
    elements = PAGE * kv_heads * dim
    (table, slots), (narrow_table, narrow_slots) = (shuffled_table(batch.lengths) for _ in "ab")

    def pool(*size: int, dtype: torch.dtype) -> torch.Tensor:
        return torch.zeros(size, device="cuda", dtype=dtype)

    k, v = (pool(wide_pages, elements, dtype=batch.q.dtype) for _ in "kv")
    code_bytes = elements // 2 if form == "int4" else elements
    codes = [pool(narrow_pages, code_bytes, dtype=CODE_TYPES.get(form, torch.uint8)) for _ in "kv"]
    groups = dim // shape["scale_group"] if form == "int4" else 1
    scales = pool(narrow_pages, kv_heads, PAGE, 2, groups, dtype=torch.float32)
    both = dict(k=k, v=v, head_scales=head_scales(shape, batch))
    if form != "wide":
        both |= {f"k_{form}": codes[0], f"v_{form}": codes[1], f"scales_{form}": scales}
    no_turn = (torch.arange(dim, device="cuda") < dim // 2).float()
    given = dict(new_k=batch.keys, new_v=batch.values, cos_sin=no_turn, slots=slots)
    Program("cache_append", appending, {}, both | given | dict(narrow_slots=narrow_slots))()

    lengths = torch.tensor(batch.lengths, device="cuda", dtype=torch.int32)
    return both | dict(q=batch.q, lengths=lengths, block_table=table, narrow_table=narrow_table)


def cache_bytes(shape: Settings, lengths: list[int]) -> int:
    """What one step reads of the cache, with the scales."""
    dim, form = shape["head_dim"], shape["cache"]
    narrow = 2 * dim + (8 if shape["scale_by"] == "token" else 0)
    if form == "int4":
        narrow = dim + 8 * dim // shape["scale_group"]
    total = 0
    for length in lengths:
        old = min(length, (math.ceil(length / PAGE) - shape["recent_pages"]) * PAGE)
        narrowed = 0 if form == "wide" else max(0, old - shape["sink_pages"] * PAGE)
        total += shape["kv_heads"] * (narrowed * narrow + (length - narrowed) * 4 * dim)
    return total


def exact_attention(batch: Batch) -> torch.Tensor:
    """Causal, in FP64, on the unquantised keys and values."""
    outputs = []
    _, queries, heads, dim = batch.q.shape
    requests = (batch.q, batch.keys.split(batch.lengths), batch.values.split(batch.lengths))
    for q, keys, values in zip(*requests, strict=True):
        grouped = q.double().unflatten(1, (keys.shape[1], -1))
        scores = torch.einsum("qhgd,khd->hgqk", grouped, keys.double()) / math.sqrt(dim)
        seen = torch.ones(queries, len(keys), device="cuda").tril(len(keys) - queries).bool()
        weights = scores.masked_fill(~seen, -math.inf).softmax(-1).nan_to_num()
        output = torch.einsum("hgqk,khd->qhgd", weights, values.double())
        outputs.append(output.reshape(queries, heads, dim))
    return torch.stack(outputs)


def error_of(output: torch.Tensor, exact: torch.Tensor) -> float:
    return float((output.double().reshape(exact.shape) - exact).norm() / exact.norm())
