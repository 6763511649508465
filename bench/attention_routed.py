"""Tunes routed causal attention on given inputs, and times it beside cuDNN and FlashAttention-2.

With --frontier it then times every routing on the winner's schedule. Times include quantising.
"""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from subprocess import CalledProcessError

import torch
from attention_campaigns import FIRST_TRIAL, campaign
from attention_inputs import read_inputs, repeated
from attention_peers import cudnn, describe_machine, error, exact_heads, flash_attention_2
from cli import ROOT, Row, Settings, as_option, from_option, read_spec
from launcher import Program, Tensors
from safetensors.torch import save_file
from timing import in_turn_and_sustained, interleaved

LAYOUT_PARAMETERS = {
    "none": [],
    "all": [],
    "band": ["GROUP", "BAND"],
    "sink": ["GROUP", "SINK"],
    "band_sink": ["GROUP", "BAND", "SINK"],
    "strided": ["GROUP", "BAND", "STRIDE"],
    "bigbird": ["GROUP", "BAND", "SINK", "STRIDE"],
    "calibrated": ["GROUP", "KEPT"],
}


def with_low(config: Settings, low: str) -> Settings:
    only_for_fp8 = {} if low == "int8_fp8" else {"LINEAR_EXP": 0, "SPLIT_STAGES": 0}
    return config | {"LOW": low} | only_for_fp8


def with_routing(config: Settings, routing: Settings) -> Settings:
    config = with_low(config, (config | routing)["LOW"])
    unused = {"LAYOUT"}.union(*LAYOUT_PARAMETERS.values())
    return {name: value for name, value in config.items() if name not in unused} | routing


def every_routing(low: str) -> list[Settings]:
    parameters = read_spec(ROOT / "kernels/attention/kernel.json")["parameters"]
    return [
        {"LOW": low, "LAYOUT": layout, **dict(zip(names, values, strict=True))}
        for layout, names in LAYOUT_PARAMETERS.items()
        for values in product(*(parameters[name]["values"] for name in names))
    ]


class Problem:
    """One shape and its inputs, with the exact answer for the heads that are not repeats."""

    def __init__(self, shape: Settings, captured: Tensors) -> None:
        self.shape = shape
        self.inputs = {
            name: repeated(
                tensor,
                shape["heads" if name.endswith("q") else "kv_heads"]
                * (1 if name.startswith("sample") else shape["batch"]),
            )
            for name, tensor in captured.items()
        }
        self.inputs["o"] = torch.empty_like(self.inputs["q"])
        self.exact = exact_heads(self.inputs, shape, len(captured["q"]))

    def programs(self, configs: list[Settings], scratch: Tensors | None = None) -> list[Program]:
        def load(config: Settings) -> Program:
            torch.cuda.synchronize()  # gives this thread the context
            return Program("attention", self.shape, config, self.inputs | (scratch or {}))

        with ThreadPoolExecutor() as pool:
            return list(pool.map(load, configs))

    def allows(self, config: Settings) -> bool:
        """Whether it compiles: a schedule may have too few registers for the other precision."""
        try:
            self.programs([config])
        except CalledProcessError:
            return False
        return True

    def error_of(self, program: Program) -> float:
        self.inputs["o"].fill_(torch.nan)
        program()
        return error(self.inputs["o"], self.exact)


def compare_with_peers(problem: Problem, winner: Settings) -> list[Row]:
    peers = {
        "cuDNN": cudnn(problem.inputs, problem.shape),
        "FlashAttention-2": flash_attention_2(problem.inputs, problem.shape),
    }
    configs = {
        "routed": winner,
        "uniform": with_routing(winner, {"LAYOUT": "none"}),
        "all FP16": with_routing(winner, {"LOW": "none"}),
    }
    programs = problem.programs(list(configs.values()))
    in_turn, sustained = in_turn_and_sustained([*peers.values(), *programs])
    errors = [error(peer(), problem.exact) for peer in peers.values()]
    errors += map(problem.error_of, programs)
    print(
        "| Kernel | In turn, ms | × cuDNN | Sustained, ms | × cuDNN | Error |\n" + "|---" * 6 + "|"
    )
    rows = []
    for name, brief, long, found in zip(
        [*peers, *configs], in_turn, sustained, errors, strict=True
    ):
        print(
            f"| {name} | {brief:.3f} | {in_turn[0] / brief:.2f} | {long:.3f} "
            f"| {sustained[0] / long:.2f} | {found:.1e} |"
        )
        rows.append({"name": name, "ms": brief, "sustained_ms": long, "error": found})
    return rows


