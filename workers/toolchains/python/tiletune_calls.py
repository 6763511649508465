"""From a plan's launches to calls of a kernel's functions; shared by compilers and runners."""

import functools
import importlib.util
import math
import os
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

Json = dict[str, Any]

NUMPY_TYPES = {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
    "bool": "bool",
}
TORCH_TYPES = NUMPY_TYPES | {
    "c32": "complex32",
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}


class Refusal(Exception):
    """A fault of the kernel or its spec that needs no traceback."""


def load_module(sources: str, source: str, include_dirs: list[str]) -> ModuleType:
    """Imports the file once, with its neighbours in reach as they are for a script."""
    path = os.path.normpath(os.path.join(sources, source))
    for folder in reversed([os.path.dirname(source), *include_dirs]):
        whole = os.path.normpath(os.path.join(sources, folder))
        if whole not in sys.path:
            sys.path.insert(0, whole)
    for module in list(sys.modules.values()):
        if isinstance(module, ModuleType) and module.__dict__.get("__file__") == path:
            return module
    name = os.path.splitext(os.path.basename(path))[0]
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise Refusal(f'"{source}" is not a Python module; its name must end with .py')
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def find_function(module: ModuleType, name: str) -> Callable[..., object]:
    function: Callable[..., object] | None = getattr(module, name, None)
    if not callable(function):
        raise Refusal(f'"{os.path.basename(str(module.__file__))}" has no function "{name}"')
    return function


def span_of(tensor: Json) -> int:
    """A planned tensor's elements from its first to its last, gaps included."""
    if "layout" not in tensor or not all(tensor["shape"]):
        return math.prod(tensor["shape"])
    steps = zip(tensor["shape"], tensor["layout"]["strides"], strict=True)
    return 1 + sum(int((size - 1) * stride) for size, stride in steps)


def laid_out(span: Any, tensor: Json) -> Any:
    """A planned tensor, as a view of a flat array of its span."""
    if "layout" not in tensor:
        return span.reshape(tensor["shape"])
    strides = tensor["layout"]["strides"]
    if hasattr(span, "as_strided"):
        return span.as_strided(tensor["shape"], strides)
    in_bytes = [stride * span.itemsize for stride in strides]
    return type(span)(tensor["shape"], span.dtype, span, strides=in_bytes)


def frozen(value: object) -> object:
    """JSON's lists stand for tuples."""
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def tensors_taken(arguments: list[Json]) -> list[str]:
    return [
        name
        for one in arguments
        for name in ([one["tensor"]] if "tensor" in one else tensors_taken(one.get("tuple", [])))
    ]


def make_calls(
    module: ModuleType, launches: list[Json], array: Callable[[str], object], config: Json
) -> list["functools.partial[object]"]:
    """`array` gives the tensor of a name."""

    def operand(argument: Json) -> object:
        if "tuple" in argument:
            return tuple(map(operand, argument["tuple"]))
        return array(argument["tensor"]) if "tensor" in argument else frozen(argument["value"])

    config = {name: frozen(value) for name, value in config.items()}
    return [
        functools.partial(
            find_function(module, launch["function"]), *map(operand, launch["arguments"]), **config
        )
        for launch in launches
    ]


def explain(error: BaseException, sources: str) -> str:
    """The error and its causes, and then the lines of the kernel's own files that led to it."""
    if isinstance(error, Refusal):
        return str(error)
    lines = traceback.format_exception_only(error)
    cause = error.__cause__
    while cause is not None and len(lines) < 40:
        lines += traceback.format_exception_only(cause)
        cause = cause.__cause__
    root = os.path.normpath(sources)
    while os.path.basename(root) == "@":  # sources may lie above the spec's folder
        root = os.path.dirname(root)
    frames = traceback.extract_tb(error.__traceback__)
    lines += traceback.format_list([frame for frame in frames if frame.filename.startswith(root)])
    return "".join(lines).replace(os.path.normpath(sources) + "/", "")
