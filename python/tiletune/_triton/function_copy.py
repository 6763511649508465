"""Writes a kernel or a hook, with all that it uses, as a module of its own.

Importing the original could run a script again, ask for a GPU, or take many seconds. The copy also
identifies the kernel: it changes with the code, but not with line numbers or lists of
configurations.
"""

import ast
import hashlib
import itertools
import sys
from types import FunctionType, ModuleType
from typing import Any

import triton.language as tl

from .._function_source import is_installed, literal
from .references import (
    NotCapturable,
    Reference,
    Source,
    decorator_of,
    is_device_function,
    source_of,
)

JIT_OPTIONS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")


def digest(content: str | bytes) -> str:
    content = content.encode() if isinstance(content, str) else content
    return hashlib.blake2b(content, digest_size=10).hexdigest()


def decorator_line(value: Any) -> str:
    decorator = decorator_of(value)
    if decorator is None:
        return ""
    given = getattr(value, "kwargs", None) or vars(value)  # the interpreter keeps them apart
    options = [f"{name}={given[name]!r}" for name in JIT_OPTIONS if given.get(name)]
    return f"@{decorator}({', '.join(options)})\n" if options else f"@{decorator}\n"


def replace_nodes(text: str, replacements: list[tuple[ast.expr, str]]) -> str:
    lines = text.encode().splitlines(keepends=True)  # columns count bytes

    def span(node: ast.expr) -> tuple[int, int]:
        start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
        return start, sum(map(len, lines[: (node.end_lineno or 1) - 1])) + (
            node.end_col_offset or 0
        )

    content = text.encode()
    for (start, end), new in sorted(
        ((span(node), new) for node, new in replacements), reverse=True
    ):
        content = content[:start] + new.encode() + content[end:]
    return content.decode()


class FunctionCopy:
    """A module whose name CAPTURED is the function."""

    def __init__(self, function: Any) -> None:
        self.imports = {"import triton": None, "import triton.language as tl": None}
        self.statements: list[str] = []
        self.values: dict[str, object] = {"triton": sys.modules["triton"], "tl": tl}
        self.sources: list[Source] = []
        name = self.bind(
            source_of(function).function.__name__.replace("<lambda>", "hook"), function
        )
        parts = ["\n".join(self.imports), *self.statements, f"CAPTURED = {name}"]
        self.text = "\n\n\n".join(parts) + "\n"
        self.file = f"{name}_{digest(self.text)[:8]}.py"

    def bind(self, wanted: str, value: Any) -> str:
        """Returns the value's name in the copy, since two modules may use one name differently."""
        for number in itertools.count(1):
            name = wanted if number == 1 else f"{wanted}__{number}"
            if name not in self.values:
                break
            known = self.values[name]
            if known is value or literal(value) is not None and literal(value) == literal(known):
                return name
        self.values[name] = value
        if isinstance(value, ModuleType):
            self.imports[f"import {value.__name__} as {name}"] = None
        elif is_device_function(value) or self.must_copy(value):
            self.statements.append(self.definition(name, value))
        else:
            self.statements.append(f"{name} = {self.expression(name, value)}")
        return name

    def must_copy(self, value: object) -> bool:
        return isinstance(value, FunctionType) and not self.home_of(value)

    def home_of(self, value: Any) -> str | None:
        """An expression for what other processes can import."""
        inner = value.fn if decorator_of(value) else value
        name = getattr(inner, "__name__", None) or str(value).rpartition(".")[2]
        for home in (getattr(inner, "__module__", None), type(value).__module__, "torch"):
            if home and is_importable(home) and getattr(sys.modules[home], name, None) is value:
                self.imports[f"import {home} as _{home.replace('.', '_')}"] = None
                return f"_{home.replace('.', '_')}.{name}"
        return None

    def expression(self, name: str, value: Any) -> str:
        if (text := literal(value)) is not None:
            return text
        if isinstance(value, tl.constexpr):
            return f"tl.constexpr({self.expression(name, value.value)})"
        if type(value) is tl.dtype:
            return f"tl.dtype({value.name!r})"
        if type(value) is tuple:
            return f"({''.join(self.expression(name, item) + ', ' for item in value)})"
        if is_device_function(value):
            return self.bind(value.fn.__name__, value)
        if text := self.home_of(value):
            return text
        raise NotCapturable(f'it uses "{name}", a {type(value).__name__}, which cannot be copied')

    def name_for(self, reference: Reference) -> str:
        value = reference.value
        if isinstance(value, ModuleType) and not is_importable(value.__name__):
            raise NotCapturable(f'it uses the module "{value.__name__}" as a value')
        return self.bind(ast.unparse(reference.node).replace(".", "_"), value)

    def definition(self, name: str, value: Any) -> str:
        source = source_of(value)
        self.sources.append(source)
        names = [(one.node, self.name_for(one)) for one in source.references.values()]
        text = replace_nodes(source.text, [(node, new) for node, new in names])
        if not text.startswith("def"):
            return f"{name} = {text}"
        if "gluon" in (line := decorator_line(value)):
            self.imports["import triton.experimental.gluon"] = None
        return f"{line}def {name}{text[text.index('(') :]}"


def is_importable(module: str) -> bool:
    return module in sys.modules and (
        module.partition(".")[0] in ("numpy", "torch", "triton") or is_installed(module)
    )


COPIES: dict[int, tuple[object, FunctionCopy]] = {}


def copy_of(function: Any) -> FunctionCopy:
    """By identity, because hashing a Triton function fixes the values of its globals."""
    if id(function) not in COPIES:
        COPIES[id(function)] = function, FunctionCopy(function)
    return COPIES[id(function)][1]
