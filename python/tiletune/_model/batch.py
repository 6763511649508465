"""The tokens of one pass, without their padding, and how each layer's attention serves them."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from tiletune._errors import NotTuned
from tiletune._model.kernels import TunedKernels
from tiletune._model.operations import Angles, Scores, attend, attend_in_torch, rotate
from tiletune._model.pages import Pages, Rows

MOST_DECODED_QUERIES = 16


def read_mask(mask: Tensor | None, batch: int, columns: int) -> Rows | None:
    """None unless all padding is on the left. Any other has outputs, which callers may read."""
    if mask is None:
        return Rows(columns, [0] * batch, [columns] * batch)
    if not isinstance(mask, Tensor) or mask.shape != (batch, columns):
        return None
    real = mask.bool().byte()
    firsts, counts = torch.stack([real.argmax(1), real.sum(1)]).tolist()
    if any(count and first + count != columns for first, count in zip(firsts, counts, strict=True)):
        return None
    return Rows(columns, firsts, counts)


class Batch:
    """`after` is `before` with the pass's tokens. The pages, if any, have room for them."""

    def __init__(
        self, kernels: TunedKernels, pages: Pages | None, before: Rows, after: Rows
    ) -> None:
        self.kernels, self.pages, self.before, self.after = kernels, pages, before, after
        self.columns = after.columns - before.columns
        self.new = [end - old for old, end in zip(before.counts, after.counts, strict=True)]
        self.is_padded = any(count != self.columns for count in self.new)
        self.is_decoding = (
            bool(before.columns) and not self.is_padded and self.columns <= MOST_DECODED_QUERIES
        )

    @functools.cached_property
    def real_places(self) -> Tensor:
        """Where the tokens are in the flattened [batch, columns]."""
        runs = []
        for row, (first, count) in enumerate(zip(self.after.firsts, self.new, strict=True)):
            start = row * self.columns + max(0, first - self.before.columns)
            runs.append(torch.arange(start, start + count))
        return torch.cat(runs)

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat[self.real_places] if self.is_padded else flat

    def unpack(self, packed: Tensor) -> Tensor:
        if self.is_padded:
            padded = packed.new_zeros(len(self.new) * self.columns, packed.shape[1])
            padded[self.real_places] = packed
            packed = padded
        return packed.view(len(self.new), self.columns, -1)

    def take_slots(self) -> None:
        """Without padding this is all done on the device, so a CUDA graph can repeat it."""
        if not self.pages:
            return
        starts, device = self.pages.first_slots + self.pages.lengths, self.pages.layout.device
        if self.is_padded:
            new = torch.tensor(self.new, device=device)
            offsets = torch.arange(self.columns, device=device)
            self.slots = (starts[:, None] + offsets)[offsets < new[:, None]]
            self.pages.lengths += new
            return
        if self.columns > 1:
            starts = (starts[:, None] + torch.arange(self.columns, device=device)).flatten()
        self.slots = starts
        self.pages.lengths += self.columns

    def append(self, pages: Pages, layer: int, qkv: list[Tensor], angles: Angles) -> Tensor:
        """Gives the queries after RoPE."""
        (q, k, v), is_wide = qkv, pages.layout.format == "wide"
        given: dict[str, Any] = {"slots" if is_wide else "narrow_slots": self.slots}
        given |= angles._asdict() | pages.arguments(layer)
        given |= {"q": q, "new_k": k, "new_v": v, "rotary_dim": q.shape[-1], "interleaved": 0}
        if call := self.kernels.find("cache_append", "cache_append", routed=0, **given):
            return call()
        if not is_wide:
            raise NotTuned(self.kernels.left["cache_append"])
        rotate(self.kernels, q, k, angles)
        for pool, new in zip(pages.pools[layer].values(), (k, v), strict=True):
            pool.flatten(0, 1).index_copy_(0, self.slots, new)
        return q

    def decode(self, pages: Pages, layer: int, q: Tensor, scores: Scores) -> Tensor:
        q = q.unflatten(0, (-1, self.columns)).contiguous()
        table = "block_table" if pages.layout.format == "wide" else "narrow_table"
        given = {"q": q, "lengths": pages.lengths, table: pages.table, "width": pages.width}
        given |= pages.arguments(layer) | scores._asdict()
        # These only choose the row. Rounding keeps a new length from planning the call again.
        given |= {"length": pages.capacity, "spread": self.spread}
        given |= {"sink_pages": 0, "recent_pages": 0}
        if call := self.kernels.find("decode_attention", "decode_attention", **given):
            return call()
        k, v = pages.read(layer)
        return attend_in_torch(q, k, v, scores, pages.lengths)

    @functools.cached_property
    def spread(self) -> float:
        return float(2 ** ((max(self.after.counts) // min(self.after.counts)).bit_length() - 1))

    def groups(self) -> Iterator[tuple[slice, slice, int]]:
        """The rows, their tokens and their count of keys, for each call of attention."""
        if len(set(self.new)) == len(set(self.after.counts)) == 1:
            yield slice(0, len(self.new)), slice(None), self.after.counts[0]
            return
        start = 0
        for row, (count, keys) in enumerate(zip(self.new, self.after.counts, strict=True)):
            if count:
                yield slice(row, row + 1), slice(start, start := start + count), keys

    def attend(self, layer: int, qkv: list[Tensor], angles: Angles, scores: Scores) -> Tensor:
        """Each of the three is [tokens, heads, head_dim], and so is the result."""
        (q, k, v), pages, cached = qkv, self.pages, None
        if pages:
            turned = self.append(pages, layer, qkv, angles)
            if self.is_decoding:
                return self.decode(pages, layer, turned, scores).reshape(q.shape)
            if pages.layout.format == "wide" or self.before.columns:
                q, cached = turned, pages.read(layer)
        if not cached:
            rotate(self.kernels, q, k, angles)
        o = torch.empty(q.shape, dtype=q.dtype, device=q.device)
        for rows, tokens, keys in self.groups():
            own = [one[tokens].unflatten(0, (rows.stop - rows.start, -1)) for one in (o, q, k, v)]
            if cached:
                own[2:] = (one[rows, :keys] for one in cached)
            attend(self.kernels, own[0], own[1], own[2], own[3], scores)
        return o
