"""How soon does `tune --model` bring Llama-8B's decoding pass within 1% of a long run's?

Each budget is a campaign in a home of its own, with no binaries and no hints. A pass's time is the
sum of its winners' times in their final rounds. The target is 45 s. A budget whose campaign is in
FOLDER already is not run again, so the long one can be run apart from the short ones.
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from cli import tiletune

LLAMA_8B = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 32,
    "vocab_size": 128256,
    "torch_dtype": "bfloat16",
}
NEAR = 0.01


def passes_after(seconds: int, options: argparse.Namespace) -> dict[int, float]:
    """The milliseconds of a pass, by its tokens."""
    kept = options.folder / f"{seconds}s.json"
    if not kept.exists():
        os.environ["TILETUNE_HOME"] = str(options.folder.resolve() / f"home-{seconds}s")
        tiletune("doctor")  # makes the database, as a home has it after its first use
        config = options.folder / "config.json"
        config.write_text(json.dumps(LLAMA_8B))
        model = ["--model", str(config), "--tokens", options.tokens, *options.tune]
        kept.write_text(json.dumps(tiletune("tune", *model, "--time", f"{seconds}s")))
    report: dict[str, Any] = json.loads(kept.read_text())
    return {one["tokens"]: one["ms"] for one in report["passes"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add("--seconds", type=int, nargs="+", default=[45, 600], help="the longest is the yardstick")
    add("--tokens", default="1,16")
    add("--tune", action="append", default=[], metavar="OPTION", help="as in --tune=--jobs=8")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.environ.pop("TILETUNE_DB", None)
    passes = {seconds: passes_after(seconds, options) for seconds in sorted(options.seconds)}
    longest = passes[max(passes)]
    print(
        "| Budget, s | Tokens | Pass, ms | Behind the longest | Within 1% |\n|--:|--:|--:|--:|---|"
    )
    for seconds, by_tokens in passes.items():
        for tokens, ms in by_tokens.items():
            loss = ms / longest[tokens] - 1
            verdict = "yes" if loss <= NEAR else "no"
            print(f"| {seconds} | {tokens} | {ms:.4g} | {loss:+.1%} | {verdict} |")


if __name__ == "__main__":
    main()
