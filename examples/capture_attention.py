"""Captures Q, K and V as they enter attention in a Hugging Face causal model, to tune on.

pip install torch transformers safetensors
python3 examples/capture_attention.py MODEL --text a.txt --calibration-text b.txt -o qkv.safetensors

Sliding windows, soft caps, biases and learned sinks act inside attention, so the file lacks them.
"""

import argparse
import json
import math
import os
import shlex
import sys
from pathlib import Path
from typing import Any, NoReturn

import torch
import transformers
from safetensors.torch import save
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import eager_mask

DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16}
DEFAULT_LAYER_COUNT = 6
PROBE_TOKENS = 64
HEADS_TO_FILL_GPU = 64

Capture = dict[int, dict[str, torch.Tensor]]  # by layer, then "q", "k" or "v"


def fail(message: str) -> NoReturn:
    sys.exit(f"error: {message}")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        fail(f'could not read "{path}": {error.strerror}')
    except UnicodeDecodeError as error:
        fail(f'"{path}" is not UTF-8: {error.reason} at byte {error.start}')


def load(name: str) -> tuple[Any, Any]:
    device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", "float32")
    try:
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, attn_implementation="eager"
        )
        return model.to(device), transformers.AutoTokenizer.from_pretrained(name)
    except Exception as error:  # the loaders have no error type in common
        source = "that folder" if os.path.isdir(name) else "the hub (there is no such folder)"
        fail(f'could not load model "{name}" from {source}: {error}')


def run(model: Any, tokens: list[int], layers: list[int] | None = None) -> tuple[Any, Capture]:
    """The last token's logits, and what enters attention in `layers`, or else in every layer."""
    captured: Capture = {}

    def attend(module: Any, q: Any, k: Any, v: Any, *mask: Any, **options: Any) -> Any:
        layer = getattr(module, "layer_idx", None)
        if layer is not None and (layers is None or layer in layers):
            # By default, tiletune's kernel scales scores by 1/sqrt(head_dim).
            ratio = options["scaling"] * math.sqrt(q.shape[-1]) if options.get("scaling") else 1
            captured[layer] = {"q": q[0].cpu().float() * ratio, "k": k[0].cpu(), "v": v[0].cpu()}
        # SDPA needs far less memory, but lacks soft caps and learned sinks.
        if options.get("softcap") is None and options.get("s_aux") is None:
            return sdpa_attention_forward(module, q, k, v, *mask, **options)
        model_source = sys.modules[type(module).__module__]
        return model_source.eager_attention_forward(module, q, k, v, *mask, **options)

    transformers.AttentionInterface.register("capture", attend)
    # Without a mask function of the same name, the model would pass no mask at all.
    transformers.AttentionMaskInterface.register("capture", eager_mask)
    with torch.inference_mode():
        batch = torch.tensor([tokens], device=model.device)
        return model(batch, use_cache=False, logits_to_keep=1).logits[0, -1].float(), captured


def switch_to_capture(model: Any, tokens: list[int]) -> Capture:
    """Switches attention over and checks that the model still computes the same logits."""
    expected, _ = run(model, tokens)
    model.set_attn_implementation("capture")
    logits, captured = run(model, tokens)
    if not captured:
        fail(f'model "{model.name_or_path}" does not go through the attention interface')
    if not (logits - expected).norm() <= 0.1 * expected.norm():  # room for rounding in bf16
        fail(f'model "{model.name_or_path}" computes other logits while it is captured')
    return captured


