"""Host time to choose a Triton kernel's configuration: Triton's own lookup beside a tuned table's.

The launch itself is replaced by a function that does nothing, so this needs no GPU.
"""

import argparse
import os
import sys
import timeit
from typing import Any

from cli import ROOT

os.environ["TRITON_INTERPRET"] = "1"
sys.path.insert(0, str(ROOT / "python"))

import torch  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402
from tiletune._triton.applying import Settings, start_applying  # noqa: E402
from tiletune._triton.kernel import Kernel  # noqa: E402
from tiletune._triton.table import INTERPRETER, running_triton  # noqa: E402


def small(a: Any, b: Any, c: Any, n: Any, BLOCK: tl.constexpr) -> None:
    pass


def large(
    a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any, j: Any,
    n: Any, o: Any, p: Any, q: Any, r: Any, s: Any, t: Any, u: Any, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    pass


def make_tuner(function: Any) -> tuple[Any, list[Any]]:
    configs = [triton.Config({"BLOCK": size}) for size in (32, 64)]
    tuner = triton.autotune(configs, ["n"], do_bench=lambda *_, **__: [0])(triton.jit(function))
    tuner.fn.run = lambda *_, **__: None
    names = tuner.arg_names[:-1]
    return tuner, [torch.empty(2, 3, 4, 5) if name < "n" else 1000 for name in names]


def microseconds(tuner: Any, arguments: list[Any]) -> float:
    return min(timeit.repeat(lambda: tuner[(1,)](*arguments), number=1000, repeat=50)) * 1000


def table_entry(tuner: Any, arguments: list[Any], block: int) -> dict[str, Any]:
    kernel = Kernel(tuner)
    named, listed = kernel.named(arguments, {}), kernel.parameters(tuner.configs)[0]
    row = {"key": kernel.key(named), "listed": listed, "config": listed | {"BLOCK": block}}
    entry = {"name": kernel.name, "module": kernel.module, "fingerprint": kernel.fingerprint}
    where = {"autotuned": True, "device": INTERPRETER, "triton": running_triton()}
    return entry | where | {"rows": [row | {"layouts": [kernel.layout(named)]}]}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    kernels = [make_tuner(small), make_tuner(large)]
    times = {"Triton": [microseconds(*kernel) for kernel in kernels]}
    for name, block in (("table, listed", 32), ("table, beyond the list", 128)):
        table = {"aliases": {}, "kernels": [table_entry(*kernel, block) for kernel in kernels]}
        start_applying(Settings("the table", table, strict=True, misses=os.devnull))
        times[name] = [microseconds(*kernel) for kernel in kernels]
        assert all(tuner.best_config.kwargs["BLOCK"] == block for tuner, _ in kernels)
    print(f"{'µs a launch':24} {'3 tensors':>10} {'10 tensors':>10}")
    for name, (few, many) in times.items():
        print(f"{name:24} {few:10.2f} {many:10.2f}")


if __name__ == "__main__":
    main()
