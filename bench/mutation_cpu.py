"""The CPU kernels of the mutation benchmark, with their definitions in PyTorch."""

import math
from pathlib import Path

import torch
from cli import ROOT, Settings
from launcher import Tensors
from mutation_planting import FOLDER, Subject


def attention(shape: Settings, x: Tensors) -> Tensors:
    k, v = (x[name].repeat_interleave(shape["heads"] // shape["kv_heads"], 0) for name in "kv")
    scores = x["q"] @ k.mT / math.sqrt(k.shape[-1])
    if shape["causal"]:
        scores += torch.full(scores.shape[1:], -math.inf).triu(1)
    return {"o": scores.softmax(-1) @ v}


def saxpy(shape: Settings, x: Tensors) -> Tensors:
    return {"y": 2 * x["x"] + x["y"]}


def argmax(shape: Settings, x: Tensors) -> Tensors:
    return dict(zip(["maxima", "indices"], x["x"].max(1), strict=True))


def draw_bytes(shape: Settings) -> Tensors:
    return {"bytes": torch.randint(256, [shape["n"]])}


def histogram(shape: Settings, x: Tensors) -> Tensors:
    return {"counts": x["bytes"].bincount(minlength=256)}


def draw_lengths(shape: Settings) -> Tensors:
    return {"lengths": torch.randint(80, [shape["rows"]])}


def padding_mask(shape: Settings, x: Tensors) -> Tensors:
    visible = torch.arange(shape["columns"]) < x["lengths"][:, None]
    return {"y": (x["x"] / 8 + x["bias"]).where(visible, -1e30)}


def log_softmax(shape: Settings, x: Tensors) -> Tensors:
    return {"y": (x["x"] + torch.full_like(x["x"], -math.inf).triu(1)).log_softmax(1)}


def draw_moments(shape: Settings) -> Tensors:
    gradient, mean, root = 1e-7 * torch.randn(3, shape["n"])
    return {"gradient": gradient, "mean": mean, "square": root**2}


def moments(shape: Settings, x: Tensors) -> Tensors:
    gradient = x["gradient"]
    return {"mean": x["mean"].lerp(gradient, 0.1), "square": x["square"].lerp(gradient**2, 0.01)}


def draw_activations(shape: Settings) -> Tensors:
    return {"x": 1 + 2 * torch.randn(shape["rows"], shape["columns"])}


def layernorm(shape: Settings, x: Tensors) -> Tensors:
    y = torch.nn.functional.layer_norm(x["x"], [shape["columns"]], x["weight"], x["bias"], 1e-5)
    return {"y": y, "inverse_deviations": (x["x"].var(1, correction=0) + 1e-5).rsqrt()}


def draw_weights(shape: Settings) -> Tensors:
    return {"x": torch.rand(shape["n"])}


def prefix_sum(shape: Settings, x: Tensors) -> Tensors:
    return {"y": x["x"].cumsum(0)}


def own(name: str) -> tuple[str, Path, list[str], Settings]:
    return name, FOLDER / f"{name}.json", [f"{name}.c"], {}


LENGTHS: list[Settings] = [{"n": n} for n in (3000, 4097, 13, 1, 10239)]
MATRICES: list[Settings] = [
    {"rows": rows, "columns": columns} for rows, columns in [(250, 60), (9, 5), (301, 131)]
]
SUBJECTS = [
    Subject(
        "attention_cpu",
        ROOT / "kernels/attention_cpu/kernel.json",
        ["attention.c"],
        {"length": 128},
        [{"length": 150}, {"length": 19, "batch": 3}, {"length": 257, "heads": 3, "kv_heads": 1}],
        attention,
        sampled=40,
        unused=("build_routes", "quantise_row", "score_in_int8"),
    ),
    Subject(
        "saxpy",
        ROOT / "examples/saxpy/kernel.json",
        ["saxpy.c"],
        {"n": 4096},
        LENGTHS,
        saxpy,
        sampled=18,
    ),
    Subject(*own("argmax"), MATRICES, argmax, sampled=22),
    Subject(*own("histogram"), LENGTHS, histogram, draw_bytes, sampled=18),
    Subject(*own("padding_mask"), MATRICES, padding_mask, draw_lengths, sampled=18),
    Subject(*own("log_softmax"), MATRICES, log_softmax, sampled=20),
    Subject(*own("moments"), LENGTHS, moments, draw_moments, sampled=18),
    Subject(*own("layernorm"), MATRICES, layernorm, draw_activations, sampled=22),
    Subject(*own("prefix_sum"), LENGTHS, prefix_sum, draw_weights, sampled=18),
]
