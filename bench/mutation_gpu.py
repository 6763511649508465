"""The built-in CUDA kernels of the mutation benchmark, with their definitions in PyTorch."""

from pathlib import Path

import torch
from cli import ROOT, Settings
from launcher import DTYPES, Tensors
from mutation_cpu import attention
from mutation_planting import Subject

IGNORED_LABEL = -100


def gemm(shape: Settings, x: Tensors) -> Tensors:
    return {"c": x["a"] @ x["b"].T + x["biases"] + x["residuals"]}


def draw_weights(shape: Settings) -> Tensors:
    return {"b": torch.randn(shape["n"], shape["k"]) / shape["k"] ** 0.5}


def rmsnorm(shape: Settings, x: Tensors) -> Tensors:
    stream = (x["x"] + x["residual_stream"]).to(DTYPES[shape["dtype"]]).double()
    factors = (stream.square().mean(1, keepdim=True) + shape["epsilon"]).rsqrt()
    return {"y": stream * factors * x["weight"], "residual_stream": stream}


def swiglu(shape: Settings, x: Tensors) -> Tensors:
    gate, up = x["gate"].chunk(2, 1)
    return {"y": gate * gate.sigmoid() * up}


def draw_angles(shape: Settings) -> Tensors:
    angles = 2 * torch.pi * torch.rand(shape["tokens"], shape["head_dim"] // 2)
    cos_sin = torch.cat([angles.cos(), angles.sin()], 1)
    return {"positions": torch.randint(shape["tokens"], [shape["tokens"]]), "cos_sin": cos_sin}


def rope(shape: Settings, x: Tensors) -> Tensors:
    turns = torch.complex(*x["cos_sin"][x["positions"], None].chunk(2, -1))
    turned = {name: torch.complex(*x[name].chunk(2, -1)) * turns for name in "qk"}
    return {name: torch.cat([pairs.real, pairs.imag], -1) for name, pairs in turned.items()}


def draw_labels(shape: Settings) -> Tensors:
    labels = torch.randint(shape["classes"], [shape["rows"]])
    labels[torch.randperm(shape["rows"])[:3]] = torch.tensor(
        [IGNORED_LABEL, 0, shape["classes"] - 1]
    )
    logits = 3 * torch.randn(shape["rows"], shape["classes"])
    # Most labels have a gradient of nearly minus the scale, so BF16 must be able to hold that.
    return {"labels": labels, "logits": logits, "gradient_scale": torch.randint(2, 7, [1]) / 4}


def cross_entropy(shape: Settings, x: Tensors) -> Tensors:
    losses = torch.nn.functional.cross_entropy(
        x["logits"], x["labels"], ignore_index=IGNORED_LABEL, reduction="none"
    )
    at_label = torch.arange(shape["classes"]) == x["labels"][:, None]
    gradient = (x["logits"].softmax(1) - at_label.double()) * x["gradient_scale"]
    return {"losses": losses, "logits": gradient * (x["labels"] != IGNORED_LABEL)[:, None]}


def built_in(name: str, files: str) -> tuple[str, Path, list[str]]:
    return name, ROOT / "kernels" / name / "kernel.json", files.split()


# The other shapes of a kernel all need the same binary as the tuned one.
SUBJECTS = [
    Subject(
        *built_in("attention", "hopper.cuh portable.cuh softmax.cuh rows.cuh mask.cuh work.cuh"),
        {"heads": 4, "kv_heads": 2, "length": 512},
        [{"length": 333, "batch": 2}, {"length": 50}, {"length": 700, "heads": 3, "kv_heads": 1}],
        attention,
    ),
    Subject(
        *built_in(
            "gemm",
            "hopper.cuh portable.cuh epilogue.cuh schedule.cuh split.cuh "
            "../include/linear_epilogue.cuh",
        ),
        {"m": 512, "n": 768, "k": 1024, "bias": 1, "residual": 1},
        [{"m": 300, "n": 520, "k": 712}, {"m": 7, "n": 200, "k": 1320}],
        gemm,
        draw_weights,
    ),
    Subject(
        *built_in("rmsnorm", "rmsnorm.cu ../include/row_team.cuh"),
        {"rows": 128, "columns": 4096, "residual": 1},
        [{"rows": 45, "columns": 2051}, {"rows": 21, "columns": 17000}, {"columns": 100}],
        rmsnorm,
    ),
    Subject(
        *built_in("cross_entropy", "cross_entropy.cu ../include/row_team.cuh"),
        {"rows": 64, "classes": 8192, "gradient": 1},
        [{"rows": 45, "classes": 1003}, {"rows": 16, "classes": 70003}],
        cross_entropy,
        draw_labels,
    ),
    Subject(
        *built_in("swiglu", "swiglu.cu"),
        {"rows": 128, "columns": 4096, "packed": 1},
        [{"rows": 45, "columns": 2051}, {"rows": 7, "columns": 1000}],
        swiglu,
    ),
    Subject(
        *built_in("rope", "rope.cu"),
        {"tokens": 128},
        [{"tokens": 45, "heads": 6, "kv_heads": 1}, {"tokens": 19, "head_dim": 72}],
        rope,
        draw_angles,
    ),
]
