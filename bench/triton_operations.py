"""Operations of fla-core and liger-kernel, forward and backward, as a program would run them.

triton_programs.py runs this with and without tiletune, of which it knows nothing. It saves each
operation's outputs and gradients, and prints its times as JSON.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from timing import time_in_order
from triton.runtime.autotuner import Autotuner

Operation = tuple[Callable[..., Any], list[torch.Tensor]]

BATCH, TOKENS, HEADS, HEAD_DIM, HIDDEN = 4, 2048, 16, 128, 4096
PER_HEAD, PER_CHANNEL = (BATCH, TOKENS, HEADS), (BATCH, TOKENS, HEADS, HEAD_DIM)
ROWS = (BATCH * TOKENS, HIDDEN)


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def queries_keys_values() -> list[torch.Tensor]:
    return [normal(*PER_CHANNEL), F.normalize(normal(*PER_CHANNEL), dim=-1), normal(*PER_CHANNEL)]


def simple_gla() -> Operation:
    from fla.ops.simple_gla import chunk_simple_gla

    return chunk_simple_gla, queries_keys_values()


def gla() -> Operation:
    from fla.ops.gla import chunk_gla

    return chunk_gla, [*queries_keys_values(), F.logsigmoid(normal(*PER_CHANNEL).float()) / 16]


def retention() -> Operation:
    from fla.ops.retention import chunk_retention

    return chunk_retention, queries_keys_values()


def delta_rule() -> Operation:
    from fla.ops.delta_rule import chunk_delta_rule

    return chunk_delta_rule, [*queries_keys_values(), normal(*PER_HEAD).sigmoid()]


def hgrn() -> Operation:
    from fla.ops.hgrn import chunk_hgrn

    return chunk_hgrn, [normal(BATCH, TOKENS, HIDDEN), F.logsigmoid(normal(BATCH, TOKENS, HIDDEN))]


def rms_norm() -> Operation:
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    def run(x: torch.Tensor, weight: torch.Tensor) -> Any:
        return LigerRMSNormFunction.apply(x, weight, 1e-6, 0.0, "llama", False)

    return run, [normal(*ROWS), normal(HIDDEN)]


def layer_norm() -> Operation:
    from liger_kernel.ops.layer_norm import LigerLayerNormFunction

    def run(*tensors: torch.Tensor) -> Any:
        return LigerLayerNormFunction.apply(*tensors, 1e-6)

    return run, [normal(*ROWS), normal(HIDDEN), normal(HIDDEN)]


def swiglu() -> Operation:
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    def run(gate: torch.Tensor, up: torch.Tensor) -> Any:
        return LigerSiLUMulFunction.apply(gate.clone(), up.clone())  # its backward overwrites them

    return run, [normal(*ROWS), normal(*ROWS)]


def dyt() -> Operation:
    from liger_kernel.ops.dyt import LigerDyTFunction

    return LigerDyTFunction.apply, [normal(*ROWS), normal(1), normal(HIDDEN), normal(HIDDEN)]


OPERATIONS = {
    make.__name__: make
    for make in (simple_gla, gla, retention, delta_rule, hgrn, rms_norm, layer_norm, swiglu, dyt)
}


def count_timings() -> list[None]:
    timed: list[None] = []
    bench = Autotuner._bench

    def counted(*arguments: Any, **options: Any) -> Any:
        timed.append(None)
        return bench(*arguments, **options)

    Autotuner._bench = counted
    return timed


def forward_and_backward(name: str) -> Callable[[], list[torch.Tensor]]:
    torch.manual_seed(0)
    function, inputs = OPERATIONS[name]()
    inputs = [tensor.requires_grad_() for tensor in inputs]
    gradients: list[torch.Tensor] = []

    def step() -> list[torch.Tensor]:
        output = function(*inputs)
        output = output[0] if isinstance(output, tuple) else output
        if not gradients:
            gradients.append(torch.randn_like(output))
        return [output.detach(), *torch.autograd.grad(output, inputs, gradients[0])]

    return step


def measure(name: str, runs: int, folder: Path | None) -> dict[str, float]:
    step = forward_and_backward(name)
    torch.cuda.synchronize()
    start = time.monotonic()
    results = step()
    torch.cuda.synchronize()
    figures = {"first_seconds": time.monotonic() - start}
    start = time.monotonic()
    if folder:
        torch.save(results, folder / f"{name}.pt")
    if runs:
        figures["ms"] = statistics.median(time_in_order([step], [0] * runs)[runs // 4 :])
        # A single run is queued before the GPU starts on it, so the host's time does not count.
        figures["gpu_ms"] = statistics.median(time_in_order([step], [0])[0] for _ in range(runs))
    return figures | {"measuring_seconds": time.monotonic() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="+", choices=OPERATIONS)
    parser.add_argument("--runs", type=int, default=0, help="for the steady time")
    parser.add_argument("--save", type=Path, help="a folder for outputs and gradients")
    options = parser.parse_args()
    timed = count_timings()
    figures = {name: measure(name, options.runs, options.save) for name in options.operations}
    measuring = sum(one["measuring_seconds"] for one in figures.values())
    print(json.dumps({"timed": len(timed), "measuring_seconds": measuring, "operations": figures}))


if __name__ == "__main__":
    main()
