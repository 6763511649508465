"""Compares a patched model and PyTorch's BF16 with FP32, over a prompt and 64 decoding steps.

All three read the same text. It exits 1 if the patched model is further from FP32 in either phase.
"""

import argparse
import copy
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from cli import ROOT, tiletune
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, DynamicCache

sys.path.append(str(ROOT / "python"))
from tiletune import patch  # noqa: E402

STEPS = 64


def logits_of(model: Any, ids: torch.Tensor) -> dict[str, torch.Tensor]:
    cache = DynamicCache()
    parts = ids.split([ids.shape[1] - STEPS] + [1] * STEPS, 1)
    prompt, *steps = (model(part, None, None, cache).logits.float() for part in parts)
    return {"Prefill": prompt, "Decoding": torch.cat(steps, 1)}


@torch.no_grad()  # type: ignore[untyped-decorator]
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder or a name on the hub")
    parser.add_argument("text", type=Path)
    parser.add_argument("--prompt", type=int, default=512, help="tokens")
    parser.add_argument("--layers", type=int, help="only the first so many")
    parser.add_argument(
        "--tuned", help="a campaign or a file (default: the default configurations)"
    )
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    config = AutoConfig.from_pretrained(options.model)
    config.num_hidden_layers = options.layers or config.num_hidden_layers
    text = options.text.read_text(errors="replace")
    ids = AutoTokenizer.from_pretrained(options.model)(text, return_tensors="pt").input_ids
    if ids.shape[1] < options.prompt + STEPS:
        parser.error(f"the text has only {ids.shape[1]} tokens")
    ids = ids[:, : options.prompt + STEPS].to(options.device)
    if not options.tuned:
        with tempfile.TemporaryDirectory() as folder:
            config.save_pretrained(folder)
            settings = f"--tokens=1,{options.prompt}", "--set=loss=0,activations=bf16", "--trials=1"
            options.tuned = tiletune("tune", "--model", folder, *settings, "--no-whole-pass")[
                "campaign"
            ]
    model = AutoModelForCausalLM.from_pretrained(options.model, config=config, dtype=torch.bfloat16)
    model.to(options.device)
    exact, own = logits_of(copy.deepcopy(model).float(), ids), logits_of(model, ids)
    patched = patch(model, options.tuned)
    tuned = logits_of(model, ids)
    print(f"{config.num_hidden_layers} layers. Left to PyTorch: {', '.join(patched.left)}.\n")
    print("| Error of the logits | PyTorch's BF16 | Patched |\n|---|---|---|")
    is_worse = False
    for phase, right in exact.items():
        before, after = (float((one[phase] - right).norm() / right.norm()) for one in (own, tuned))
        print(f"| {phase} | {before:.2e} | {after:.2e} |")
        is_worse |= not after <= before
    sys.exit(is_worse)


if __name__ == "__main__":
    main()
