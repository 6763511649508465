"""Inputs for routed attention: captured activations, or synthetic ones with no outlier channels."""

import torch
from launcher import Tensors
from safetensors.torch import load_file


def local_inputs(length: int) -> Tensors:
    """Four heads on one, of dim 128: noise, a wave that favours nearby keys, and a sink."""
    angles = torch.outer(torch.arange(length), torch.logspace(0, -4, 32))
    wave = 1.8 * torch.cat([angles.cos(), angles.sin()], 1)
    generator = torch.Generator().manual_seed(0)
    tensors: Tensors = {}
    for prefix in ("", "sample_"):
        q, k, v = (torch.randn(heads, length, 128, generator=generator) for heads in (4, 1, 1))
        q[..., :64] += wave
        k[..., :64] += wave
        q[..., -1], k[:, 0, -1] = 6, 20
        tensors |= {prefix + "q": q.half(), prefix + "k": k.half(), prefix + "v": v.half()}
    return tensors


def read_inputs(source: str, heads_per_kv: int | None) -> Tensors:
    """Reads a capture as FP16, or makes "local:LENGTH".

    Each query head is repeated until there are `heads_per_kv` for each key/value head.
    """
    kind, _, length = source.partition(":")
    tensors: Tensors = local_inputs(int(length)) if kind == "local" else load_file(source)
    tensors = {name: tensor.half() for name, tensor in tensors.items()}
    copies = heads_per_kv * len(tensors["k"]) // len(tensors["q"]) if heads_per_kv else 1
    for name in {"q", "sample_q"} & tensors.keys():
        tensors[name] = tensors[name].repeat_interleave(copies, 0)
    return tensors


def repeated(tensor: torch.Tensor, heads: int) -> torch.Tensor:
    """On the GPU, with its heads cycled as `tune --inputs` cycles them."""
    return tensor.cuda()[torch.arange(heads) % len(tensor)]
