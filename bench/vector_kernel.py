"""A C kernel from one vector to another, for benchmarks in which only its cost matters."""

import json
from pathlib import Path

SIGNATURE = "(float *y, const float *x, int n)"


def write_vector_kernel(folder: Path, before: str, before_reference: str, **fields: object) -> Path:
    """Both functions run their statement, and then copy x. `fields` complete the spec."""
    arguments = ["y", "x", {"i32": "n"}]
    for name, statement in (("run", before), ("reference", before_reference)):
        (folder / f"{name}.c").write_text(
            f"#include <unistd.h>\nvoid {name}{SIGNATURE} {{\n    {statement};\n"
            "    for (int i = 0; i < n; i++) y[i] = x[i];\n}\n"
        )
    spec = {
        "format": 1,
        "language": "c",
        "source": "run.c",
        "tensors": {
            "x": {"type": "f32", "shape": ["n"], "role": "input"},
            "y": {"type": "f32", "shape": ["n"], "role": "output"},
        },
        "launches": [{"function": "run", "arguments": arguments}],
        "reference": {
            "source": "reference.c",
            "launches": [{"function": "reference", "arguments": arguments}],
        },
        "max_error": 1e-6,
    }
    (folder / "kernel.json").write_text(json.dumps(spec | fields))
    return folder / "kernel.json"
