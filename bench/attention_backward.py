"""Times attention_backward beside cuDNN's and FlashAttention-2's backward passes.

Each shape takes the fastest of a few configurations in a first, short round, or with --tune the
winner of a campaign. The times that are reported come from later rounds, and count every launch.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import torch
from attention_definition import exact_gradients
from attention_peers import cudnn, describe_machine, error, flash_attention_2
from campaigns import campaign, rows_for
from cli import Settings, as_option, from_option
from launcher import Program, Tensors, compiled
from timing import in_turn_and_sustained, interleaved

SHAPES = [
    dict(batch=batch, heads=heads, kv_heads=kv_heads, length=length, head_dim=dim, causal=causal)
    for batch, heads, kv_heads, length, dim in [
        (4, 16, 16, 4096, 128),
        (1, 32, 8, 8192, 128),
        (4, 32, 32, 4096, 64),
    ]
    for causal in (0, 1)
]
# By head dim. These differ in their binaries, and TOGETHER does not.
SCHEDULES = {
    128: [
        "TILE_M=80,ROUND_FIRST=1",
        "TILE_M=80,ROUND_FIRST=1,PING_PONG=0",
        "TILE_M=80,ROUND_FIRST=1,LATE_DQ=1",
        "TILE_M=80,ROUND_FIRST=1,EARLY_DV=1",
        "TILE_M=64",
        "TILE_M=64,EARLY_DV=1,PING_PONG=0",
    ],
    64: [
        "TILE_M=128,ROUND_FIRST=1",
        "TILE_M=128,ROUND_FIRST=1,LATE_DQ=1",
        "TILE_M=128,ROUND_FIRST=1,EARLY_DV=1",
        "TILE_M=64,HELD=2,STAGES=3",
    ],
}
SUMS = ["ORDERED=0", "ORDERED=1", "ORDERED=0,BULK_SUMS=0"]
TOGETHER = [1, 4, 8]
PORTABLE = from_option("PATH=portable,PING_PONG=0,BULK_SUMS=0,TILE_M=64,ROUND_FIRST=1")
GRADIENTS = ("grad_q", "grad_k", "grad_v")
LARGEST_ERROR = {"f16": 5e-4, "bf16": 4e-3}


def candidates(shape: Settings) -> list[Settings]:
    return [
        from_option(f"{schedule},{sums},TOGETHER={together}")
        for together, schedule, sums in product(TOGETHER, SCHEDULES[shape["head_dim"]], SUMS)
    ]


def tuned(shape: Settings, trials: int) -> list[Settings]:
    """The best that is deterministic, and the best that is not."""
    name = "backward-" + "-".join(map(str, shape.values()))
    rows = rows_for(campaign("attention_backward", name, [shape], "--trials", trials), shape)
    configs = [row["config"] for row in rows if row["status"] == "ok"]
    return [next(one for one in configs if one["ORDERED"] == ordered) for ordered in (0, 1)]


def inputs_of(shape: Settings) -> Tensors:
    """Gaussian values and what `attention` makes of them. The peers have no gradient of `lse`."""
    forward = Program("attention", shape | {"with_lse": 1}, {}, {})
    forward()
    inputs = {name: forward.tensors[name] for name in ("q", "k", "v", "o", "lse")}
    inputs["grad_o"] = torch.randn_like(inputs["o"])
    inputs["grad_lse"] = torch.zeros_like(inputs["lse"])
    return inputs


def backward_of(
    peer: Callable[[Tensors, Settings], Callable[[], torch.Tensor]],
    inputs: Tensors,
    shape: Settings,
) -> Callable[[], tuple[torch.Tensor, ...]]:
    leaves = {name: inputs[name].detach().requires_grad_() for name in "qkv"}
    o = peer(leaves, shape)()
    grad_o = inputs["grad_o"].view(o.shape)
    return lambda: torch.autograd.grad(o, [*leaves.values()], grad_o, retain_graph=True)


def fastest(shape: Settings, configs: list[Settings], inputs: Tensors) -> list[Settings]:
    """Of all, and of the deterministic ones. Programs with equal tiles share their memory."""
    memory: dict[object, Tensors] = {}
    programs = []
    for config in configs:
        kind = config["TILE_M"], config["ORDERED"], config.get("SPLITS")
        programs.append(Program("attention_backward", shape, config, memory.get(kind, inputs)))
        memory[kind] = programs[-1].tensors
    times = interleaved(programs, rounds=3)
    ranked = [configs[place] for place in sorted(range(len(configs)), key=times.__getitem__)]
    return [ranked[0], next(config for config in ranked if config["ORDERED"])]


def compare(shape: Settings, configs: list[Settings]) -> list[float]:
    """Prints a row. Returns the ratios of the fastest and then the deterministic one to cuDNN, and
    of the portable path to FlashAttention-2, each in turn and sustained."""
    inputs = inputs_of(shape)
    best = fastest(shape, configs, inputs)
    peers = [backward_of(peer, inputs, shape) for peer in (cudnn, flash_attention_2)]
    programs = [Program("attention_backward", shape, one, inputs) for one in (*best, PORTABLE)]
    timings = in_turn_and_sustained([*peers, *programs])
    ratios = [
        times[peer] / times[own] for peer, own in ((0, 2), (0, 3), (1, 4)) for times in timings
    ]

    exact = exact_gradients(inputs, shape, 1)
    results = [peer() for peer in peers]
    results += [tuple(program.tensors[name] for name in GRADIENTS) for program in programs]
    errors = [
        max(error(one, exact[name].flatten(0, 1)) for name, one in zip(GRADIENTS, own, strict=True))
        for own in results
    ]
    flops = 10 * inputs["q"].numel() * shape["length"] / (2 if shape["causal"] else 1)
    cells = [
        as_option(shape),
        " ".join(f"{flops / ms / 1e9:.0f}" for ms in timings[1]),
        *(f"{ratio:.3f}" for ratio in ratios),
        " ".join(f"{one:.1e}" for one in errors),
        " and ".join(map(as_option, best)),
    ]
    print("|", " | ".join(cells), "|", flush=True)
    if not all(one < LARGEST_ERROR[shape["dtype"]] for one in errors[len(peers) :]):
        sys.exit(f"attention_backward.py: {as_option(shape)} is over its error budget")
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", type=int, metavar="TRIALS", help="tune first, with these a shape")
    parser.add_argument("--dtype", choices=LARGEST_ERROR, default="bf16")
    options = parser.parse_args()
    shapes = [shape | {"dtype": options.dtype} for shape in SHAPES]
    configs = [tuned(one, options.tune) if options.tune else candidates(one) for one in shapes]
    programs = [("attention", as_option(shape | {"with_lse": 1}), "") for shape in shapes]
    for shape, own in zip(shapes, configs, strict=True):
        programs += [("attention_backward", as_option(shape), as_option(one)) for one in own]
        programs += [("attention_backward", as_option(shape), as_option(PORTABLE))]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda program: compiled(*program, "kernel"), programs))

    describe_machine()
    print("TFLOP/s (sustained) and errors are of cuDNN, FlashAttention-2, the fastest, the")
    print("deterministic and the portable configuration. Ratios are in turn, and then sustained.\n")
    print("| Shape | TFLOP/s | × cuDNN | | Deterministic | | Portable × FA2 | | Errors | Configs |")
    print("|---" * 10 + "|")
    columns = list(zip(*map(compare, shapes, configs), strict=True))
    for title, summary in (("Geometric mean", statistics.geometric_mean), ("Least", min)):
        print(f"| {title} | |", " | ".join(f"{summary(one):.3f}" for one in columns), "| | |")


if __name__ == "__main__":
    main()
