"""One kernel of an exported file: from a call's tensors to its shape, outputs and row."""

import math
import shlex
import types
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from tiletune._errors import BAD_INPUT, Error, NotTuned
from tiletune._runtime import Json, ask
from tiletune._types import LIBRARY_NAMES, type_name

Tensors = Mapping[str, torch.Tensor]


class Choice(NamedTuple):
    """What a call would run."""

    shape: Json
    config: Json
    match: str  # "exact", "nearest shape", "same architecture" or "default"
    error_measured: bool  # on this very shape


class Output(NamedTuple):
    name: str
    sizes: list[Any]  # symbolic while PyTorch traces
    dtype: torch.dtype
    is_used: bool
    strides: list[int] | None = None  # if the spec gives them or an offset
    offset: int = 0

    def allocate(self, make: Any, device: torch.device) -> torch.Tensor:
        """`make` is `torch.empty` or `torch.zeros`."""
        if self.strides is None:
            return make(self.sizes, dtype=self.dtype, device=device)
        steps = zip(self.sizes, self.strides, strict=True)
        span = 1 + sum((size - 1) * stride for size, stride in steps) if all(self.sizes) else 0
        storage = make(self.offset + span, dtype=self.dtype, device=device)
        return storage.as_strided(self.sizes, self.strides, self.offset).detach()


def torch_type(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, LIBRARY_NAMES[name])
    return dtype


def example_size(size: Any) -> int:
    """A size that may be symbolic, as it is in the call being traced. It sets no guard."""
    hint = size.node.hint if isinstance(size, torch.SymInt) else size
    return int(size if hint is None else hint)


def describe(tensors: Tensors) -> Json:
    return {
        name: {
            "type": type_name(tensor.dtype),
            "shape": [*map(example_size, tensor.shape)],
            "strides": [*map(example_size, tensor.stride())],
        }
        for name, tensor in tensors.items()
    }


