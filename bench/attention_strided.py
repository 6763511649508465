"""Times attention on the slices of a fused QKV tensor, beside its dense time and cuDNN's on them.

The shapes and configurations are those of attention_fp16.json.
"""

import argparse
import json
import statistics
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from attention_fp16 import PORTABLE, TUNED
from attention_peers import describe_machine, error, exact_heads
from cli import Settings, as_option, from_option
from launcher import Program, Tensors, compiled
from timing import Contestant, interleaved
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

MILLISECONDS = 80  # for each contestant on each shape
RATIOS = [  # a time, and the one that it is divided by
    ("fused", "dense"),
    ("copied first", "dense"),
    ("fused", "cuDNN"),
    ("portable fused", "portable"),
]
RATIOS_TO_BEFORE = [("dense", "before"), ("portable", "portable before")]


class ProgramOnViews(Program):
    """The plan has dense strides. Each struct is a tensor, three strides and a number of heads."""

    def argument(self, described: dict[str, Any]) -> Any:
        if "struct" in described:
            first, *fields, heads = described["struct"]
            if (view := self.tensors[first["tensor"]]).dim() == 4:
                fields = [field | {"value": view.stride(i)} for i, field in enumerate(fields)]
                described = described | {"struct": [first, *fields, heads]}
        return super().argument(described)


def fused_slices(shape: Settings) -> Tensors:
    """Each is [batch, heads, length, head_dim], and a view of one product."""
    counts = [shape["heads"], shape["kv_heads"], shape["kv_heads"]]
    sizes = shape["batch"], shape["length"], sum(counts), shape["head_dim"]
    product = torch.randn(sizes, dtype=torch.half, device="cuda")
    return dict(zip("qkv", product.transpose(1, 2).split(counts, 1), strict=True))


def cudnn(inputs: Tensors, shape: Settings) -> Contestant:
    options = {"is_causal": bool(shape["causal"]), "enable_gqa": shape["heads"] > shape["kv_heads"]}

    def run() -> torch.Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return scaled_dot_product_attention(*inputs.values(), **options)

    return run


def dense_programs(config: Settings, before: str | None) -> dict[str, tuple[str, Settings]]:
    programs = {"dense": ("attention", config), "portable": ("attention", PORTABLE)}
    if before:
        programs["before"] = before, config
        programs["portable before"] = before, PORTABLE
    return programs


def measure(shape: Settings, config: Settings, before: str | None) -> dict[str, float]:
    slices = fused_slices(shape)
    copies = {name: view.contiguous() for name, view in slices.items()}
    dense = {name: copy.flatten(0, 1) for name, copy in copies.items()}
    programs = {
        name: Program(kernel, shape, own, dense)
        for name, (kernel, own) in dense_programs(config, before).items()
    }
    programs["fused"] = ProgramOnViews("attention", shape, config, slices)
    programs["portable fused"] = ProgramOnViews("attention", shape, PORTABLE, slices)

    def copy_first() -> None:
        for name, view in slices.items():
            copies[name].copy_(view)
        programs["dense"]()

    contestants: dict[str, Contestant] = {
        **programs,
        "copied first": copy_first,
        "cuDNN": cudnn(slices, shape),
    }
    rounds = max(21, round(MILLISECONDS / interleaved([programs["dense"]], rounds=1)[0]))
    times = interleaved(list(contestants.values()), rounds)
    exact = exact_heads(dense, shape, 1)
    assert all(error(program.tensors["o"], exact) < 1e-3 for program in programs.values())
    assert torch.equal(programs["fused"].tensors["o"], programs["dense"].tensors["o"])
    return dict(zip(contestants, times, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", metavar="FOLDER", help="an older kernels/attention, to compare")
    before = parser.parse_args().before
    cases = [[*map(from_option, pair)] for pair in json.loads(TUNED.read_text()).items()]
    with ThreadPoolExecutor() as pool:
        for shape, config in cases:
            for kernel, own in dense_programs(config, before).values():
                pool.submit(compiled, kernel, as_option(shape), as_option(own), "kernel")
        describe_machine()

    pairs = RATIOS + (RATIOS_TO_BEFORE if before else [])
    print("| Shape | Dense, ms |", " | ".join(" ÷ ".join(pair) for pair in pairs), "|")
    print("|---" * (2 + len(pairs)) + "|")
    rows = []
    for shape, config in cases:
        ms = measure(shape, config, before)
        rows.append([ms[one] / ms[other] for one, other in pairs])
        cells = " | ".join(f"{number:.3f}" for number in (ms["dense"], *rows[-1]))
        print(f"| {as_option(shape)} | {cells} |", flush=True)
    means = (f"{statistics.geometric_mean(column):.3f}" for column in zip(*rows, strict=True))
    print("| Geometric mean | |", " | ".join(means), "|")


if __name__ == "__main__":
    main()
