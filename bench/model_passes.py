"""Times whole passes of Llama-3.1-8B's shapes through `tiletune.patch`, beside PyTorch's.

Each pass is first tuned for --time, as the campaign `llama8b-PASS`. A later run resumes it, and
`--time 0` uses it as it is. The weights and the cached keys are random. If a pass fails, the others
still run, and the exit status is 1.
"""

import argparse
import contextlib
import gc
import json
import math
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any, NamedTuple

import torch
from cli import ROOT, Row, as_option, tiletune
from model_peer import Weights, peers, weights_of
from timing import interleaved

sys.path.append(str(ROOT / "python"))
from tiletune import patch  # noqa: E402
from tiletune._model.whole_pass import random_cache, random_model  # noqa: E402

LLAMA = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
}
TOKENS = 4096
DEVICE = torch.device("cuda")
MOST_DISAGREEMENT = 0.25  # rounding grows over 32 random layers; unrelated logits give 1.4


class Pass(NamedTuple):
    batch: int  # 0: a prompt
    weights: str = "auto"
    cache: str = "wide"


PASSES = {
    "decode1": Pass(1),
    "decode32": Pass(32),
    "prefill": Pass(0),
    "int4": Pass(1, "int4"),
    "int4-int8": Pass(32, "int4", "int8"),
}


def tune(name: str, folder: str, seconds: float) -> Row:
    """The report's entry for the pass."""
    batch, weights, cache = PASSES[name]
    settings = f"loss=0,weights={weights},cache={cache}"
    settings += f",decode={batch},context={TOKENS}" if batch else ""
    command = ["tune", "--model", folder, f"--name=llama8b-{name}", "--no-whole-pass"]
    command += f"--tokens={batch or TOKENS}", f"--set={settings}"
    report = None
    if seconds:
        # If the time runs out before every shape has a winner, the second command finishes that.
        with contextlib.suppress(subprocess.CalledProcessError):
            report = tiletune(*command, f"--time={seconds}s")
    return dict((report or tiletune(*command, "--trials=1"))["passes"][0])


def measure(name: str, model: Any, layers: list[Weights]) -> dict[str, float]:
    batch, weights, cache_format = PASSES[name]
    wanted = [f"{weights} weights"] * (weights != "auto") + [f"{cache_format} cache"] * (
        cache_format != "wide"
    )
    text = torch.randint(model.config.vocab_size, (32,))
    budget: dict[str, Any] = {"max_error": math.inf, "text": text} if wanted else {}
    patched = patch(model, f"llama8b-{name}", **budget)
    assert patched.approximations == wanted, patched.approximations
    ids = torch.randint(
        model.config.vocab_size, (batch, 1) if batch else (1, TOKENS), device=DEVICE
    )
    cache = random_cache(patched, batch, TOKENS) if batch else None
    patched.left.clear()
    first = model(input_ids=ids, logits_to_keep=1, **{patched.cache_name: cache})
    assert not patched.left, patched.left
    dense = [
        [one.keys.contiguous(), one.values.contiguous()] for one in first[patched.cache_name].layers
    ]
    contestants = peers(model, layers, ids, dense)
    for peer in contestants.values() if not wanted else []:
        right = peer().float()
        disagreement = float((first.logits - right).norm() / right.norm())
        assert disagreement < MOST_DISAGREEMENT, disagreement
    contestants["tiletune"] = lambda: model(
        input_ids=ids, logits_to_keep=1, **{patched.cache_name: cache}
    )
    times = interleaved(list(contestants.values()), *((5, 6) if batch else (3, 2)))
    return dict(zip(contestants, times, strict=True))


def table_row(name: str, ms: dict[str, float], planned: Row) -> str:
    own, best, total = ms["tiletune"], min(ms["eager"], ms["compiled"]), planned["ms"]
    cells = f"{own:.2f} | {ms['eager']:.2f} | {ms['compiled']:.2f} | {best / own:.3f}×"
    chosen = as_option(planned["settings"]) or "-"
    return f"| {name} | {cells} | {total:.2f} ({total / own - 1:+.1%}) | {chosen} |"


@torch.no_grad()  # type: ignore[untyped-decorator]
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("passes", nargs="*", help=f"of {', '.join(PASSES)} (default: all)")
    parser.add_argument("--time", type=float, default=20, help="seconds of tuning for each pass")
    options = parser.parse_args()
    names = options.passes or list(PASSES)
    if unknown := set(names) - PASSES.keys():
        parser.error(f"there is no pass {', '.join(unknown)}")
    has_failed = False
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(LLAMA))
        model = random_model(folder, torch.bfloat16, DEVICE)
        layers = [weights_of(layer) for layer in model.model.layers]
        print("| Pass | tiletune, ms | Eager | Compiled | Gain | Sum of kernels, ms | Chosen |")
        print("|---|---|---|---|---|---|---|", flush=True)
        for name in names:
            gc.collect()
            torch.cuda.empty_cache()  # for the tuner
            try:
                planned = tune(name, folder, options.time)
                print(table_row(name, measure(name, model, layers), planned), flush=True)
            except Exception:
                has_failed = True
                traceback.print_exc()
                print(f"| {name} | failed |", flush=True)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
