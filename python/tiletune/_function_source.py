"""Writes a function, with what it refers to, as the source of a module.

The tuner runs kernels in other processes, and perhaps on other machines. They cannot import a
notebook, and importing a script would run it again.
"""

import ast
import dis
import inspect
import math
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any


def plain_function(value: object) -> FunctionType | None:
    """Sees through functools.wraps, and through Triton's decorators."""
    for _ in range(10):
        inner = getattr(value, "__wrapped__", None) or getattr(value, "fn", None)
        if not callable(inner):
            break
        value = inner
    return value if isinstance(value, FunctionType) else None


def is_installed(name: str) -> bool:
    """Whether another process can import the module, whatever its folder."""
    path = getattr(sys.modules.get(name), "__file__", None)
    if name == "__main__" or path is None:
        return name != "__main__" and name in sys.modules
    return path.startswith(sysconfig.get_path("stdlib")) or "-packages/" in path


def codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes(constant)


def outer_names(source: str) -> list[str]:
    """Those that the source reads and does not bind. Annotations and decorators count."""
    module = compile(source, "<source>", "exec", dont_inherit=True)
    reads = ("LOAD_NAME", "LOAD_GLOBAL")
    steps = (step for code in codes(module) for step in dis.get_instructions(code))
    return list(dict.fromkeys(step.argval for step in steps if step.opname in reads))


def lambda_source(function: FunctionType) -> str:
    """A line may hold several, so the one with the same names and constants is taken."""

    def marks(code: CodeType) -> object:
        constants = {repr(one) for one in code.co_consts if not isinstance(one, CodeType | str)}
        return code.co_varnames, {*code.co_names, *code.co_freevars}, constants

    found = set()
    for node in ast.walk(ast.parse("".join(inspect.findsource(function)[0]))):
        if isinstance(node, ast.Lambda) and node.lineno == function.__code__.co_firstlineno:
            own = list(codes(compile(ast.unparse(node), "<lambda>", "eval")))[1]
            if marks(own) == marks(function.__code__):
                found.add(ast.unparse(node))
    if len(found) != 1:
        raise OSError("put each lambda on a line of its own")
    return found.pop()


def literal(value: object) -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    try:
        copy = ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        return None
    return repr(value) if type(copy) is type(value) else None


class Module:
    """Statements in an order in which they can run."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.bound: dict[str, object] = {}

    def source(self) -> str:
        return "\n\n".join(self.statements) + "\n"

    def bind(self, name: str, value: Any) -> None:
        if name in self.bound:
            known, text = self.bound[name], literal(value)
            if known is value or text is not None and text == literal(known):
                return
            raise ValueError(f'the functions use "{name}" for two things; rename one')
        self.bound[name] = value
        self.statements.append(self.definition(name, value))

    def definition(self, name: str, value: Any) -> str:
        if (text := literal(value)) is not None:
            return f"{name} = {text}"
        if isinstance(value, ModuleType):
            if not is_installed(value.__name__):
                raise ValueError(
                    f'the module "{value.__name__}" is not installed, so workers cannot import it; '
                    "import its functions by name, or write a spec"
                )
            return f"import {value.__name__} as {name}"
        function = plain_function(value)
        if function and not is_installed(function.__module__):
            return self.copy(name, function)
        if type(value).__name__ == "constexpr":  # Triton's
            return f"import triton.language\n{name} = triton.language.constexpr({value.value!r})"
        own_name = getattr(value, "__name__", str(value).rpartition(".")[2])
        for home in (getattr(value, "__module__", None), type(value).__module__, "torch", "numpy"):
            if home and is_installed(home) and getattr(sys.modules[home], own_name, None) is value:
                return f"from {home} import {own_name} as {name}"
        raise ValueError(
            f'"{name}" is a {type(value).__name__}, which cannot be copied to the workers; pass it '
            "in `example`, or write a spec"
        )

    def copy(self, name: str, function: FunctionType) -> str:
        try:
            if function.__name__ == "<lambda>":
                source = f"{name} = {lambda_source(function)}"
            else:
                source = textwrap.dedent(inspect.getsource(function)).rstrip()
                if name != function.__name__:
                    if (
                        self.bound.setdefault(function.__name__, self.bound[name])
                        is not self.bound[name]
                    ):
                        raise ValueError(f'two things are called "{function.__name__}"; rename one')
                    source += f"\n\n{name} = {function.__name__}"
        except OSError as error:
            raise ValueError(f"could not read the source of {function.__name__}: {error}") from None
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        scope = function.__globals__ | {free: cell.cell_contents for free, cell in cells}
        for used in outer_names(source):
            if used in scope and used not in (name, function.__name__):
                self.bind(used, scope[used])
        return source
