"""Times sample beside the bare cuBLAS product, and beside sampling compiled by PyTorch."""

import argparse

import torch
from candidates import fastest, programs_of, step_of
from decode_graphs import microseconds

RUNS = 8  # in a graph
SCHEDULES = [
    "TILE_M=128,TILE_K=128,STAGES=4",
    "TILE_M=128,TILE_K=128,STAGES=4,EVEN_WAVES=0",
    "TILE_M=128,TILE_K=128,STAGES=4,DEPENDENT=0",
    "TILE_M=128,TILE_K=64,STAGES=8,OVERLAP=1",
    "TILE_M=128,TILE_K=256,STAGES=2",
    "TILE_M=256,TILE_K=64,STAGES=5",
    "TILE_M=64,TILE_K=128,STAGES=6,WARPGROUPS=1",
    "TILE_M=64,TILE_K=256,STAGES=3,WARPGROUPS=1",
]


def unfused(x: torch.Tensor, weights: torch.Tensor, temperatures: torch.Tensor) -> torch.Tensor:
    logits = (x @ weights.T).float() / temperatures[:, None]
    return (logits - torch.empty_like(logits).exponential_().log()).argmax(1)


def compare(batch: int, weights: torch.Tensor) -> None:
    vocabulary, hidden = weights.shape
    x = torch.randn(batch, hidden, device="cuda").bfloat16()
    temperatures, counting = torch.ones(batch, device="cuda"), torch.arange(batch, device="cuda")
    tensors = dict(x=x, weights=weights, temperatures=temperatures, seeds=counting)
    shape = dict(batch=batch, vocabulary=vocabulary, hidden=hidden)
    configs = [f"TILE_N={32 if batch <= 32 else 64},{schedule}" for schedule in SCHEDULES]
    programs = programs_of("sample", shape, configs, tensors)
    best = fastest(programs, RUNS)
    (greedy,) = programs_of("sample", shape | dict(noise="none"), [configs[best]], tensors)
    peer = torch.compile(unfused, dynamic=False)
    bare, theirs, seeded, without_noise = microseconds(
        [
            lambda _: x @ weights.T,
            lambda _: peer(x, weights, temperatures),
            step_of(programs[best]),
            step_of(greedy),
        ],
        RUNS,
    )
    agreeing = int((greedy.tensors["tokens"] == (x.double() @ weights.double().T).argmax(1)).sum())
    cells = [
        str(batch),
        *(f"{time:.1f}" for time in (bare, theirs, seeded, without_noise)),
        *(f"{time / bare:.3f}" for time in (seeded, without_noise)),
        f"{agreeing} of {batch}",
        configs[best],
    ]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 4, 16, 32, 64])
    parser.add_argument("--vocabulary", type=int, default=128256)
    parser.add_argument("--hidden", type=int, default=4096)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    weights = torch.randn(arguments.vocabulary, arguments.hidden, device="cuda")
    weights = weights.mul_(2 / arguments.hidden**0.5).bfloat16()
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    print(
        "| Batch | cuBLAS alone, µs | `torch.compile` | Seeded | Greedy | Seeded ÷ cuBLAS |"
        " Greedy ÷ cuBLAS | Greedy tokens as in float64 | Configuration |"
    )
    print("|---" * 9 + "|")
    for batch in arguments.batches:
        compare(batch, weights)


if __name__ == "__main__":
    main()
