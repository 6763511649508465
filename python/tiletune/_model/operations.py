"""The steps of a layer that have no matrix of weights. Each runs in PyTorch if no row serves it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tiletune._model.kernels import TunedKernels

# The kernels' names for transformers' classes.
ACTIVATIONS = {
    "SiLU": "swiglu",
    "SiLUActivation": "swiglu",
    "GELUActivation": "gelu_erf",
    "GELUTanh": "gelu",
    "NewGELUActivation": "gelu",
    "PytorchGELUTanh": "gelu",
}
PROMPT_SOFT_CAP = 50  # the only one that `attention` has


class Norm:
    def __init__(self, module: torch.nn.Module, add_one: bool, kernels: TunedKernels) -> None:
        self.weight, self.kernels = module.weight.detach(), kernels
        epsilon = module.eps if add_one else module.variance_epsilon
        self.keys = {"epsilon": float(epsilon), "add_one": int(add_one)}

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        """Any addend is first added into `x`."""
        if addend is not None:
            given = {"x": addend, "residual_stream": x, "weight": self.weight, **self.keys}
            if call := self.kernels.find("rmsnorm", "add_rms_norm", **given):
                return call()
            x += addend
        if call := self.kernels.find("rmsnorm", "rms_norm", x=x, weight=self.weight, **self.keys):
            return call()
        gain = self.weight.float() + self.keys["add_one"]
        return functional.rms_norm(x.float(), gain.shape, gain, self.keys["epsilon"]).to(x.dtype)


class Gate:
    """activation(gate) × up, where each row holds the gate and then the up projection."""

    def __init__(self, module: torch.nn.Module, kernels: TunedKernels) -> None:
        self.module, self.kernels = module, kernels
        self.activation = ACTIVATIONS.get(type(module).__name__)
        self.kernel = "swiglu" if self.activation == "swiglu" else "geglu"
        self.keys = {} if self.kernel == "swiglu" else {"activation": self.activation}

    def __call__(self, both: Tensor) -> Tensor:
        if not self.activation:
            self.kernels.leave("nonlinearity", f"no kernel does {type(self.module).__name__}")
        elif call := self.kernels.find(self.kernel, self.kernel, gate=both, packed=1, **self.keys):
            return call()
        gate, up = both.float().chunk(2, -1)
        return (self.module(gate) * up).to(both.dtype)


class Angles(NamedTuple):
    """As `rope` and `cache_append` take them. Each token of the pass has its own row."""

    positions: Tensor
    cos_sin: Tensor


def rotate(kernels: TunedKernels, q: Tensor, k: Tensor, angles: Angles) -> None:
    """In place. Both are [tokens, heads, head_dim]."""
    keys = {"rotary_dim": q.shape[-1], "interleaved": 0}
    if call := kernels.find("rope", "rope", q=q, k=k, **angles._asdict(), **keys):
        call()
        return
    cos, sin = angles.cos_sin[:, None].chunk(2, -1)
    for heads in (q, k):
        first, second = heads.float().chunk(2, -1)
        heads.copy_(torch.cat([first * cos - second * sin, second * cos + first * sin], -1))


class Scores(NamedTuple):
    """How a layer's attention scores its keys. As in the kernels, 0 is the usual value or none."""

    scale: float
    window: int
    soft_cap: float


def attend_in_torch(
    q: Tensor, k: Tensor, v: Tensor, scores: Scores, lengths: Tensor | None = None
) -> Tensor:
    """All are [batch, tokens, heads, head_dim]. `lengths` counts each row's keys, if not all."""
    q, k, v = (one.transpose(1, 2) for one in (q, k, v))
    queries, keys, scale = q.shape[2], k.shape[2], scores.scale or q.shape[-1] ** -0.5
    seen = None
    if lengths is not None or queries != keys or 0 < scores.window < keys or scores.soft_cap:
        ends = keys if lengths is None else lengths[:, None, None, None]
        places = torch.arange(-queries, 0, device=q.device)[:, None] + ends
        distance = places - torch.arange(keys, device=q.device)
        seen = (distance >= 0) & (distance < (scores.window or keys))
    if not scores.soft_cap:
        return functional.scaled_dot_product_attention(
            q, k, v, seen, is_causal=seen is None, scale=scale, enable_gqa=True
        ).transpose(1, 2)
    k, v = (one.repeat_interleave(q.shape[1] // k.shape[1], 1) for one in (k, v))
    capped = scores.soft_cap * torch.tanh((q @ k.mT).float() * (scale / scores.soft_cap))
    return (capped.where(seen, -torch.inf).softmax(-1).to(v.dtype) @ v).transpose(1, 2)


def attend(kernels: TunedKernels, o: Tensor, q: Tensor, k: Tensor, v: Tensor, how: Scores) -> None:
    """Causal attention into `o`. All are [batch, tokens, heads, head_dim], with any strides."""
    (batch, length, heads, _), (_, keys, kv_heads, _) = q.shape, k.shape
    if how.soft_cap not in (0, PROMPT_SOFT_CAP):
        kernels.leave("attention", f"its soft cap must be {PROMPT_SOFT_CAP}")
    elif call := kernels.find(
        "attention",
        "attention",
        q=q.transpose(1, 2),
        k=k.transpose(1, 2),
        v=v.transpose(1, 2),
        o=o.transpose(1, 2),
        batch=batch,
        heads=heads,
        kv_heads=kv_heads,
        length=length,
        kv_length=0 if keys == length else keys,
        causal=1,
        window=how.window if how.window < keys else 0,
        scale=how.scale,
        score_mod="soft_cap" if how.soft_cap else "none",
        mask_mod="none",
    ):
        call()
        return
    o.copy_(attend_in_torch(q, k, v, how))
