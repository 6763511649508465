"""Which of a kernel's pointers it may read or write, judged from its source.

Comparing memory before and after a launch would miss a store of the value that was already there,
and would need room for a copy. Here each variable has the set of parameters that it may point into.
Branches are ignored, so the answer errs towards "written". The set also has the other parameters
that went into the variable, and words such as "program_id(0)".
"""

import ast
import builtins
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any

from .references import Source, is_device_function, source_of

DESCRIBING = {"block_shape", "dtype", "shape", "type"}
READING = ("load", "gather", "atomic", "asm", "copy", "extern")
WRITING = ("store", "scatter", "atomic", "asm", "copy", "extern")
OF_GRID = ("program_id", "num_programs")


@dataclass
class Effects:
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    returns: set[str] = field(default_factory=set)
    stores: set[frozenset[str]] = field(default_factory=set)  # what each address is made of
    words: set[str] = field(default_factory=set)  # attributes and functions, helpers' included
    loops: bool = False

    def mentions(self, *parts: str) -> bool:
        return any(part in word for word in self.words for part in parts)

    def stored_by_program(self, axis: int, tuned: set[str]) -> set[str]:
        """The parameters in which each program along the axis has a slot, whatever its tile."""
        others = tuned | {f"num_programs({axis})"}
        slots = (one for one in self.stores if f"program_id({axis})" in one and not one & others)
        return set().union(*slots)


class Analysis:
    def __init__(self, source: Source, known: dict[int, Effects]) -> None:
        self.source, self.known = source, known
        self.effects = known[id(source)] = Effects()
        self.points_into: dict[str, set[str]] = defaultdict(set)
        for name in parameters(source):
            self.points_into[name].add(name)

    def run(self) -> Effects:
        size = -1
        while size != (size := sum(map(len, self.points_into.values()))):
            self.effects.stores = set()  # only the last pass knows all that an address is made of
            for node in ast.walk(self.source.tree):
                self.visit(node)
        return self.effects

    def visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.Assign):
            for target in node.targets:
                self.assign(target, node.value)
        elif isinstance(node, ast.AugAssign | ast.AnnAssign | ast.NamedExpr) and node.value:
            self.assign(node.target, node.value)
        elif isinstance(node, ast.For | ast.comprehension):
            self.assign(node.target, node.iter)
        elif isinstance(node, ast.Return) and node.value:
            self.effects.returns |= self.pointers(node.value)
        elif isinstance(node, ast.Call):
            self.pointers(node)
        elif isinstance(node, ast.Attribute):
            self.effects.words.add(node.attr)
        self.effects.loops |= isinstance(node, ast.For | ast.While)

    def assign(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for part, item in zip(target.elts, value.elts, strict=False):
                self.assign(part, item)
            return
        pointers = self.pointers(value)
        for node in ast.walk(target):
            if isinstance(node, ast.Name):
                self.points_into[node.id] |= pointers

    def pointers(self, node: ast.AST) -> set[str]:
        if isinstance(node, ast.Name):
            return set(self.points_into.get(node.id, ()))
        if isinstance(node, ast.Compare) or getattr(node, "attr", None) in DESCRIBING:
            return set()
        if isinstance(node, ast.Call):
            return self.call(node)
        return set().union(*map(self.pointers, ast.iter_child_nodes(node)))

    def call(self, node: ast.Call) -> set[str]:
        reference = self.source.references.get(node.func)
        if reference and is_device_function(reference.value):
            return self.call_helper(node, source_of(reference.value))
        given = set().union(*map(self.pointers, [*node.args, *node.keywords]))
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if reference:
            name = getattr(reference.value, "__name__", name)
        elif isinstance(node.func, ast.Attribute):
            given |= self.pointers(node.func)
        is_unknown = not (
            reference or isinstance(node.func, ast.Attribute) or name in vars(builtins)
        )
        self.effects.words.add(name)
        operands = [*node.args, *(keyword.value for keyword in node.keywords)]
        if name in OF_GRID and operands:
            return {f"{name}({ast.unparse(operands[0])})"}
        if name == "store" and node.args and not self.pointers(node.func):
            self.effects.stores.add(frozenset(self.pointers(node.args[0])))
        reads, writes = (
            is_unknown or any(word in name for word in words) for words in (READING, WRITING)
        )
        if reads:
            self.effects.reads |= given
        if writes:
            self.effects.writes |= given
        return set() if (reads or writes) and not is_unknown else given

    def call_helper(self, node: ast.Call, source: Source) -> set[str]:
        helper = self.known.get(id(source)) or Analysis(source, self.known).run()
        self.effects.words |= helper.words
        self.effects.loops |= helper.loops
        names = parameters(source)
        passed = dict(zip(names, map(self.pointers, node.args), strict=False))
        passed |= {str(keyword.arg): self.pointers(keyword) for keyword in node.keywords}
        if len(node.args) > len(names) or any(isinstance(one, ast.Starred) for one in node.args):
            passed = dict.fromkeys(names, set().union(*map(self.pointers, node.args)))

        def through(own: Set[str]) -> set[str]:
            of_grid = {name for name in own if name.endswith(")")}
            return of_grid.union(*(passed.get(name, ()) for name in own))

        self.effects.reads |= through(helper.reads)
        self.effects.writes |= through(helper.writes)
        self.effects.stores |= {frozenset(through(address)) for address in helper.stores}
        return through(helper.returns)


def parameters(source: Source) -> list[str]:
    return [node.arg for node in ast.walk(source.tree) if isinstance(node, ast.arg)]


def effects_of(kernel: Any) -> Effects:
    return Analysis(source_of(kernel), {}).run()
