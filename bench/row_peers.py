"""The row kernels in PyTorch: random tensors for a shape, and the definitions.

A definition computes in `wide`, changes no tensor, and returns what the kernel should write.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from cli import ROOT, Settings, read_spec
from launcher import DTYPES, Tensors
from torch.nn.functional import cross_entropy as library_cross_entropy
from torch.nn.functional import gelu, layer_norm, silu

IGNORED = -100
E4M3 = torch.float8_e4m3fn


def whole_shape(kernel: str, shape: Settings) -> Settings:
    spec = read_spec(ROOT / "kernels" / kernel / "kernel.json")
    return {**spec["shapes"][0], **shape}


def normal(shape: Settings, *sizes: int, mean: float = 0, scale: float = 1) -> torch.Tensor:
    return torch.empty(sizes, dtype=DTYPES[shape["dtype"]], device="cuda").normal_(mean, scale)


def unwritten(dtype: torch.dtype, *sizes: int) -> torch.Tensor:
    return torch.full(sizes, torch.nan, dtype=dtype, device="cuda")


def rmsnorm_tensors(shape: Settings) -> Tensors:
    sizes = shape["rows"], shape["columns"]
    return {
        "x": normal(shape, *sizes),
        "weight": normal(shape, sizes[1], mean=1, scale=0.25),
        "residual_stream": normal(shape, *(sizes if shape["residual"] else (1, 1))),
        "y": unwritten(E4M3 if shape["fp8_output"] else DTYPES[shape["dtype"]], *sizes),
        "scales": unwritten(torch.float32, sizes[0]),
    }


def rmsnorm(tensors: Tensors, shape: Settings, wide: torch.dtype) -> Tensors:
    x, written = tensors["x"], {}
    if shape["residual"]:
        x = written["residual_stream"] = x + tensors["residual_stream"]
    squares = x.to(wide).square().mean(-1, keepdim=True)
    y = x.to(wide) * torch.rsqrt(squares + shape["epsilon"]) * tensors["weight"].to(wide)
    if not shape["fp8_output"]:
        return written | {"y": y.to(x.dtype)}
    scales = y.abs().amax(-1).clamp(min=1e-8) / torch.finfo(E4M3).max
    return written | {"y": (y * scales[:, None].reciprocal()).to(E4M3), "scales": scales.float()}


def layernorm_tensors(shape: Settings) -> Tensors:
    sizes = shape["rows"], shape["columns"]
    return {
        "x": normal(shape, *sizes, mean=0.5),
        "weight": normal(shape, sizes[1], mean=1, scale=0.25),
        "bias": normal(shape, sizes[1], scale=0.25),
        "y": unwritten(DTYPES[shape["dtype"]], *sizes),
    }


def layernorm(tensors: Tensors, shape: Settings, wide: torch.dtype) -> Tensors:
    x, weight, bias = (tensors[name].to(wide) for name in ("x", "weight", "bias"))
    return {"y": layer_norm(x, weight.shape, weight, bias, shape["epsilon"]).to(tensors["x"].dtype)}


def gated_tensors(shape: Settings) -> Tensors:
    rows, columns = shape["rows"], shape["columns"]
    return {
        "gate": normal(shape, rows, columns * (1 + shape["packed"]), scale=2),
        "up": normal(shape, *((1, 1) if shape["packed"] else (rows, columns))),
        "y": unwritten(DTYPES[shape["dtype"]], rows, columns),
    }


def gated(tensors: Tensors, shape: Settings, wide: torch.dtype) -> Tensors:
    gate, up = tensors["gate"].chunk(2, -1) if shape["packed"] else (tensors["gate"], tensors["up"])
    form = {"gelu": "tanh", "gelu_erf": "none"}.get(shape.get("activation", ""))
    activated = gelu(gate.to(wide), approximate=form) if form else silu(gate.to(wide))
    return {"y": (activated * up.to(wide)).to(gate.dtype)}


def rope_tensors(shape: Settings) -> Tensors:
    tokens, rotated = shape["tokens"], shape["rotary_dim"] or shape["head_dim"]
    frequencies = 1e4 ** (-torch.arange(0, rotated, 2, device="cuda") / rotated)
    angles = torch.arange(1, tokens + 1, device="cuda")[:, None] * frequencies
    return {
        "q": normal(shape, tokens, shape["heads"], shape["head_dim"]),
        "k": normal(shape, tokens, shape["kv_heads"], shape["head_dim"]),
        "positions": torch.randperm(tokens, device="cuda"),
        "cos_sin": torch.cat([angles.cos(), angles.sin()], -1),
    }


def rope(tensors: Tensors, shape: Settings, wide: torch.dtype) -> Tensors:
    cos, sin = tensors["cos_sin"][tensors["positions"], None].to(wide).chunk(2, -1)
    rotated = 2 * cos.shape[-1]

    def turn(x: torch.Tensor) -> torch.Tensor:
        part = x[..., :rotated].to(wide)
        a, b = (part[..., ::2], part[..., 1::2]) if shape["interleaved"] else part.chunk(2, -1)
        sides = [(a * cos - b * sin).to(x.dtype), (a * sin + b * cos).to(x.dtype)]
        part = torch.stack(sides, -1).flatten(-2) if shape["interleaved"] else torch.cat(sides, -1)
        return part if rotated == x.shape[-1] else torch.cat([part, x[..., rotated:]], -1)

    return {name: turn(tensors[name]) for name in "qk"}


def cross_entropy_tensors(shape: Settings) -> Tensors:
    """No label is ignored, so every row is read."""
    rows, classes = shape["rows"], shape["classes"]
    return {
        "logits": normal(shape, rows, classes, scale=3),
        "labels": torch.randint(classes, (rows,), device="cuda"),
        "gradient_scale": torch.tensor([0.75], device="cuda"),
        "losses": unwritten(torch.float32, rows),
    }


def cross_entropy(tensors: Tensors, shape: Settings, wide: torch.dtype) -> Tensors:
    logits, labels = tensors["logits"].to(wide), tensors["labels"]
    written = {"losses": library_cross_entropy(logits, labels, reduction="none").float()}
    if shape["gradient"]:
        is_label = torch.arange(logits.shape[1], device=logits.device) == labels[:, None]
        scale = (labels != IGNORED)[:, None] * tensors["gradient_scale"]
        gradient = (logits.log_softmax(-1).exp() - is_label.to(wide)) * scale
        written["logits"] = gradient.to(tensors["logits"].dtype)
    return written


class Operation(NamedTuple):
    tensors: Callable[[Settings], Tensors]
    definition: Callable[[Tensors, Settings, torch.dtype], Tensors]


OPERATIONS = {
    "rmsnorm": Operation(rmsnorm_tensors, rmsnorm),
    "layernorm": Operation(layernorm_tensors, layernorm),
    "swiglu": Operation(gated_tensors, gated),
    "geglu": Operation(gated_tensors, gated),
    "rope": Operation(rope_tensors, rope),
    "cross_entropy": Operation(cross_entropy_tensors, cross_entropy),
}
