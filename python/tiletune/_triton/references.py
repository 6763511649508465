"""What a Triton function's source refers to outside itself."""

import ast
import functools
import inspect
import re
import textwrap
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from .._function_source import lambda_source, outer_names

DECORATORS = {
    "ConstexprFunction": "triton.constexpr_function",
    "GluonJITFunction": "triton.experimental.gluon.jit",
    "InterpretedFunction": "triton.jit",
    "JITFunction": "triton.jit",
}


class NotCapturable(Exception):
    """The message completes "not captured: "."""


def decorator_of(value: object) -> str | None:
    names = (kind.__name__ for kind in type(value).__mro__)
    return next((DECORATORS[name] for name in names if name in DECORATORS), None)


def is_tritons(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] == "triton"


def is_device_function(value: Any) -> bool:
    """One that is not part of Triton itself."""
    return decorator_of(value) is not None and not is_tritons(value.fn.__module__)


def innermost(kernel: Any) -> Any:
    """Sees through autotuners and heuristics."""
    while decorator_of(kernel) is None:
        kernel = kernel.fn
    return kernel


@dataclass
class Reference:
    node: ast.Name | ast.Attribute
    value: Any
    name: str
    scope: dict[str, Any]  # the globals that hold the name


@dataclass
class Source:
    """A function's text without its decorators."""

    function: FunctionType
    text: str
    tree: ast.Module
    references: dict[ast.AST, Reference]


def text_of(value: Any, function: FunctionType) -> str:
    try:
        if function.__name__ == "<lambda>":
            return lambda_source(function)
        text = getattr(value, "src", None) or textwrap.dedent(inspect.getsource(function))
    except OSError as error:
        raise NotCapturable(f"could not read the source of {function.__name__}: {error}") from None
    start = re.search(r"^def\s", text, re.MULTILINE)
    if not start:
        raise NotCapturable(f"could not find the start of {function.__name__} in its source")
    return text[start.start() :].rstrip()


@functools.cache
def parse(function: FunctionType, text: str) -> Source:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    scope = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
    outer = {name for name in outer_names(text) if name in scope}
    source = Source(function, text, ast.parse(text), {})

    def resolve(node: ast.AST) -> Reference | None:
        if isinstance(node, ast.Name) and node.id in outer and isinstance(node.ctx, ast.Load):
            return Reference(node, scope[node.id], node.id, function.__globals__)
        if isinstance(node, ast.Attribute) and (base := resolve(node.value)):
            module = base.value
            is_own = isinstance(module, ModuleType) and not is_tritons(module.__name__)
            if is_own and hasattr(module, node.attr):
                return Reference(node, getattr(module, node.attr), node.attr, vars(module))
        return None

    def visit(node: ast.AST) -> None:
        if reference := resolve(node):
            source.references[node] = reference
        else:
            for child in ast.iter_child_nodes(node):
                visit(child)

    visit(source.tree)
    return source


def source_of(value: Any) -> Source:
    """Takes a Triton function or a plain one."""
    function = value.fn if decorator_of(value) else value
    if not isinstance(function, FunctionType):
        raise NotCapturable(f"a {type(value).__name__} is used where a function can be copied")
    return parse(function, text_of(value, function))
