"""Times both of attention's paths in FP16 beside cuDNN and FlashAttention-2.

The Hopper path's configurations are in attention_fp16.json, which --tune rewrites.
"""

import argparse
import json
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from attention_campaigns import FIRST_TRIAL, campaign
from attention_peers import cudnn, describe_machine, error, exact_heads, flash_attention_2
from campaigns import winners_of
from cli import Settings, as_option, from_option, tiletune
from launcher import Program, campaign_inputs
from timing import in_turn_and_sustained

SHAPES = [
    dict(batch=batch, heads=heads, kv_heads=kv_heads, length=length, head_dim=dim, causal=causal)
    for batch, heads, kv_heads, length, dim in [
        (16, 16, 16, 1024, 128),
        (4, 16, 16, 4096, 128),
        (1, 16, 16, 16384, 128),
        (1, 32, 8, 8192, 128),
        (1, 32, 8, 32768, 128),
        (4, 32, 32, 4096, 64),
    ]
    for causal in (0, 1)
]
TUNED = Path(__file__).with_suffix(".json")
PORTABLE = from_option(
    "PATH=portable,TILE_N=64,WARPGROUPS=1,PING_PONG=0,OVERLAP=0,RESCALE=8,SPECULATE=1"
)


def tuned_as(shape: Settings) -> Settings:
    """Long sequences take the configuration of 8,192 tokens, whose trials are far shorter."""
    return shape | {"heads": 32, "kv_heads": 8, "length": 8192} if shape["length"] > 8192 else shape


def compare(shape: Settings, configs: list[Settings]) -> list[float]:
    """Prints a row, and returns its ratios: Hopper to cuDNN, then portable to FlashAttention-2."""
    inputs = campaign_inputs("attention", shape, has_fill=False)
    inputs = {name: inputs[name] for name in "qkv"}
    peers = [cudnn(inputs, shape), flash_attention_2(inputs, shape)]
    programs = [Program("attention", shape, config, inputs) for config in configs]
    timings = in_turn_and_sustained([*peers, *programs])
    ratios = [times[path] / times[2 + path] for path in (0, 1) for times in timings]
    flops = 4 * inputs["q"].numel() * shape["length"] / (2 if shape["causal"] else 1)
    exact = exact_heads(inputs, shape, 1)
    outputs = [*(peer() for peer in peers), *(program.tensors["o"] for program in programs)]
    cells = [
        as_option(shape),
        " ".join(f"{flops / ms / 1e9:.0f}" for ms in timings[1]),
        *(f"{ratio:.3f}" for ratio in ratios),
        " ".join(f"{error(output, exact):.1e}" for output in outputs),
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return ratios


def tune(trials: int) -> None:
    shapes = [shape for shape in SHAPES if tuned_as(shape) == shape]
    rows = campaign("fp16", "hopper; not routed", FIRST_TRIAL, shapes, "--trials", trials)
    winners = winners_of(rows, shapes)
    TUNED.write_text(json.dumps(winners, indent=2) + "\n")


def compile_for(shape: Settings) -> list[Settings]:
    configs = [from_option(json.loads(TUNED.read_text())[as_option(tuned_as(shape))]), PORTABLE]
    for config in configs:
        tiletune("compile", "attention", "--shape", as_option(shape), "--config", as_option(config))
    return configs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", type=int, metavar="TRIALS", help="tune first, with these a shape")
    if trials := parser.parse_args().tune:
        tune(trials)
    with ThreadPoolExecutor() as pool:
        configs = list(pool.map(compile_for, SHAPES))

    describe_machine()
    print("TFLOP/s (sustained) and errors are of cuDNN, FlashAttention-2, Hopper and portable.\n")
    print(
        "| Shape | TFLOP/s | Hopper in turn | sustained | Portable in turn | sustained | Errors |"
    )
    print("|---" * 7 + "|")
    ratios = list(map(compare, SHAPES, configs))
    means = (f"{statistics.geometric_mean(column):.3f}" for column in zip(*ratios, strict=True))
    print("| Geometric mean | |", " | ".join(means), "| |")


if __name__ == "__main__":
    main()
