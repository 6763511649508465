"""Captures one head's Q, K and V from each of a few layers, cheaply enough for a CPU.

Unlike examples/capture_attention.py, it runs no later layer and makes no calibration sample.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from transformers.integrations.sdpa_attention import sdpa_attention_forward


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a hub name or a folder")
    parser.add_argument("texts", type=Path, nargs="+", help="read one after the other")
    parser.add_argument("--tokens", type=int, required=True)
    parser.add_argument("--layers", type=int, nargs="+", required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a safetensors file")
    arguments = parser.parse_args()
    text = " ".join(word for path in arguments.texts for word in path.read_text().split())
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    tokens = tokenizer(text, verbose=False).input_ids[: arguments.tokens]
    if len(tokens) < arguments.tokens:
        parser.error(f"the texts have only {len(tokens)} tokens")

    heads: dict[str, list[torch.Tensor]] = {"q": [], "k": [], "v": []}

    def attend(module: Any, q: Any, k: Any, v: Any, *mask: Any, **options: Any) -> Any:
        if module.layer_idx in arguments.layers:
            head = module.layer_idx % q.shape[1]
            for kept, tensor in zip(heads.values(), (q, k, v), strict=True):
                kept.append(tensor[0, head * tensor.shape[1] // q.shape[1]].half())
        return sdpa_attention_forward(module, q, k, v, *mask, **options)  # causal, given no mask

    transformers.AttentionInterface.register("capture", attend)
    model = transformers.AutoModel.from_pretrained(
        arguments.model,
        dtype="float32",
        attn_implementation="capture",
        num_hidden_layers=max(arguments.layers) + 1,
    )
    with torch.inference_mode():
        model(torch.tensor([tokens]), use_cache=False)
    tensors = {name: torch.stack(kept) for name, kept in heads.items()}
    save_file(tensors, arguments.output, {"model": arguments.model})


if __name__ == "__main__":
    main()
