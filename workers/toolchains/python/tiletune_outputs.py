"""Taking the results that a function returns instead of writing them in place."""

from collections.abc import Callable
from typing import Any

from tiletune_calls import Json, Refusal, tensors_taken


def match(returned: object, names: list[str], unwritten: list[str]) -> dict[str, Any]:
    """For each result that was returned, its key in what was; None if that is the array itself."""
    if isinstance(returned, dict):
        return {name: name for name in unwritten if name in returned}
    keys = list(range(len(returned))) if isinstance(returned, tuple | list) else [None]
    order = names if len(keys) == len(names) else unwritten
    if len(keys) != len(order):
        return {}
    return {name: key for name, key in zip(order, keys, strict=True) if name in unwritten}


def part(returned: Any, key: object) -> Any:
    return returned if key is None else returned[key]


def address(array: Any) -> int:
    if hasattr(array, "data_ptr"):
        return int(array.data_ptr())
    return int(getattr(array, "__array_interface__", {"data": [0]})["data"][0])


class ReturningCall:
    """The first call, which is never timed, shows which results the function leaves unwritten."""

    def __init__(
        self, call: Callable[[], object], results: Json, library: Any, is_last: bool
    ) -> None:
        self.call, self.results, self.library = call, results, library
        self.is_last = is_last  # so no other launch will write what this one leaves
        self.keys: dict[str, Any] | None = None

    def __call__(self) -> None:
        returned = self.call() if self.keys is not None else self.first_call()
        for name, key in (self.keys or {}).items():
            result = self.results[name]
            array = part(returned, key).reshape(result.shape)
            result[...] = array.detach() if hasattr(array, "detach") else array

    def copy_bytes(self, array: Any) -> Any:
        if hasattr(array, "clone"):
            dense = array.clone(memory_format=self.library.contiguous_format)
        else:
            dense = array.copy()
        return dense.reshape(-1).view(self.library.uint8)

    def first_call(self) -> object:
        before = {name: self.copy_bytes(array) for name, array in self.results.items()}
        returned = self.call()
        self.keys = {}
        if returned is None:
            return None
        unwritten = [
            name
            for name, array in self.results.items()
            if bool((self.copy_bytes(array) == before[name]).all())
        ]
        own = {address(array) for array in self.results.values()}
        for name, key in match(returned, list(before), unwritten).items():
            array, wanted = part(returned, key), tuple(self.results[name].shape)
            if not hasattr(array, "shape") or address(array) in own:
                continue
            shape = tuple(array.shape)
            if [size for size in shape if size != 1] == [size for size in wanted if size != 1]:
                self.keys[name] = key
            elif self.is_last:
                raise Refusal(
                    f'the function returned an array of {shape}, but "{name}" is {wanted}'
                )
        return returned


def taking_returned(
    calls: list[Any], launches: list[Json], results: Json, library: Any
) -> list[Callable[[], object]]:
    """A launch may return the results that it takes, and the last one also those none takes."""
    taken = [
        [name for name in tensors_taken(launch["arguments"]) if name in results]
        for launch in launches
    ]
    if taken:
        taken[-1] += [name for name in results if not any(name in names for names in taken)]
    return [
        ReturningCall(call, {name: results[name] for name in names}, library, call is calls[-1])
        if names
        else call
        for call, names in zip(calls, taken, strict=True)
    ]
