"""`tiletune.load`: from campaigns, releases and exported files to operators."""

import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tiletune._command import LOCAL, Connection
from tiletune._errors import BAD_INPUT, Error
from tiletune._results import Results

if TYPE_CHECKING:
    from tiletune._kernel import Kernel
    from tiletune._operator import Operator

Source = str | os.PathLike[str] | Results
Budgets = float | list[float] | None

_registered: dict[str, "Operator"] = {}
_registering = threading.Lock()


class Operators:
    """An operator for each kernel, as an attribute or by its name in brackets."""

    def __init__(self, operators: dict[str, "Operator"]) -> None:
        vars(self).update(operators)

    def __getattr__(self, name: str) -> "Operator":
        raise AttributeError(f'there is no kernel "{name}" among {", ".join(self)}')

    def __getitem__(self, name: str) -> "Operator":
        operator: Operator = vars(self)[name]
        return operator

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        return f"<tiletune operators: {', '.join(self)}>"


def export_by_name(name: str, path: Path, connection: Connection, max_error: Budgets) -> None:
    """A campaign comes before a release of the same name."""
    options = {"format": "operators", "output": path, "max_error": max_error}
    try:
        connection.run("export", name, **options)
    except Error as error:
        if error.status != BAD_INPUT:
            raise
        if all(release["name"] != name for release in connection.json("releases")):
            raise Error(
                f'there is no file or release "{name}", and as a campaign: {error}'
            ) from None
        connection.run("export", release=name, **options)


def describe_kernels(source: Source, connection: Connection, max_error: Budgets) -> list[Any]:
    from tiletune._runtime import ask

    if isinstance(source, Results):
        connection, source = source.connection, source.name
    elif not isinstance(source, str) or os.path.isfile(source):
        return list(ask("open", path=os.fspath(source)))
    with tempfile.TemporaryDirectory() as folder:
        export_by_name(source, path := Path(folder, "operators"), connection, max_error)
        return describe_kernels(path, connection, max_error)


def register(kernel: "Kernel", kernels: dict[str, "Kernel"], above: tuple[str, ...]) -> "Operator":
    from tiletune._operator import Operator, operator_name

    above += (kernel.name,)
    named = kernel.description.get("backward", "")
    is_loaded = named in kernels and named not in above
    backward = register(kernels[named], kernels, above) if is_loaded else None
    name = operator_name(kernel, backward)
    if name not in _registered:
        _registered[name] = Operator(kernel, backward)
    return _registered[name]


def load_through(
    connection: Connection, sources: tuple[Source, ...], max_error: float | None
) -> Operators:
    from tiletune._kernel import Kernel

    if max_error is not None and not 0 <= max_error < float("inf"):
        raise ValueError(f"max_error must be a finite number of 0 or more, not {max_error}")
    kernels: dict[str, Kernel] = {}
    for source in sources:
        for description in describe_kernels(source, connection, max_error):
            kernel = Kernel(description, max_error)
            if kernels.setdefault(kernel.name, kernel) is not kernel:
                raise Error(
                    f"{kernel.name} is given twice; to merge campaigns, name them all to "
                    "`tiletune export --format operators`, and load that file"
                )
    with _registering:
        return Operators({name: register(kernel, kernels, ()) for name, kernel in kernels.items()})


def load(source: Source, *more: Source, max_error: float | None = None) -> Operators:
    """Gives each kernel as a PyTorch operator.

    A source is a file from `tiletune export --format operators`, the name of a campaign or a
    release, or what `tune` returned. `max_error` replaces the table's own error budget.
    """
    return load_through(LOCAL, (source, *more), max_error)
