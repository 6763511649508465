"""What `tiletune tune --model` asks of Python. Only the answers that need PyTorch import it."""

import json
import os
from typing import Any

from tiletune._errors import Error

FAMILIES = (
    *("llama", "mistral", "ministral", "mixtral", "qwen2", "qwen3", "qwen3_moe"),
    *("gemma", "gemma2", "gemma3_text"),
)
CONFIG_FILES = "config.json", "hf_quant_config.json", "quantize_config.json", "quant_config.json"


def download_config(name: str) -> dict[str, str]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    folder = os.path.dirname(hf_hub_download(name, CONFIG_FILES[0]))
    for file in CONFIG_FILES[1:]:
        try:
            hf_hub_download(name, file, revision=os.path.basename(folder))
        except EntryNotFoundError:
            continue
    return {"folder": folder}


def check_passes(request: dict[str, Any]) -> bool:
    facts = request["passes"][0]
    if request["architecture"] not in FAMILIES:
        raise Error(f"tiletune.patch does not take a {request['architecture']}")
    if {"gemm", "quantised_gemm"}.isdisjoint(request["kernels"]):
        raise Error("tiletune.patch needs gemm or quantised_gemm")
    if facts["tp"] * facts["ep"] > 1 or facts["gradient"] or not facts["page"]:
        raise Error("tiletune.patch has one GPU, a paged cache and no gradient")
    if facts["fuse_head"]:
        raise Error("tiletune.patch returns the logits, so it does not fuse the head")
    if facts["act_order"] or facts["cache_scales"] == "head":
        raise Error("random weights have no order of channels, and no scales for a cache")
    return True


def time_passes(request: dict[str, Any]) -> dict[str, Any]:
    from tiletune._model.whole_pass import time_passes

    return dict(time_passes(request))


def answer(question: str, request: Any) -> None:
    """Prints a line of JSON with a "result" or an "error"."""
    known: dict[str, Any] = {
        one.__name__: one for one in (download_config, check_passes, time_passes)
    }
    try:
        reply = {"result": known[question](request)}
    except Exception as error:
        lines = [line for line in str(error).splitlines() if line.strip()] or [repr(error)]
        reply = {"error": " ".join(lines[:3]).rstrip(".")}
    print(f"\n{json.dumps(reply)}", flush=True)
