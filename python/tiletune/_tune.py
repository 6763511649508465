"""`tiletune.tune`: runs `tiletune tune` on a spec, or on a function that it writes one for."""

import contextlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tiletune._command import Connection
from tiletune._function_spec import FUNCTION_OPTIONS, write_function_spec
from tiletune._results import Results

Kernel = str | os.PathLike[str] | Mapping[str, Any] | Callable[..., object]


@contextlib.contextmanager
def as_operand(kernel: Kernel, options: dict[str, Any]) -> Iterator[str | os.PathLike[str]]:
    """The command's KERNEL. It takes from `options` those that describe a function."""
    own = {name: options.pop(name) for name in FUNCTION_OPTIONS if name in options}
    own = {name: value for name, value in own.items() if value is not None}
    if callable(kernel):
        yield write_function_spec(kernel, max_error=options.get("max_error"), **own)
    elif own:
        raise TypeError(f"{', '.join(own)}: for a function only; a spec describes its own kernel")
    elif isinstance(kernel, Mapping):
        # A spec's paths are relative to its own folder.
        with tempfile.NamedTemporaryFile("w", dir=".", prefix=".spec-", suffix=".json") as file:
            json.dump(dict(kernel), file, indent=2, default=os.fspath)
            file.flush()
            yield file.name
    else:
        yield kernel


def tune(
    kernel: Kernel,
    example: Mapping[str, Any] | None = None,
    *,
    space: Mapping[str, Any] | None = None,
    reference: Callable[..., object] | None = None,
    progress: bool = True,
    **options: Any,
) -> Results:
    """Runs a campaign on this machine.

    `kernel` is a built-in's name, a spec as a path or a dict, or a function. A function needs
    `example`, its arguments by name; `space`, the values of each parameter; and a `reference`. The
    other options are the command's, as in `name="first"`, `time=60` or `shape=[{"n": 4096}]`.
    """
    options |= {"example": example, "space": space, "reference": reference}
    with as_operand(kernel, options) as operand:
        printed, error = Connection().attempt("tune", [operand], options | {"json": True}, progress)
    if error:
        raise error
    summary = json.loads(printed)
    # `tune` never uses a server, so neither may the commands that read its results.
    return Results(
        summary["campaign"], Connection({"server": "", "db": options.get("db")}), summary
    )
