"""Launches the installed vLLM's fused-MoE kernel through vLLM's own launcher."""

import importlib
import inspect
from typing import Any

import torch
import triton.language as tl
from torch import Tensor

BLOCK_SIZES = (16, 32, 64, 128)
SCALE_BLOCK = 128

fused_moe = importlib.import_module("vllm.model_executor.layers.fused_moe.fused_moe")
invoke: Any = getattr(fused_moe, "invoke_fused_moe_triton_kernel", None)
invoke = invoke or fused_moe.invoke_fused_moe_kernel  # its earlier name
INVOKE_TAKES = inspect.signature(invoke).parameters


def route(
    experts: Tensor, sorted_tokens: Tensor, blocks: Tensor, padded: Tensor, count: int, seed: int
) -> None:
    """Sends each token to random experts. Sorting them here keeps that out of the time."""
    scores = torch.rand(len(experts), count, generator=torch.Generator().manual_seed(seed))
    chosen = scores.topk(experts.shape[1]).indices
    experts.copy_(chosen)
    owners, tokens = chosen.flatten().sort(stable=True)
    loads = owners.bincount(minlength=count)
    rank = torch.arange(len(tokens)) - (loads.cumsum(0) - loads)[owners]
    sorted_tokens.fill_(len(tokens))  # marks padding
    blocks.zero_()
    for row, size in enumerate(BLOCK_SIZES):
        own_blocks = (loads + size - 1) // size
        places = (own_blocks.cumsum(0) - own_blocks)[owners] * size + rank
        sorted_tokens[row, places] = tokens.to(sorted_tokens)
        blocks[row, : own_blocks.sum()] = torch.repeat_interleave(own_blocks).to(blocks)
        padded[row] = int(own_blocks.sum()) * size


def product(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    weights: Tensor,
    is_second: bool,
    sorted_tokens: Tensor,
    blocks: Tensor,
    padded: Tensor,
    **config: int,
) -> None:
    size, fp8 = config["BLOCK_SIZE_M"], a.dtype == torch.float8_e4m3fn
    row = BLOCK_SIZES.index(size)
    arguments = {
        "A": a,
        "B": b,
        "C": out,
        "A_scale": a_scale if fp8 else None,
        "B_scale": b_scale if fp8 else None,
        "B_zp": None,
        "topk_weights": weights,
        "sorted_token_ids": sorted_tokens[row, : weights.numel() + len(b) * (size - 1)],
        "expert_ids": blocks[row],
        "num_tokens_post_padded": padded[row],
        "mul_routed_weight": is_second,
        "top_k": 1 if is_second else weights.shape[1],
        "config": config,
        "compute_type": tl.float16 if out.dtype == torch.float16 else tl.bfloat16,
        "use_fp8_w8a8": fp8,
        "use_int8_w8a8": False,
        "use_int8_w8a16": False,
        "use_int4_w4a16": False,
        "per_channel_quant": False,
        "block_shape": [SCALE_BLOCK, SCALE_BLOCK] if fp8 else None,
    }
    invoke(**{name: value for name, value in arguments.items() if name in INVOKE_TAKES})


def widened(values: Tensor, scales: Tensor, rows_per_scale: int) -> Tensor:
    if values.dtype != torch.float8_e4m3fn:
        return values.float()
    scales = scales.repeat_interleave(rows_per_scale, 0).repeat_interleave(SCALE_BLOCK, 1)
    return values.float() * scales[: values.shape[0], : values.shape[1]]


def exact_product(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    weights: Tensor,
    is_second: bool,
    experts: Tensor,
) -> None:
    inputs, rows = widened(a, a_scale, 1), out.view(experts.numel(), -1)
    for expert in experts.unique().tolist():
        (own,) = (experts.flatten() == expert).nonzero(as_tuple=True)
        matrix = widened(b[expert], b_scale[expert % len(b_scale)], SCALE_BLOCK)
        rows[own] = inputs[own if is_second else own // experts.shape[1]] @ matrix.T
    if is_second:
        out *= weights[..., None]