class Kernel:
    def __init__(self, description: Json, max_error: float | None) -> None:
        self.description, self.max_error = description, max_error
        self.name: str = description["name"]
        self.tensors: Json = description["tensors"]
        self.inputs = [name for name, one in self.tensors.items() if one["role"] != "output"]
        self.outputs = [name for name, one in self.tensors.items() if one["role"] == "output"]
        self.updated = [name for name, one in self.tensors.items() if one["role"] == "inout"]
        self.tuned_types = [name for name, one in self.tensors.items() if one["type_is_tuned"]]
        self.keys: Json = description["example_shape"]
        self.saved: dict[str, str] = description.get("saved", {})  # output → the key of its `when`
        # The module that `tiletune export --format python` writes.
        self.table = types.ModuleType(f"{self.name}_tuned")
        exec(description["lookup"], self.table.__dict__)
        self.row_numbers = {id(row): index for index, row in enumerate(self.table.TABLE["rows"])}
        self.devices: dict[int, Json] = {}

    def ask(self, question: str, **request: object) -> Any:
        try:
            return ask(question, kernel=self.description["kernel"], **request)
        except Error as error:
            kind = NotTuned if error.status == BAD_INPUT else Error
            raise kind(f"{self.name}: {error}", error.status) from None

    def least_tuned(self, key: str) -> Any:
        return min(target["shape"][key] for target in self.table.TABLE["targets"])

    def common_device(self, tensors: Tensors) -> torch.device:
        if not tensors:
            raise NotTuned(f"{self.name} takes the tensors {', '.join(self.inputs)}")
        (first, device), *others = ((name, tensor.device) for name, tensor in tensors.items())
        for name, other in others:
            if other != device:
                raise NotTuned(f"{self.name}: {first} is on {device}, but {name} is on {other}")
        if device.type not in (self.description["device"], "meta"):
            raise NotTuned(
                f"{self.name} was tuned for {self.description['device']}, but {first} is on "
                f"{device}; move it, or tune a kernel for that device"
            )
        return device

    def infer(self, tensors: Tensors, keys: Json) -> tuple[Json, list[Output]]:
        answer = self.ask("infer", tensors=describe(tensors), keys=keys)
        outputs = [self.output(name, one, tensors) for name, one in answer["outputs"].items()]
        if not set(self.tuned_types).isdisjoint(self.outputs) and self.has_work(tensors, outputs):
            _, request = self.choose(answer["shape"], tensors)
            chosen = self.ask("types", **request)
            outputs = [
                one._replace(dtype=torch_type(chosen[one.name])) if one.name in chosen else one
                for one in outputs
            ]
        return answer["shape"], outputs

    def has_work(self, tensors: Tensors, outputs: list[Output]) -> bool:
        """False if every result is empty. A missing one is reported later."""
        results = [output.sizes for output in outputs if output.is_used]
        results += [tensors[name].shape for name in self.updated if name in tensors]
        return not results or any(all(map(example_size, sizes)) for sizes in results)

    def output(self, name: str, inferred: Json, tensors: Tensors) -> Output:
        dtype = torch_type(inferred["type"])
        if inferred["shape"] is None:
            return Output(name, [0], dtype, is_used=False)
        sizes = self.sizes(name, inferred["shape"], tensors)
        if "layout" not in inferred:
            return Output(name, sizes, dtype, is_used=True)
        for tensor in tensors.values():  # the strides may depend on any of these
            list(map(int, (*tensor.shape, *tensor.stride())))
        layout, sizes = inferred["layout"], [*map(int, sizes)]
        strides = layout["strides"]
        if len(strides) > len(inferred["shape"]):  # its first dimension is split
            sizes = layout["shape"]
        while len(strides) < len(sizes):
            strides = [strides[0] * sizes[-len(strides)], *strides]
        return Output(name, sizes, dtype, True, strides, layout["offset"])

    def input_sizes(self, tensors: Tensors) -> list[tuple[Json, list[Any]]]:
        """Each size in the spec, with those of the tensor that it stands for."""
        found = []
        for name in filter(tensors.__contains__, self.inputs):
            formulas, sizes = self.tensors[name]["sizes"], list(tensors[name].shape)
            folded = len(sizes) - len(formulas) + 1
            groups = [sizes[:folded], *([size] for size in sizes[folded:])]
            found += list(zip(formulas, groups, strict=False))
        return found

    def specialise(self, tensors: Tensors, keys: list[str]) -> None:
        """Has PyTorch trace again when a size changes that these keys may have come from."""
        for formula, sizes in self.input_sizes(tensors):
            if formula["text"] in keys or formula["keys"] != [formula["text"]]:
                list(map(int, sizes))

    def sizes(self, name: str, inferred: list[int], tensors: Tensors) -> list[Any]:
        """A size that is written as an input's is taken from it, so it may be symbolic. An output
        also keeps the leading dimensions that were folded in that input."""
        given = self.input_sizes(tensors)
        sizes: list[Any] = []
        for formula, size in zip(self.tensors[name]["sizes"], inferred, strict=True):
            same = [own for other, own in given if other == formula and formula["keys"]]
            if same and (len(same[0]) == 1 or not sizes):
                sizes += same[0]
                continue
            if formula["keys"]:
                self.specialise(tensors, formula["keys"])
            sizes.append(size)
        return sizes

    def target(self, shape: Json, ordinal: int) -> Json:
        if ordinal not in self.devices:
            self.devices[ordinal] = self.ask("device", ordinal=ordinal)
        return {"shape": shape, "ordinal": ordinal, "device": self.devices[ordinal]}

    def choose(self, shape: Json, tensors: Tensors) -> tuple[Choice, Json]:
        """Also gives the request that prepares that choice. Where a configuration chooses an
        input's type, a slower and more exact row may take the type that the fastest does not."""
        ordinal = self.common_device(tensors).index or 0
        choice, request = self.look_up(shape, ordinal, self.max_error)
        mismatch = first = self.find_wrong_type(tensors, choice, request)
        while mismatch:
            error = self.table.TABLE["rows"][request["row"]]["error"] if request["row"] >= 0 else 0
            if not error:
                raise NotTuned(first)
            try:
                choice, request = self.look_up(shape, ordinal, math.nextafter(error, 0))
            except NotTuned:
                raise NotTuned(first) from None
            mismatch = self.find_wrong_type(tensors, choice, request)
        return choice, request

    def find_wrong_type(self, tensors: Tensors, choice: Choice, request: Json) -> str:
        stored = self.ask("types", **request) if self.tuned_types else {}
        for name, tensor in tensors.items():
            if name in stored and tensor.dtype != torch_type(stored[name]):
                config = " ".join(f"{key}={value}" for key, value in choice.config.items())
                return (
                    f"{self.name}: {name} has the type {type_name(tensor.dtype)}, but {config} "
                    f"stores it as {stored[name]}; convert it with "
                    f".to({torch_type(stored[name])}), or tune with only its type among the values"
                )
        return ""

    def look_up(self, shape: Json, ordinal: int, budget: float | None) -> tuple[Choice, Json]:
        target = self.target(shape, ordinal)
        objections = []

        def usable(row: Json | None) -> bool:
            objection = self.ask("objection", row=self.row_numbers.get(id(row), -1), **target)
            objections.append(objection)
            return objection is None

        device = self.table.Device(*map(target["device"].get, ("name", "capability", "sm_count")))
        match = self.table.lookup(shape, budget, device, usable)
        if match is None or not usable(match.row):
            raise self.not_tuned(shape, device.name, next(filter(None, objections), None))
        choice = Choice(shape, match.config, match.kind, match.error_measured)
        return choice, {"row": self.row_numbers.get(id(match.row), -1), **target}

    def not_tuned(self, shape: Json, device: str, objection: str | None) -> NotTuned:
        settings = ",".join(f"{key}={value}" for key, value in shape.items())
        command = ["tiletune", "tune", self.name, *(["--shape", settings] if shape else [])]
        budget = self.max_error
        if budget is None:
            budget = self.table.default_budget(shape)
        else:
            command += ["--max-error", f"{budget:g}"]
        why = f" (one is near, but {objection})" if objection else ""
        return NotTuned(
            f"{self.name} has no row for this shape on {device} with an error of at most "
            f"{budget:g}{why}; tune it with `{shlex.join(command)}`, or its spec's path"
        )