def choose_kv_heads(probe: Capture, args: argparse.Namespace) -> dict[int, list[int]]:
    """The key/value heads to keep, by layer."""
    known = sorted(probe)
    count = min(DEFAULT_LAYER_COUNT, len(known))
    layers = args.layers or [known[(2 * i + 1) * len(known) // (2 * count)] for i in range(count)]
    for layer in layers:
        if layer not in known:
            fail(f"--layers: the model has no attention layer {layer}, only {known}")
        q, k, v = (probe[layer][name].shape for name in "qkv")
        if v != k or k != probe[layers[0]]["k"].shape or q != probe[layers[0]]["q"].shape:
            fail(f"layer {layer}: its head sizes differ between K and V, or from other layers'")
    total = len(probe[layers[0]]["k"])
    kept = total if args.kv_heads is None else args.kv_heads
    if not 1 <= kept <= total:
        fail(f"--kv-heads: {kept} is not between 1 and the model's {total} key/value heads")
    return {
        layer: sorted((turn * kept + i) % total for i in range(kept))
        for turn, layer in enumerate(layers)
    }


def gather(captured: Capture, name: str, kv_heads: dict[int, list[int]], dtype: str) -> Any:
    parts = []
    for layer, kept in kv_heads.items():
        by_kv_head = captured[layer][name].unflatten(0, (len(captured[layer]["k"]), -1))
        heads = by_kv_head[kept].flatten(0, 1)
        parts.append(heads.to(DTYPES[dtype]))
        if not parts[-1].isfinite().all():
            hint = "; try --dtype bf16" if dtype == "f16" and heads.isfinite().all() else ""
            fail(f"layer {layer}: {name} reaches {heads.abs().max():g}, beyond {dtype}{hint}")
    return torch.cat(parts).contiguous()


def write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f".tiletune-{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        fail(f'could not write "{path}": {error.strerror}')
    finally:
        if os.path.exists(partial):
            partial.unlink()


def layer_list(text: str) -> list[int]:
    return sorted({int(layer) for layer in text.split(",")})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a hub name or a folder")
    parser.add_argument("--text", type=Path, required=True, help="gives q, k and v")
    parser.add_argument("--calibration-text", type=Path, required=True, help="gives sample_*")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a safetensors file")
    parser.add_argument("--tokens", type=int, default=4096, help="of each text (default: 4096)")
    parser.add_argument("--layers", type=layer_list, help="such as 0,8 (default: six, spread out)")
    parser.add_argument("--kv-heads", type=int, help="to keep of each layer (default: all)")
    parser.add_argument("--dtype", choices=DTYPES, default="f16", help="to store (default: f16)")
    args = parser.parse_args()
    if args.tokens < 1:
        fail(f"--tokens: {args.tokens} is not positive")
    if os.path.isdir(args.output) or not os.path.isdir(args.output.parent):
        fail(f'could not write "{args.output}": it must be a file in a folder that exists')
    return args


def main() -> None:
    args = parse_arguments()
    paths = [args.text, args.calibration_text]
    texts = [read_text(path) for path in paths]
    model, tokenizer = load(args.model)
    context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    if context and args.tokens > context:
        fail(f"--tokens: {args.tokens} is more than the model's context of {context}")
    token_lists = [tokenizer(text, verbose=False).input_ids[: args.tokens] for text in texts]
    for path, tokens in zip(paths, token_lists, strict=True):
        if len(tokens) < args.tokens:
            fail(f'"{path}" has {len(tokens)} tokens, fewer than --tokens {args.tokens}')
    if token_lists[0] == token_lists[1]:
        fail(f'"{paths[0]}" and "{paths[1]}" begin with the same text; calibrate on another')

    kv_heads = choose_kv_heads(switch_to_capture(model, token_lists[0][:PROBE_TOKENS]), args)
    tensors: dict[str, torch.Tensor] = {}
    for prefix, tokens in zip(["", "sample_"], token_lists, strict=True):
        _, captured = run(model, tokens, list(kv_heads))
        tensors |= {prefix + name: gather(captured, name, kv_heads, args.dtype) for name in "qkv"}
    metadata = {
        "model": args.model,
        "layers": json.dumps(list(kv_heads)),
        "kv_heads_kept": json.dumps(kv_heads),
        "text": args.text.name,
        "calibration_text": args.calibration_text.name,
    }
    write_whole(args.output, save(tensors, metadata))

    heads, length, head_dim = tensors["q"].shape
    if head_dim not in (64, 128):
        print(f"warning: head_dim is {head_dim}; routing takes 64 or 128", file=sys.stderr)
    shape = (
        f"batch={math.ceil(HEADS_TO_FILL_GPU / heads)},heads={heads},kv_heads={len(tensors['k'])},"
        f"length={length},head_dim={head_dim},dtype={args.dtype},causal=1"
    )
    command = ["tiletune", "tune", "attention", "--inputs", str(args.output), "--shape", shape]
    print(shlex.join(command))


if __name__ == "__main__":
    main()
