"""Puts pages inside transformers' own cache object, so that all its users keep working."""

from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer

from tiletune._model.pages import Pages


class PagedLayer(DynamicLayer):  # type: ignore[misc]
    """The layers share their rows, so the first makes each change of the batch for all."""

    is_initialized = True

    def __init__(self, pages: Pages, index: int) -> None:
        self.pages, self.index = pages, index
        self.dtype, self.device = pages.layout.dtype, pages.layout.device

    @property
    def keys(self) -> Tensor:
        return self.pages.padded(self.index)[0]

    @property
    def values(self) -> Tensor:
        return self.pages.padded(self.index)[1]

    def become_dynamic(self) -> None:
        keys, values = self.pages.padded(self.index)
        del self.pages, self.index
        self.__class__ = DynamicLayer
        self.__dict__.update(keys=keys, values=values, is_initialized=True)

    def update(self, *arguments: Any, **options: Any) -> Any:
        """Only PyTorch's layers call this, and from here on they have the sequence."""
        self.become_dynamic()
        return self.update(*arguments, **options)

    def reset(self) -> None:
        self.pages.set_rows(self.pages.rows.cut(0))

    def get_seq_length(self) -> int:
        return self.pages.rows.columns

    def crop(self, tokens: int) -> None:
        """A negative number is the tokens to remove, and a positive one is those to keep."""
        if tokens and not self.index:
            columns = self.pages.rows.columns
            kept = min(tokens, columns) if tokens > 0 else max(0, columns + tokens)
            self.pages.set_rows(self.pages.rows.cut(kept))

    def batch_select_indices(self, indices: Tensor) -> None:
        if not self.index:
            self.pages.select(torch.as_tensor(indices))

    reorder_cache = batch_select_indices

    def batch_repeat_interleave(self, repeats: int) -> None:
        self.batch_select_indices(torch.arange(self.pages.batch).repeat_interleave(repeats))


def pages_in(cache: Any) -> Pages | None:
    first = cache.layers[0] if cache is not None and cache.layers else None
    return first.pages if isinstance(first, PagedLayer) else None


def can_take_pages(cache: Any) -> bool:
    return type(cache) is DynamicCache and not cache.offloading and not cache.get_seq_length()


def give_pages(cache: Any, pages: Pages) -> None:
    cache.layers = [PagedLayer(pages, index) for index in range(pages.layout.layers)]
