"""gemm in PyTorch: Gaussian inputs, the peers, and the definition in float64."""

import itertools
from collections.abc import Callable

import torch
from cli import Settings
from launcher import DTYPES, Tensors
from torch.nn.functional import gelu, silu

BLOCK = 128
FP8 = DTYPES["f8e4m3"]


def is_fp8(shape: Settings) -> bool:
    return bool(shape.get("dtype") == "f8e4m3")


def matrices(shape: Settings) -> int:
    return 2 if shape.get("activation") == "swiglu" else 1


def flops(shape: Settings) -> int:
    return int(2 * shape["m"] * shape["n"] * shape["k"] * matrices(shape))


def inputs(shape: Settings) -> Tensors:
    """With the output. Groups get uneven shares of the rows."""
    torch.manual_seed(0)
    m, n, k, groups = shape["m"], shape["n"], shape["k"], shape.get("groups", 1)
    b_rows, weight = groups * matrices(shape) * n, k**-0.5
    a, b = torch.randn(m, k, device="cuda"), torch.randn(b_rows, k, device="cuda")
    shares = torch.rand(groups, device="cuda").add(0.1).cumsum(0)
    tensors = {
        "a": a.to(FP8) if is_fp8(shape) else a.bfloat16(),
        "b": b.to(FP8) if is_fp8(shape) else b.mul_(weight).bfloat16(),
        "c": torch.empty(m, n, device="cuda", dtype=torch.bfloat16),
        "group_starts": torch.cat([shares.new_zeros(1), shares / shares[-1] * m]).round().int(),
    }
    if is_fp8(shape):
        by_block = shape.get("block_scales")
        a_sizes, b_sizes = ((k // BLOCK, m), (n // BLOCK, k // BLOCK)) if by_block else [(1, 1)] * 2
        tensors["a_scales"] = torch.rand(a_sizes, device="cuda") + 0.5
        tensors["b_scales"] = (torch.rand(b_sizes, device="cuda") + 0.5) * weight
    if shape.get("bias"):
        tensors["biases"] = torch.randn(b_rows, device="cuda").bfloat16()
    if shape.get("residual"):
        tensors["residuals"] = torch.randn(m, n, device="cuda").bfloat16()
    return tensors


def activate(sums: torch.Tensor, shape: Settings) -> torch.Tensor:
    if shape.get("activation") == "swiglu":
        gate, up = sums.chunk(2, dim=1)
        return silu(gate) * up
    return gelu(sums, approximate="tanh") if shape.get("activation") == "gelu" else sums


def peer(tensors: Tensors, shape: Settings) -> Callable[[], torch.Tensor]:
    """The fewest launches that PyTorch has for it, with no compiling."""
    a, b = tensors["a"], tensors["b"]
    if is_fp8(shape):
        scales = tensors["a_scales"].T, tensors["b_scales"].T
        return lambda: torch._scaled_mm(
            a, b.T, *scales, out_dtype=torch.bfloat16, use_fast_accum=False
        )
    if (groups := shape.get("groups", 1)) > 1:
        experts, ends = b.unflatten(0, (groups, -1)).mT, tensors["group_starts"][1:].clone()
        return lambda: activate(torch._grouped_mm(a, experts, ends), shape)
    if shape.get("bias") and shape.get("activation") == "gelu":
        return lambda: torch._addmm_activation(tensors["biases"], a, b.T, use_gelu=True)
    if shape.get("residual"):
        return lambda: torch.addmm(tensors["residuals"], a, b.T)
    return lambda: activate(a @ b.T, shape)


def exact(tensors: Tensors, shape: Settings) -> torch.Tensor:
    a, b = tensors["a"].double(), tensors["b"].double()
    if shape.get("block_scales"):
        a *= tensors["a_scales"].T.repeat_interleave(BLOCK, 1)
        b *= tensors["b_scales"].repeat_interleave(BLOCK, 0).repeat_interleave(BLOCK, 1)
    elif is_fp8(shape):
        a, b = a * tensors["a_scales"], b * tensors["b_scales"]
    spans = [*itertools.pairwise(tensors["group_starts"].tolist())]
    parts = zip(spans, b.chunk(len(spans)), strict=True)
    sums = torch.cat([a[start:end] @ own.T for (start, end), own in parts])
    return activate(sums + tensors.get("biases", 0), shape) + tensors.get("residuals", 0)


def error(output: torch.Tensor, expected: torch.Tensor) -> float:
    return float((output.double() - expected).norm() / expected.norm())
