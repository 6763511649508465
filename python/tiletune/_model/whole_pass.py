"""Times the passes of a patched model with random weights, for the report of `tune --model`."""

import statistics
import time
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache

from tiletune._errors import Error
from tiletune._model.cache_layers import give_pages
from tiletune._model.kernels import TunedKernels
from tiletune._model.pages import Pages, Rows
from tiletune._model.patching import Patch

ROUNDS, STEPS, PROMPTS = 5, 16, 2  # a round has that many decoding steps, or prompts
TYPES = {"bf16": torch.bfloat16, "f16": torch.float16}


def random_model(path: str, dtype: torch.dtype, device: torch.device) -> Any:
    config = AutoConfig.from_pretrained(path).get_text_config()
    vars(config).pop("quantization_config", None)
    with device:
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def random_cache(patch: Patch, sequences: int, context: int) -> Any:
    """It has room for a round."""
    cache, pages = DynamicCache(), Pages(patch.layout(), sequences)
    pages.reserve(context + STEPS)
    for name, pool in (item for pools in pages.pools for item in pools.items()):
        if name.startswith("scales"):
            pool.fill_(0.01)
        elif pool.is_floating_point():
            pool.copy_(torch.randn_like(pool, dtype=pages.layout.dtype))
        else:
            pool.random_()
    pages.set_rows(Rows(context, [0] * sequences, [context] * sequences))
    give_pages(cache, pages)
    return cache


def pass_ms(patch: Patch, sequences: int, queries: int, context: int, has_loss: bool) -> float:
    """The median, as a caller sees it who does not wait between passes."""
    model, device = patch.model, patch.model.device
    ids = torch.randint(model.config.vocab_size, (sequences, queries), device=device)
    cache = random_cache(patch, sequences, context) if context else None
    options = (
        {"labels": ids, "use_cache": False} if has_loss and queries > 1 else {"logits_to_keep": 1}
    )
    count, times = STEPS if queries == 1 else PROMPTS, []
    for _ in range(1 + ROUNDS):
        torch.get_device_module(device).synchronize(device)
        began = time.perf_counter()
        for _ in range(count):
            model(input_ids=ids, **options, **{patch.cache_name: cache})
        torch.get_device_module(device).synchronize(device)
        times.append(1000 * (time.perf_counter() - began) / count)
        if cache is not None:
            cache.crop(-count * queries)
    return statistics.median(times[1:])


@torch.no_grad()  # type: ignore[untyped-decorator]
def time_passes(request: dict[str, Any]) -> dict[str, Any]:
    """Every winner runs, whatever its error."""
    kernels, facts = TunedKernels(request["operators"]), request["passes"][0]
    for kernel in kernels.by_name.values():
        kernel.admitted = [row["shape"] for row in kernel.rows]
    device = torch.device(kernel.description["device"], 0)
    patch = Patch(random_model(request["config"], TYPES[facts["activations"]], device), kernels)
    patch.cache_format = facts["cache"]
    if facts["narrow_weights"]:
        patch.weight_format = "fp8" if facts["weights"] == "f8e4m3" else facts["weights"]
    patch.apply()
    if facts["narrow_weights"] and not patch.has_copies:
        raise Error(f"no kernel makes {facts['weights']} weights from random ones")
    sizes = [
        (one["sequences"], one["queries"], one["context"], one["loss"]) for one in request["passes"]
    ]
    times = [pass_ms(patch, *one) for one in sizes]
    return {"device": kernel.target({}, 0)["device"]["name"], "ms": times}
