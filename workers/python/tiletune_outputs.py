"""Taking the results that a function returns instead of writing them in place."""

from collections.abc import Callable
from typing import Any

from tiletune_calls import Json, Refusal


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


class ReturningCall:
    """The first call, which is never timed, shows which results the function leaves unwritten."""

    def __init__(self, call: Callable[[], object], results: Json, library: Any) -> None:
        self.call, self.results, self.library = call, results, library
        self.keys: dict[str, Any] | None = None

    def __call__(self) -> None:
        returned = self.call() if self.keys is not None else self.first_call()
        for name, key in (self.keys or {}).items():
            result = self.results[name]
            result[...] = part(returned, key).reshape(result.shape)

    def first_call(self) -> object:
        raw = {
            name: array.reshape(-1).view(self.library.uint8) for name, array in self.results.items()
        }
        before = {name: array + 0 for name, array in raw.items()}
        returned = self.call()
        self.keys = {}
        if returned is None:
            return None
        unwritten = [name for name in raw if bool((raw[name] == before[name]).all())]
        for name, key in match(returned, list(raw), unwritten).items():
            shape = getattr(part(returned, key), "shape", None)
            wanted = tuple(self.results[name].shape)
            if shape is None:
                continue
            if [size for size in shape if size != 1] != [size for size in wanted if size != 1]:
                raise Refusal(
                    f'the function returned an array of {tuple(shape)}, but "{name}" is {wanted}'
                )
            self.keys[name] = key
        return returned


def taking_returned(
    calls: list[Any], launches: list[Json], results: Json, library: Any
) -> list[Callable[[], object]]:
    """A launch may return the results that it takes, and the last one also those none takes."""
    taken = [
        [
            argument["tensor"]
            for argument in launch["arguments"]
            if argument.get("tensor") in results
        ]
        for launch in launches
    ]
    if taken:
        taken[-1] += [name for name in results if not any(name in names for names in taken)]
    return [
        ReturningCall(call, {name: results[name] for name in names}, library) if names else call
        for call, names in zip(calls, taken, strict=True)
    ]
