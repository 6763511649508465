"""gemm's speed against its error, as more blocks of channels go through FP8.

The inputs are the spec's own, whose outlier channels are synthetic. The configurations are in
gemm_routed.json, which --tune rewrites.
"""

import argparse
import json
from pathlib import Path

import torch
from campaigns import rows_for, subspace_campaign
from cli import Row, Settings, as_option, from_option
from gemm_peers import error
from launcher import Program, campaign_inputs
from timing import in_turn_and_sustained

TUNED = Path(__file__).with_suffix(".json")
SHAPES = [
    dict(m=4096, n=4096, k=4096, fp8_copy=0),
    dict(m=4096, n=4096, k=4096, fp8_copy=1),
    dict(m=16, n=28672, k=4096, fp8_copy=1),
]
BUDGETS = (2.5e-3, 2e-2, 5e-2)


def keep_winners(rows: list[Row]) -> None:
    finalists = sorted((row for row in rows if row["finalist"]), key=lambda row: row["ms"])
    winners = {
        as_option(shape): [
            as_option(next(r["config"] for r in rows_for(finalists, shape) if r["error"] <= budget))
            for budget in BUDGETS
        ]
        for shape in SHAPES
    }
    TUNED.write_text(json.dumps(winners, indent=2) + "\n")


def compare(shape: Settings) -> None:
    filled = campaign_inputs("gemm", shape, has_fill=True)
    given = {name: filled[name] for name in ("a", "b", "b8", "b_scales")}
    a, b = given["a"], given["b"]
    expected = a.double() @ b.double().T
    configs = [*map(from_option, json.loads(TUNED.read_text())[as_option(shape)])]
    programs = [Program("gemm", shape, config, given) for config in configs]
    timings = in_turn_and_sustained([lambda: a @ b.T, *programs])
    for index, (budget, config, program) in enumerate(zip(BUDGETS, configs, programs, strict=True)):
        cells = [
            as_option(shape),
            f"{budget:g}",
            f"{config['KEPT'] if config['LOW'] == 'fp8' else 16}/16",
            f"{error(program.tensors['c'], expected):.1e}",
            *(f"{times[0] / times[1 + index]:.3f}" for times in timings),
        ]
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", type=int, metavar="TRIALS", help="tune first, with these a shape")
    if trials := parser.parse_args().tune:
        options = ("--trials", trials, "--max-error", "2e-2", "--frontier")
        keep_winners(subspace_campaign("gemm", "gemm-routed", "hopper", {}, SHAPES, *options))
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__, "\n")
    print("| Shape | Budget | In 16 bits | Error | To cuBLAS, in turn | Sustained |")
    print("|---" * 6 + "|")
    for shape in SHAPES:
        compare(shape)


if __name__ == "__main__":
    main()
