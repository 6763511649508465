"""The spec's names for PyTorch's and NumPy's types."""

LIBRARY_NAMES = {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (32, 64, 128)},
    "bool": "bool",
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
_SPEC_NAMES = {theirs: ours for ours, theirs in LIBRARY_NAMES.items()}


def type_name(dtype: object) -> str:
    """A type that specs lack keeps its own name, which the program then refuses."""
    name = str(dtype).removeprefix("torch.")
    return _SPEC_NAMES.get(name, name)
