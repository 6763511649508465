"""The spec's keys for example arrays that are views."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

ALIGNMENT = 256  # bytes, of the buffers in which tiletune lays tensors out


class View(NamedTuple):
    """All but `strides` count bytes."""

    storage: int  # the address of the allocation
    start: int  # within that
    end: int
    element: int
    strides: list[int]
    is_dense: bool


def view_of(name: str, array: Any) -> View:
    if hasattr(array, "data_ptr"):
        element, strides, is_dense = array.element_size(), [*array.stride()], array.is_contiguous()
        storage, address = array.untyped_storage().data_ptr(), array.data_ptr()
    else:
        element, is_dense, owner = array.itemsize, array.flags.c_contiguous, array
        while hasattr(getattr(owner, "base", None), "__array_interface__"):
            owner = owner.base
        storage, address = (one.__array_interface__["data"][0] for one in (owner, array))
        if not is_dense and any(stride < 0 or stride % element for stride in array.strides):
            raise ValueError(
                f"{name} has a negative stride, or one that is not in whole elements; "
                f"pass {name}.copy()"
            )
        strides = [max(stride, 0) // element for stride in array.strides]
    steps = zip(array.shape, strides, strict=True)
    span = 1 + sum((size - 1) * stride for size, stride in steps) if all(array.shape) else 0
    start = address - storage
    return View(storage, start, start + span * element, element, strides, is_dense)


def overlapping_groups(views: Mapping[str, View]) -> list[list[str]]:
    groups: list[list[str]] = []
    storage, end = None, 0
    for name in sorted(views, key=views.__getitem__):
        view = views[name]
        if view.storage != storage or view.start >= end:
            groups.append([])
            storage, end = view.storage, 0
        groups[-1].append(name)
        end = max(end, view.end)
    return groups


def layouts_of(arrays: Mapping[str, Any], written: Collection[str]) -> dict[str, dict[str, Any]]:
    """Inputs get a shared buffer only with a result. Otherwise an example that passes one array
    twice would make every later call do so."""
    views = {name: view_of(name, array) for name, array in arrays.items()}
    layouts: dict[str, dict[str, Any]] = {name: {} for name in views}
    for group in overlapping_groups(views):
        is_shared = len(group) > 1 and any(name in written for name in group)
        for name in group:
            view, layout = views[name], layouts[name]
            base = (views[group[0]] if is_shared else view).start // ALIGNMENT * ALIGNMENT
            if is_shared:
                layout["buffer"] = group[0]
            if not view.is_dense:
                layout["strides"] = view.strides
            if layout and view.start > base:
                layout["offset"] = (view.start - base) // view.element
    return layouts
