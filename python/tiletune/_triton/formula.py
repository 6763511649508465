"""Stands in for a parameter in a program's arithmetic, and so turns a closure into text."""

from collections.abc import Callable
from typing import Any

OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "truediv": "/", "mod": "%"},
    **{"and": "&", "or": "|", "lshift": "<<", "rshift": ">>"},
    **{"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="},
}


class Formula:
    def __init__(self, text: str) -> None:
        self.text = text

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot follow a branch")

    def __neg__(self) -> "Formula":
        return Formula(f"(-{self.text})")

    def __ceil__(self) -> "Formula":
        return Formula(f"ceil({self.text})")


def operation(sign: str, is_reversed: bool) -> Callable[[Formula, Any], Formula]:
    def apply(own: Formula, other: Any) -> Formula:
        if type(other) not in (Formula, int, float, bool):
            raise TypeError(f"a formula cannot hold a {type(other).__name__}")
        texts = [own.text, other.text if isinstance(other, Formula) else repr(other)]
        return Formula(f"({f' {sign} '.join(texts[::-1] if is_reversed else texts)})")

    return apply


for name, sign in OPERATORS.items():
    setattr(Formula, f"__{name}__", operation(sign, is_reversed=False))
    setattr(Formula, f"__r{name}__", operation(sign, is_reversed=True))
