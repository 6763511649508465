"""Measures the `guarded` layout's error on each captured layer, and on hard synthetic inputs."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from attention_hard_inputs import KINDS, drawn
from attention_peers import exact_heads
from cli import Settings, from_option
from launcher import Program, Tensors
from safetensors import safe_open

GUARDED = from_option("LOW=int8_fp8,LAYOUT=guarded")
BUDGETS = (1e-2, 3e-3)


class Calls(NamedTuple):
    """Each row of the batch has its own routes and its own budget, so it counts as a call."""

    name: str
    batch: int
    inputs: Tensors

    def shape(self, budget: float) -> Settings:
        heads, length, head_dim = self.inputs["q"].shape
        return {
            "batch": self.batch,
            "heads": heads // self.batch,
            "kv_heads": len(self.inputs["k"]) // self.batch,
            "length": length,
            "head_dim": head_dim,
            "causal": 1,
            "error_budget": budget,
        }


def captured_calls(path: Path) -> Iterator[Calls]:
    """From examples/capture_attention.py: its text, and any calibration text, in FP16."""
    with safe_open(path, "pt") as file:
        layers = len(json.loads(file.metadata()["layers"]))
        for prefix, title in (("", path.stem), ("sample_", f"{path.stem}, second text")):
            if prefix + "q" in file.keys():  # noqa: SIM118
                inputs = {one: file.get_tensor(prefix + one).half() for one in "qkv"}
                yield Calls(title, layers, inputs)


def synthetic_calls(length: int) -> list[Calls]:
    return [Calls(name, 1, drawn(name, 4, 1, length, 128)) for name in KINDS]


def narrowed_share(program: Program) -> float:
    """Of the tiles that a causal mask leaves, in the last run."""
    shape, config, routes = program.plan["shape"], program.plan["config"], program.tensors["routes"]
    tiles = torch.arange(-(-shape["length"] // config["TILE_N"]), device=routes.device)
    ends = torch.arange(1, routes.shape[1] + 1, device=routes.device)[:, None]
    is_visible = tiles * config["TILE_N"] < ends * config["TILE_M"] * config["CLUSTER"]
    is_kept = routes[..., tiles // 32] >> tiles % 32 & 1
    return float(1 - is_kept[:, is_visible].float().mean())


def rows_redone(program: Program) -> int:
    """The rows of the batch in which the last run redid a stripe."""
    redone, routes = program.tensors["redone"], program.tensors["routes"]
    stripes = program.plan["shape"]["heads"] * routes.shape[1]
    return len((redone[1 : 1 + redone[0]] // stripes).unique())


def report_errors(all_calls: Sequence[Calls], config: Settings) -> int:
    """Prints a table, and returns the number of calls that were over their budget."""
    print("| Inputs | Budget | Calls | Over | Worst error | Tiles narrowed | Calls that redid |")
    print("|---" * 7 + "|")
    failures = 0
    for calls in all_calls:
        inputs = {name: tensor.cuda() for name, tensor in calls.inputs.items()}
        exact = exact_heads(inputs, calls.shape(0), len(inputs["q"])).view(calls.batch, -1)
        for budget in BUDGETS:
            program = Program("attention", calls.shape(budget), config, inputs)
            program()
            errors = (program.tensors["o"].view_as(exact) - exact).norm(dim=1) / exact.norm(dim=1)
            over = calls.batch - int((errors <= budget).sum())
            failures += over
            print(
                f"| {calls.name} | {budget:.0e} | {calls.batch} | {over} | {errors.max():.1e} "
                f"| {narrowed_share(program):.0%} | {rows_redone(program)} |",
                flush=True,
            )
    return failures
