"""Follows the README's commands under each budget, and measures the operator on other inputs."""

import argparse
import json
import math
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

import torch
from cli import ROOT, Row, Settings, program, read_spec
from safetensors.torch import load_file

sys.path.extend([str(ROOT / "python"), str(ROOT / "examples/pytorch")])
from tuned_attention import TunedAttention  # noqa: E402

Inputs = list[torch.Tensor]  # q, k and v, each [batch, heads, length, head_dim]


def fitted(capture: Path, shape: Settings) -> Inputs:
    """Captured heads on the tuned shape, since an approximate row serves no other.

    Heads and positions are cycled. Channels are padded with zeros, which leaves scores as they are.
    """
    tensors, head_dim = load_file(capture), shape.get("head_dim", 128)
    kv_heads, length, own_dim = tensors["k"].shape
    tensors["q"] = tensors["q"].float() * math.sqrt(head_dim / own_dim)
    positions, inputs = torch.arange(shape["length"]) % length, []
    for name, heads in zip("qkv", (shape["heads"], *[shape["kv_heads"]] * 2), strict=True):
        groups = tensors[name].unflatten(0, (kv_heads, -1))
        groups = groups[torch.arange(shape["kv_heads"]) % kv_heads]
        groups = groups[:, torch.arange(heads // shape["kv_heads"]) % groups.shape[1]]
        padded = torch.nn.functional.pad(
            groups.flatten(0, 1)[:, positions], (0, head_dim - own_dim)
        )
        inputs.append(padded.expand(shape["batch"], -1, -1, -1))
    return inputs


def gaussian(shape: Settings) -> Inputs:
    sizes = shape["length"], shape.get("head_dim", 128)
    return [
        torch.randn(shape["batch"], shape[x], *sizes) for x in ("heads", "kv_heads", "kv_heads")
    ]


def errors(output: torch.Tensor, inputs: Inputs, causal: bool) -> tuple[float, float]:
    """Against float64, in the 2-norm: over the whole output, and for its worst head."""
    output, q, k, v = (x.flatten(0, 1) for x in (output, *inputs))
    hidden = q.new_full([q.shape[1]] * 2, -math.inf).triu(1) if causal else 0
    norms = []
    for head in range(len(q)):
        kv_head = head * len(k) // len(q)
        scores = q[head].double() @ k[kv_head].double().T / math.sqrt(q.shape[2]) + hidden
        answer = scores.softmax(1) @ v[kv_head].double()
        norms.append(torch.stack([(output[head] - answer).norm(), answer.norm()]))
    distances, sizes = torch.stack(norms).T
    return float(distances.norm() / sizes.norm()), float((distances / sizes).max())


def tiletune(log: Path, *arguments: str | Path) -> None:
    with log.open("a") as file:
        subprocess.run([program(), *arguments], stdout=file, stderr=file, check=True)


def measure(budget: str, duration: str, options: argparse.Namespace) -> Iterator[Row]:
    name, exported = f"accuracy-{time.time_ns()}", options.output / f"attention_{budget}.tiletune"
    log, asked = (
        exported.with_suffix(".log"),
        [] if budget == "default" else ["--max-error", budget],
    )
    tiletune(
        log, "tune", options.kernel, "--name", name, "--time", duration, "--no-transfer", *asked
    )
    tiletune(log, "export", name, "--format", "operators", "-o", exported)
    tiletune(log, "export", name, "--format", "json", "-o", exported.with_suffix(".json"))
    table = json.loads(exported.with_suffix(".json").read_text())
    spec = read_spec(ROOT / "kernels" / options.kernel / "kernel.json")
    for index, target in enumerate(table["targets"]):
        shape = target["shape"]
        allowed = float(budget if asked else eval(str(spec["max_error"]), dict(shape)))
        attend = TunedAttention(exported, allowed)
        device, dtype = ("cuda", torch.float16) if attend.on_gpu else ("cpu", torch.float32)
        winner = next(row for row in table["rows"] if row["target"] == index)
        sources = {path.stem: fitted(path, shape) for path in options.captures}
        for source, inputs in ({"gaussian": gaussian(shape)} | sources).items():
            q, k, v = inputs = [x.to(device, dtype) for x in inputs]
            causal = bool(shape["causal"])
            error, worst_head = errors(attend(q, k, v, causal), inputs, causal)
            yield {
                "asked": budget,
                "budget": allowed,
                "causal": causal,
                "inputs": source,
                "error": error,
                "worst_head": worst_head,
                "within": error <= allowed,
                "winner": winner,
            }


def as_line(row: Row) -> str:
    winner, mask = row["winner"], "causal" if row["causal"] else "full"
    return (
        f"| {row['asked']} | {row['budget']:g} | {mask} | {row['inputs']} "
        f"| {row['error']:.1e} | {row['worst_head']:.1e} | {row['within']} "
        f"| {winner['error']:.1e} | {winner['config']['LOW']} | {winner['ms']:.3f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", type=Path, nargs="+", help="from bench/capture_heads.py")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    parser.add_argument("--budgets", nargs="+", default=["default", "1e-2", "1e-3"])
    parser.add_argument("--time", default="60s", help="of each campaign (default: 60s)")
    parser.add_argument("--kernel", choices=["attention", "attention_cpu"], default="attention")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    failed = False
    print("| Asked | Budget | Mask | Inputs | Error | Worst head | Within | Exported | LOW | ms |")
    with (options.output / "errors.jsonl").open("a", buffering=1) as file:
        for budget in options.budgets:
            try:
                for row in measure(budget, options.time, options):
                    print(json.dumps(row), file=file)
                    print(as_line(row), flush=True)
                    failed |= not row["within"]
            except Exception:  # the other budgets are still worth their results
                traceback.print_exc()
                failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