def sweep_routings(problem: Problem, winner: Settings) -> list[Row]:
    """Speeds are over cuDNN's, from single runs in turn."""
    lows = [low for low in ("int8", "int8_fp8") if problem.allows(with_low(winner, low))]
    routings, programs = [], []
    for low in lows:
        own = [
            routing
            for routing in every_routing(low)
            if routing["LAYOUT"] != "calibrated" or "sample_q" in problem.inputs
        ]
        # They share their large tensors, since where those lie in memory can move a time by 1%.
        first = problem.programs([with_low(winner, low)])[0].tensors
        scratch = {name: first[name] for name in ("k8", "v8")}
        routings += own
        programs += problem.programs([with_routing(winner, routing) for routing in own], scratch)
    peer_ms, *times = interleaved([cudnn(problem.inputs, problem.shape), *programs], rounds=31)
    return [
        {"routing": routing, "speed": peer_ms / ms, "error": problem.error_of(program)}
        for routing, ms, program in zip(routings, times, programs, strict=True)
    ]


def least_error(points: list[Row], speed: float) -> Row | None:
    fast_enough = [point for point in points if point["speed"] >= speed]
    return min(fast_enough, key=lambda point: point["error"], default=None)


def report_routings(points: list[Row]) -> None:
    def cells(point: Row | None) -> str:
        if not point:
            return "none is as fast | |"
        return f"{as_option(point['routing'])} | {point['speed']:.3f} | {point['error']:.2e}"

    print("\n| Routing | × cuDNN | Error | Beside | × cuDNN | Error |\n" + "|---" * 6 + "|")
    for low in sorted({point["routing"]["LOW"] for point in points}):
        own = [point for point in points if point["routing"]["LOW"] == low]
        uniform = next(point for point in own if point["routing"]["LAYOUT"] == "none")
        print("|", cells(least_error(own, 0.9 * uniform["speed"])), "|", cells(uniform), "|")
        # A fixed layout counts as equally fast if it is within 0.5%.
        fixed = [point for point in own if point["routing"]["LAYOUT"] != "calibrated"]
        for point in own:
            if point not in fixed and point["routing"]["GROUP"] == 1:
                print(
                    "|", cells(point), "|", cells(least_error(fixed, 0.995 * point["speed"])), "|"
                )


def tune(name: str, shape: Settings, captured: Tensors, trials: int) -> Settings:
    # Calibrating needs a sample from the same model.
    where = "hopper; routed" + ("" if "sample_q" in captured else "; not calibrated")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "inputs.safetensors"
        save_file(captured, path)
        first = FIRST_TRIAL | {"LOW": "int8_fp8"}
        options = "--inputs", path, "--trials", trials, "--max-error=1e-2"
        rows = campaign(name, where, first, [shape], *options)
    winner: Settings = rows[0]["config"]
    return winner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", help="from examples/capture_attention.py, or local:LENGTH")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--heads", type=int, help="default: the file's")
    parser.add_argument("--kv-heads", type=int, help="default: the file's")
    parser.add_argument("--trials", type=int, default=100, help="default: 100")
    parser.add_argument("--config", type=from_option, metavar="K=V,...", help="instead of tuning")
    parser.add_argument("--frontier", type=Path, help="save every routing's figures, as JSON")
    arguments = parser.parse_args()
    if bool(arguments.heads) != bool(arguments.kv_heads):
        parser.error("--heads and --kv-heads go together")
    captured = read_inputs(
        arguments.inputs, arguments.heads and arguments.heads // arguments.kv_heads
    )
    heads, length, head_dim = captured["q"].shape
    shape = {
        "batch": arguments.batch,
        "heads": arguments.heads or heads,
        "kv_heads": arguments.kv_heads or len(captured["k"]),
        "length": length,
        "head_dim": head_dim,
        "causal": 1,
    }
    name = "routed-" + Path(arguments.inputs).stem.replace(":", "-")
    winner = arguments.config or tune(name, shape, captured, arguments.trials)
    describe_machine()
    print(arguments.inputs, as_option(shape), "\n" + as_option(winner), "\n")
    problem = Problem(shape, captured)
    peers = compare_with_peers(problem, winner)
    if arguments.frontier:
        points = sweep_routings(problem, winner)
        report_routings(points)
        figures = {"shape": shape, "winner": winner, "peers": peers, "points": points}
        arguments.frontier.write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
