"""How near does a short `tune --model` bring a model's passes to those of a long one?

Each budget is a campaign in a home of its own, with no binaries and no hints. Each winner of a
short run is then timed beside the long run's for the same shape. A budget whose report is in
FOLDER already is not run again, so the long one can be run apart from the short ones.
"""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cli import ROOT, Row, as_option, tiletune
from race import race

Report = dict[str, Any]

MODELS = {
    "llama-8b": {
        "model_type": "llama",
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "num_hidden_layers": 32,
        "vocab_size": 128256,
    },
    # No shortlist was chosen on this one's shapes.
    "qwen-7b": {
        "model_type": "qwen2",
        "hidden_size": 3584,
        "intermediate_size": 18944,
        "num_attention_heads": 28,
        "num_key_value_heads": 4,
        "num_hidden_layers": 28,
        "vocab_size": 152064,
    },
}


def report_after(seconds: int, options: argparse.Namespace) -> Report:
    kept = options.folder / f"{seconds}s.json"
    if not kept.exists():
        os.environ["TILETUNE_HOME"] = str(options.folder / f"home-{seconds}s")
        tiletune("doctor")  # makes the database, as a home has it after its first use
        config = options.folder / "config.json"
        config.write_text(json.dumps(MODELS[options.model]))
        model = ["--model", str(config), "--tokens", options.tokens, "--no-whole-pass"]
        kept.write_text(json.dumps(tiletune("tune", *model, "--time", f"{seconds}s")))
    report: Report = json.loads(kept.read_text())
    return report


def key_of(call: Row) -> str:
    return f"{call['kernel']} {as_option(call['shape'])}"


def retimed(short: Report, long: Report, folder: Path) -> dict[str, float]:
    """The short run's times on the long run's scale: the latter's times × the ratios in races."""
    called = {key_of(step) for one in short["passes"] for step in one["steps"]}
    rivals = {key_of(row): row for row in long["best"]}

    def time_of(number: int, row: Row) -> float:
        rival = rivals[key_of(row)]
        kernel = ROOT / "kernels" / row["kernel"]
        own_ms, rival_ms = race(kernel, folder.with_name(f"{folder.name}-{number}"), [row, rival])
        return float(rival["ms"]) * own_ms / rival_ms

    rows = [row for row in short["best"] if key_of(row) in called]
    with ThreadPoolExecutor(4) as pool:  # they take turns on the GPU
        return dict(zip(map(key_of, rows), pool.map(time_of, range(len(rows)), rows), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=lambda text: Path(text).resolve())
    add("--model", choices=MODELS, default="llama-8b")
    add("--seconds", type=int, nargs="+", default=[45, 600], help="the longest is the yardstick")
    add("--tokens", default="1,16")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.environ.pop("TILETUNE_DB", None)
    reports = {seconds: report_after(seconds, options) for seconds in sorted(options.seconds)}
    longest = max(reports)
    long = reports.pop(longest)
    os.environ["TILETUNE_HOME"] = str(options.folder / f"home-{longest}s")
    print(f"| Budget, s | Tokens | Pass, ms | After {longest} s, ms | Behind | Side by side |")
    print("|--:|--:|--:|--:|--:|--:|")
    for seconds, short in reports.items():
        times = retimed(short, long, options.folder / f"race-{seconds}s")
        for own, rival in zip(short["passes"], long["passes"], strict=True):
            raced = sum(step["calls"] * times[key_of(step)] for step in own["steps"])
            print(
                f"| {seconds} | {own['tokens']} | {own['ms']:.4g} | {rival['ms']:.4g} "
                f"| {own['ms'] / rival['ms'] - 1:+.1%} | {raced / rival['ms'] - 1:+.1%} |"
            )


if __name__ == "__main__":
    main()
