"""Runs a Hugging Face causal model on tuned attention operators, beside PyTorch's own attention.

pip install . torch transformers
python3 examples/pytorch/model_report.py MODEL --text a.txt routed.tiletune uniform.tiletune
"""

import argparse
import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from baseline import baseline
from tiletune import Error, NotTuned
from transformers.masking_utils import sdpa_mask
from tuned_attention import TunedAttention


def register(name: str, tuned: TunedAttention) -> None:
    """Makes `name` an attention implementation. It fails rather than fall back on another."""

    def attend(module: Any, q: Any, k: Any, v: Any, mask: Any, **options: Any) -> Any:
        if mask is not None or any(options.get(key) is not None for key in ("softcap", "s_aux")):
            raise NotTuned("the model needs a mask, a soft cap or learned sinks")
        output = tuned(q, k, v, getattr(module, "is_causal", True), options.get("scaling"))
        return output.transpose(1, 2).contiguous(), None

    transformers.AttentionInterface.register(name, attend)
    transformers.AttentionMaskInterface.register(name, sdpa_mask)  # None where it is plain causal


def prefill_ms(model: Any, tokens: torch.Tensor) -> float:
    start = time.perf_counter()
    model(tokens, use_cache=False, logits_to_keep=1).logits.cpu()
    return 1e3 * (time.perf_counter() - start)


def report(model: Any, tokens: torch.Tensor, labels: dict[str, str], rounds: int) -> None:
    perplexities = {}
    times: dict[str, list[float]] = {name: [] for name in labels}
    for name in labels:
        model.set_attn_implementation(name)
        perplexities[name] = math.exp(model(tokens, labels=tokens, use_cache=False).loss)
    for name in [*labels] * rounds:
        model.set_attn_implementation(name)
        times[name].append(prefill_ms(model, tokens))
    print("| Attention | Perplexity | Prefill, ms |\n|---|---|---|")
    for name, label in labels.items():
        ms = f"{statistics.median(times[name]):.1f}" if times[name] else ""
        print(f"| {label} | {perplexities[name]:.4f} | {ms} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a hub name or a folder")
    parser.add_argument("files", nargs="+", type=Path, help="from `export --format operators`")
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--tokens", type=int, default=4096)
    parser.add_argument("--rounds", type=int, default=5, help="of timing (default: 5)")
    args = parser.parse_args()
    try:
        text = args.text.read_text(encoding="utf-8-sig")
        operators = [TunedAttention(file) for file in args.files]
        on_gpu = operators[0].on_gpu
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(
            args.model, dtype=torch.float16 if on_gpu else torch.float32
        )
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(args.model)
        tokens = torch.tensor([tokenizer(text, verbose=False).input_ids[: args.tokens]])
        if tokens.numel() < args.tokens:
            sys.exit(f'error: "{args.text}" has {tokens.numel()} tokens, not {args.tokens}')
        label, backend = baseline(on_gpu)
        labels = {"sdpa": label}
        for index, file in enumerate(args.files):
            register(f"tuned_{index}", operators[index])
            labels[f"tuned_{index}"] = file.stem
        device = "cuda" if on_gpu else "cpu"
        with torch.inference_mode(), backend:
            report(model.to(device), tokens.to(device), labels, args.rounds)
    except (OSError, ValueError, Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
