"""Random quantised layers, and the peers that multiply by them.

A peer takes a layer and a number of copies, and returns what multiplies by one of the copies.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files

import torch
from cli import Settings
from launcher import DTYPES, Program, Tensors

Multiply = Callable[[torch.Tensor, int], torch.Tensor]


@dataclass
class Layer:
    """INT4 has groups with zero points. Eight bits have one scale for each output."""

    shape: Settings
    codes: torch.Tensor  # [n, k]
    scales: torch.Tensor  # [n, groups]
    zeros: torch.Tensor

    def is_int4(self) -> bool:
        return bool(self.shape["weights"] == "int4")

    def dequantised(self) -> torch.Tensor:
        """In FP32, with no rounding."""
        groups = self.codes.float().unflatten(1, (self.scales.shape[1], -1))
        return ((groups - self.zeros[..., None]) * self.scales[..., None]).flatten(1)


def random_layer(shape: Settings) -> Layer:
    n, k = shape["n"], shape["k"]
    sizes = n, k // (shape["group_size"] or k)
    scales = (torch.rand(sizes, device="cuda") + 0.5) * k**-0.5
    if shape["weights"] == "int4":
        codes = torch.randint(16, (n, k), device="cuda", dtype=torch.uint8)
        zeros = torch.randint(6, 10, sizes, device="cuda", dtype=torch.uint8)
        return Layer(shape, codes, (scales / 4).bfloat16(), zeros)
    values = torch.randn(n, k, device="cuda").mul_(32).clamp_(-127, 127)
    dtype = torch.int8 if shape["weights"] == "int8" else DTYPES["f8e4m3"]
    return Layer(shape, values.to(dtype), scales / 32, torch.zeros_like(scales))


def words(nibbles: torch.Tensor) -> torch.Tensor:
    """Eight along a row make a word, the first in its lowest bits."""
    return (nibbles[:, ::2] | nibbles[:, 1::2] << 4).contiguous().view(torch.int32)


def packed(layer: Layer) -> torch.Tensor:
    tensors: Tensors = dict(w=layer.codes, scales=layer.scales)
    source = dict(source="plain", scale_type="f32")
    if layer.is_int4():
        zeros = words(layer.zeros.T).T.contiguous()
        tensors = dict(codes=words(layer.codes), scales=layer.scales, zeros=zeros)
        source = dict(source="compressed_tensors", scale_type="bf16")
    program = Program("pack_weights", layer.shape | source, {}, tensors)
    program()
    return program.tensors["b"]


def cublas(layer: Layer, copies: int) -> Multiply:
    first = layer.dequantised().bfloat16()
    weights = [first.clone() for _ in range(copies)]
    return lambda a, copy: a @ weights[copy].T


def pytorch_int4(layer: Layer, copies: int) -> Multiply:
    """It computes (code - 8) * scale + offset, and takes the first code in the high nibble."""
    pairs = layer.codes[:, ::2] << 4 | layer.codes[:, 1::2]
    first = torch._convert_weight_to_int4pack(pairs.contiguous(), 8)
    offsets = (8 - layer.zeros.bfloat16()) * layer.scales
    affine = torch.stack([layer.scales.T, offsets.T], dim=2).contiguous()
    weights = [(first.clone(), affine.clone()) for _ in range(copies)]
    size = layer.shape["group_size"]
    return lambda a, copy: torch._weight_int4pack_mm(a, weights[copy][0], size, weights[copy][1])


def gemlite(layer: Layer, copies: int) -> Multiply:
    """With the configurations that it ships for an H100. It has none for an H200."""
    from gemlite import load_config
    from gemlite.helper import A16W4_HQQ_INT, A16W8

    assert load_config(str(files("gemlite") / "configs/h100.json"))

    def make() -> torch.nn.Module:
        codes, scales = layer.codes.clone(), layer.scales.clone()
        if not layer.is_int4():
            return A16W8(dtype=torch.bfloat16).from_weights(codes, scales=scales)
        zeros = layer.zeros.bfloat16()
        helper = A16W4_HQQ_INT(dtype=torch.bfloat16)
        return helper.from_weights(codes, scales.view(-1, 1), zeros.view(-1, 1))

    modules = [make() for _ in range(copies)]
    return lambda a, copy: modules[copy](a)
