"""The paged cache of a batch, as `cache_append` writes it and `decode_attention` reads it."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

FEWEST_SPARE_TOKENS = 256
SPARE_SHARE = 0.25
CODE_TYPES = {"fp8": torch.float8_e4m3fn, "int8": torch.int8, "int4": torch.uint8}


class Layout(NamedTuple):
    layers: int
    kv_heads: int
    head_dim: int
    dtype: torch.dtype
    device: torch.device
    page: int = 16
    format: str = "wide"
    scale_group: int = 64

    def pools(self) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
        """One page of each of a layer's pools, by the kernels' names for them."""
        page, heads, size = self.page, self.kv_heads, self.head_dim
        if self.format == "wide":
            return dict.fromkeys("kv", ((page, heads, size), self.dtype))
        codes = (page, heads, size // 2 if self.format == "int4" else size), CODE_TYPES[self.format]
        scales: tuple[tuple[int, ...], torch.dtype] = (heads, page, 2), torch.float32
        if self.format == "int4":
            scales = (heads, page, 2, size // self.scale_group, 2), self.dtype
        pools = {"k": codes, "v": codes, "scales": scales}
        return {f"{name}_{self.format}": pool for name, pool in pools.items()}


class Rows(NamedTuple):
    """Where each row's tokens are among the columns of an attention mask. The rest is padding."""

    columns: int
    firsts: list[int]
    counts: list[int]

    def cut(self, columns: int) -> "Rows":
        runs = zip(self.firsts, self.counts, strict=True)
        counts = [max(0, min(count, columns - first)) for first, count in runs]
        firsts = [first if count else 0 for first, count in zip(self.firsts, counts, strict=True)]
        return Rows(columns, firsts, counts)


class Pages:
    """A row's pages are consecutive, so `attention` can read them too. Padding is not stored."""

    def __init__(self, layout: Layout, batch: int) -> None:
        self.layout, self.width = layout, 0
        self.rows = Rows(0, [0] * batch, [0] * batch)
        self.pools: list[dict[str, Tensor]] = [{} for _ in range(layout.layers)]
        self.number_pages()

    @property
    def batch(self) -> int:
        return len(self.rows.counts)

    @property
    def capacity(self) -> int:
        return self.width * self.layout.page

    def number_pages(self) -> None:
        """Follows every change of the pools' addresses, so a new `table` shows one."""
        device = self.layout.device
        table = torch.arange(self.batch * self.width, dtype=torch.int32, device=device)
        self.table = table.view(self.batch, self.width)
        self.first_slots = torch.arange(self.batch, device=device) * self.capacity
        self.lengths = torch.empty(self.batch, dtype=torch.int32, device=device)
        self.set_rows(self.rows)

    def reserve(self, tokens: int) -> None:
        if tokens <= self.capacity:
            return
        spare = max(FEWEST_SPARE_TOKENS, tokens * SPARE_SHARE)
        width = math.ceil((tokens + spare) / self.layout.page)
        for pools in self.pools:
            for name, (page, dtype) in self.layout.pools().items():
                new = torch.zeros(self.batch, width, *page, dtype=dtype, device=self.layout.device)
                if name in pools:
                    new[:, : self.width] = pools[name].view(self.batch, self.width, *page)
                pools[name] = new.flatten(0, 1)
        self.width = width
        self.number_pages()

    def set_rows(self, rows: Rows) -> None:
        self.rows = rows
        self.lengths.copy_(torch.tensor(rows.counts, dtype=torch.int32), non_blocking=True)

    def select(self, indices: Tensor) -> None:
        """As beam search asks. The pools stay where they are if the batch keeps its size."""
        chosen = torch.arange(self.batch)[indices.cpu()]
        in_place, on_device = len(chosen) == self.batch, chosen.to(self.layout.device)
        for pools in self.pools:
            for name, pool in pools.items():
                bytes_ = pool.view(torch.uint8).unflatten(0, (self.batch, -1))[on_device]
                moved = bytes_.flatten(0, 1).view(pool.dtype)
                pools[name] = pool.copy_(moved) if in_place else moved
        firsts, counts = ([own[row] for row in chosen.tolist()] for own in self.rows[1:])
        self.rows = Rows(self.rows.columns, firsts, counts)
        if in_place:
            self.set_rows(self.rows)
        else:
            self.number_pages()

    def arguments(self, layer: int) -> dict[str, Any]:
        """What both kernels take."""
        layout, pages = self.layout, self.batch * self.width
        keys = {"cache": layout.format, "page": layout.page, "scale_group": layout.scale_group}
        keys["pages" if layout.format == "wide" else "narrow_pages"] = pages
        return {**self.pools[layer], **keys, "scale_by": "token", "rotation": 0}

    def read(self, layer: int) -> list[Tensor]:
        """Keys and values, as [batch, capacity, kv_heads, head_dim]. Wide ones are views."""
        layout, pools = self.layout, list(self.pools[layer].values())
        if layout.format != "wide":
            *codes, scales = pools
            pools = [
                self.widen(own, scales[:, :, :, i].transpose(1, 2)) for i, own in enumerate(codes)
            ]
        return [pool.view(self.batch, -1, layout.kv_heads, layout.head_dim) for pool in pools]

    def widen(self, codes: Tensor, scales: Tensor) -> Tensor:
        if self.layout.format != "int4":
            return (codes.float() * scales[..., None]).to(self.layout.dtype).contiguous()
        groups = torch.stack([codes & 15, codes >> 4], -1).view(*scales.shape[:-1], -1)
        values = (groups.float() - 8) * scales[..., :1] + scales[..., 1:]
        return values.flatten(-2).to(self.layout.dtype).contiguous()

    def padded(self, layer: int) -> list[Tensor]:
        """Keys and values as transformers has them: [batch, kv_heads, columns, head_dim]."""
        columns, firsts, counts = self.rows
        both = []
        for stored in self.read(layer):
            own = stored.new_zeros(self.batch, columns, *stored.shape[2:])
            for row, (first, count) in enumerate(zip(firsts, counts, strict=True)):
                own[row, first : first + count] = stored[row, :count]
            both.append(own.transpose(1, 2))
        return both
