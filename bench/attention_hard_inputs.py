"""Synthetic inputs on which low-precision attention errs in different ways."""

import zlib
from collections.abc import Callable

import torch
from launcher import Tensors

Change = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], None]
KINDS: dict[str, Change] = {}


def kind(change: Change) -> Change:
    """Each changes Gaussian `q`, `k` and `v` in place."""
    KINDS[change.__name__] = change
    return change


@kind
def gaussian(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    pass


@kind
def heavy_tailed(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """Student's t with 3 degrees of freedom."""
    for tensor in (q, k, v):
        tensor /= torch.randn(3, *tensor.shape).square().mean(0).sqrt()


@kind
def local(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """Most of the weight is on nearby keys, so most tiles can be narrowed."""
    _, length, head_dim = q.shape
    angles = torch.outer(torch.arange(length), torch.logspace(0, -2.5, head_dim // 4))
    wave = 2.2 * (128 / head_dim) ** 0.25 * torch.cat([angles.cos(), angles.sin()], 1)
    q[..., : head_dim // 2] += wave
    k[..., : head_dim // 2] += wave


@kind
def needles(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """Local, but two queries, which samples will miss, fetch a large value from far away."""
    local(q, k, v)
    _, length, head_dim = q.shape
    q[..., -1] = k[..., -1] = 0
    q[:, [length - 5, length * 3 // 4], -1] = 3 * head_dim**0.5
    k[:, length // 5, -1] = 10
    v[:, length // 5] *= 40


@kind
def few_tokens(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """Eight tokens recur, so their rounding errors add up and do not cancel."""
    tokens = torch.randint(8, (k.shape[1],))
    k.copy_(k[:, tokens])
    v.copy_(v[:, tokens])


@kind
def drifting_values(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """Even weights on values that change slowly, around a large mean."""
    q *= 0.2
    v.copy_(3 + v.cumsum(1) * (2 / v.shape[1] ** 0.5) + 0.3 * v)


@kind
def two_moods(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """Even weights on long runs of like values, of which a coarse sum drops much."""
    q *= 0.1
    v *= 0.3
    v[:, : v.shape[1] // 2] += 3
    v[:, v.shape[1] // 2 :] += 1


@kind
def level_scores(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """Equal weights all err alike, which moves weight from or to a first key with no value."""
    q.zero_()
    k *= 0.01
    q[..., -1], k[..., -1] = 4, 0
    k[:, 0, -1] = 2 * q.shape[2] ** 0.5
    v.mul_(0.01).add_(1)[:, 0] = 0


@kind
def sharp(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """Scores so large that INT8 confuses their order."""
    q *= 8
    k *= 8


@kind
def loud_key(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """One key that no query wants uses up its tile's range."""
    local(q, k, v)
    q[..., -1] = 2
    k[:, k.shape[1] // 3, -1] = -3000


@kind
def loud_value(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """The last value, which one query sees, uses up FP8's range."""
    v *= 1e-2
    v[:, -1, 0] = 6e4
    q[..., -1], k[:, -1, -1] = 4, -80


@kind
def empty_sink(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """The first key has most of the weight and no value, so the rest make all of the output."""
    q[..., -1], k[..., -1] = 4, 0
    k[:, 0, -1], v[:, 0] = 2.5 * q.shape[2] ** 0.5, 0


def drawn(name: str, heads: int, kv_heads: int, length: int, head_dim: int) -> Tensors:
    torch.manual_seed(zlib.crc32(name.encode()))
    q, k, v = (torch.randn(count, length, head_dim) for count in (heads, kv_heads, kv_heads))
    KINDS[name](q, k, v)
    return {"q": q.half(), "k": k.half(), "v": v.half()}
