"""Writes the spec of a Python function, from an example of its arguments."""

import hashlib
import importlib
import inspect
import json
import os
import struct
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tiletune._command import Connection
from tiletune._example_layouts import layouts_of
from tiletune._function_source import Module, plain_function
from tiletune._types import type_name

FUNCTION_OPTIONS = ("example", "space", "reference", "outputs", "constraints", "default")
# Several times the rounding error of a long sum in each type.
USUAL_ERRORS = {"f64": 1e-12, "f32": 1e-5, "f16": 2e-3, "bf16": 1.6e-2}
USUAL_ERRORS |= {"c128": 1e-12, "c64": 1e-5, "c32": 2e-3}
FILE_TYPES = {"f8e4m3": "F8_E4M3", "f8e5m2": "F8_E5M2"}


def is_array(value: object) -> bool:
    return hasattr(value, "dtype") and (
        hasattr(value, "data_ptr") or bool(getattr(value, "ndim", 0))
    )


def copy_of(array: Any) -> Any:
    return array.detach().clone() if hasattr(array, "data_ptr") else array.copy()


def bytes_of(array: Any) -> bytes:
    if not hasattr(array, "data_ptr"):
        return bytes(array.tobytes())
    torch = importlib.import_module("torch")
    dense = array.detach().cpu().clone(memory_format=torch.contiguous_format).reshape(-1)
    return bytes(dense.view(torch.uint8).numpy())


def as_safetensors(arrays: Mapping[str, Any]) -> bytes:
    header, parts, end = {}, [], 0
    for name, array in arrays.items():
        parts.append(bytes_of(array))
        own = type_name(array.dtype)
        header[name] = {
            "dtype": FILE_TYPES.get(own, own.upper()),
            "shape": [*array.shape] or [1],
            "data_offsets": [end, end := end + len(parts[-1])],
        }
    text = json.dumps(header).encode()
    return b"".join([struct.pack("<Q", len(text)), text, *parts])


def taken_by(function: Callable[..., object], example: Mapping[str, Any]) -> list[str]:
    """So a reference can return the result that the kernel writes into an argument."""
    parameters = inspect.signature(function).parameters
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    return [name for name in example if takes_all or name in parameters]


def describe_tensors(
    example: Mapping[str, Any], reference: Callable[..., object], outputs: Sequence[str]
) -> dict[str, Any]:
    """One run of the reference shows what is written and what is returned."""
    copies = {name: copy_of(value) for name, value in example.items() if is_array(value)}
    returned = reference(
        **{name: copies.get(name, example[name]) for name in taken_by(reference, example)}
    )
    for name in outputs:
        if name not in copies:
            raise ValueError(f'outputs: the example has no tensor "{name}"')
    arrays, roles = dict(copies), {}
    for name, array in copies.items():
        is_written = bytes_of(array) != bytes_of(example[name])
        roles[name] = "output" if name in outputs else "inout" if is_written else "input"
    results = returned if isinstance(returned, tuple | list) else [returned]
    fresh = [one for one in results if hasattr(one, "dtype")]
    if outputs or all(any(one is copy for copy in copies.values()) for one in fresh):
        fresh = []
    elif len(fresh) < len(results):
        raise ValueError("the reference must return only arrays")
    names = [f"result{index or ''}" for index in range(len(fresh))]
    arrays |= dict(zip(names, fresh, strict=True))
    roles |= dict.fromkeys(names, "output")
    if set(roles.values()) <= {"input"}:
        raise ValueError("the reference neither returns an array nor changes one")
    tensors: dict[str, Any] = {
        name: {"type": type_name(array.dtype), "shape": [*array.shape] or [1], "role": roles[name]}
        for name, array in arrays.items()
    }
    for name, tensor in tensors.items():
        if tensor["role"] != "output" and all(tensor["shape"]):
            tensor["fill"] = {"file": "example.safetensors", "key": name}
    return tensors


def write_module(
    function: Callable[..., object],
    reference: Callable[..., object],
    example: Mapping[str, Any],
) -> str:
    """Its entries take the tensors in the spec's order, and pass all arguments on by name."""
    module = Module()
    module.bind("tiletune_kernel", function)
    module.bind("tiletune_reference", reference)
    passed = {}
    for name, value in example.items():
        if is_array(value):
            passed[name] = name if value.ndim else f"{name}.reshape(())"
        else:
            passed[name] = f"tiletune_argument_{name}"
            module.bind(passed[name], value.item() if hasattr(value, "item") else value)
    tensors = ", ".join(name for name in example if is_array(example[name]))
    for entry, own in (("kernel", function), ("reference", reference)):
        arguments = "".join(f"{name}={passed[name]}, " for name in taken_by(own, example))
        module.statements.append(
            f"def tiletune_call_{entry}({tensors}, **tiletune_config):\n"
            f"    return tiletune_{entry}({arguments}**tiletune_config)"
        )
    return module.source()


def store(files: dict[str, bytes]) -> Path:
    """The campaign reads the example from here when it is resumed or a trial is repeated."""
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:20]
    home = Path(Connection().run("internal", "home").removesuffix("\n"))
    folder = home / "functions" / digest
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        if not (folder / name).exists():
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.write(content)
            os.replace(draft.name, folder / name)
    return folder


def write_function_spec(
    function: Callable[..., object],
    example: Mapping[str, Any] | None = None,
    space: Mapping[str, Any] | None = None,
    reference: Callable[..., object] | None = None,
    outputs: Sequence[str] = (),
    constraints: Sequence[str] = (),
    default: Mapping[str, Any] | None = None,
    max_error: float | None = None,
) -> Path:
    if not isinstance(example, Mapping) or space is None or reference is None:
        raise TypeError(
            "a function needs `example` (its arguments, by name), `space` and `reference`"
        )
    arrays = {name: value for name, value in example.items() if is_array(value)}
    places = {(hasattr(one, "data_ptr"), getattr(one, "is_cuda", False)) for one in arrays.values()}
    if len(places) != 1:
        raise ValueError("the example needs arrays, all of one library and on one kind of device")
    ((is_torch, is_cuda),) = places
    values = {name: list(values) for name, values in space.items()}
    tensors = describe_tensors(example, reference, outputs)
    written = [name for name, tensor in tensors.items() if tensor["role"] != "input"]
    for name, layout in layouts_of(arrays, written).items():
        tensors[name] |= layout
    results = [tensors[name]["type"] for name in written]
    name = getattr(plain_function(function), "__name__", "")
    launch = {"arguments": list(arrays)}
    spec: dict[str, Any] = {
        "format": 1,
        "name": name if name.isidentifier() else "kernel",
        "language": "python",
        "device": "cuda" if is_cuda else "cpu",
        "arrays": "torch" if is_torch else "numpy",
        "source": "tiletune_function.py",
        "shapes": [{}],
        "parameters": values,
        "constraints": list(constraints),
        "default": {key: own[0] for key, own in values.items() if own} | dict(default or {}),
        "tensors": tensors,
        "launches": [{"function": "tiletune_call_kernel", **launch}],
        "reference": {"launches": [{"function": "tiletune_call_reference", **launch}]},
        "max_error": max_error or max(USUAL_ERRORS.get(own, 1e-12) for own in results),
    }
    filled = {name: array for name, array in arrays.items() if "fill" in tensors[name]}
    return store(
        {
            "tiletune_function.py": write_module(function, reference, example).encode(),
            "example.safetensors": as_safetensors(filled),
            "kernel.json": json.dumps(spec, indent=2).encode(),
        }
    )
