"""Fits a model's attention to the operator `attention` or `attention_cpu`.

A model may have a head dim that was not tuned, and its own scale. That scale is folded into the
queries, as capture_attention.py does, because a routed row serves only the scale that it was tuned
with.
"""

import math
from pathlib import Path

import tiletune
import torch


class TunedAttention:
    """`path` is a file from `tiletune export --format operators`."""

    def __init__(self, path: Path, max_error: float | None = None) -> None:
        operators = tiletune.load(path, max_error=max_error)
        self.on_gpu = "attention" in operators
        if not self.on_gpu and "attention_cpu" not in operators:
            raise ValueError(f'"{path}" holds no attention kernel')
        self.operator = operators["attention" if self.on_gpu else "attention_cpu"]
        self.head_dims = sorted({shape.get("head_dim", 128) for shape in self.operator.shapes})

    def __call__(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        causal: bool = True,
        scale: float | None = None,
    ) -> torch.Tensor:
        """Each is [batch, heads, length, head_dim]. The last query is level with the last key."""
        own_dim = q.shape[-1]
        head_dim = next((dim for dim in self.head_dims if dim >= own_dim), own_dim)
        ratio = math.sqrt(head_dim) * (own_dim**-0.5 if scale is None else scale)
        q = q if math.isclose(ratio, 1) else q * ratio
        if head_dim > own_dim:  # zeros add nothing to a score
            q, k, v = (torch.nn.functional.pad(x, (0, head_dim - own_dim)) for x in (q, k, v))
        plain = {"window": 0, "score_mod": "none", "mask_mod": "none", "scale": 0.0}
        o = self.operator(q, k, v, causal=causal, **(plain if self.on_gpu else {}))
        return o[..., :own_dim]
