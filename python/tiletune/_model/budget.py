"""Admits what is approximate, one piece at a time, while the model's outputs stay in a budget."""

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor
from transformers import AutoTokenizer, DynamicCache

from tiletune._model.kernels import ExactKernel, log
from tiletune._runtime import Json

if TYPE_CHECKING:
    from tiletune._model.patching import Patch

DECODED_TOKENS = 16  # the last of the text, which are read one at a time through the cache
FEWEST_TOKENS = 2 * DECODED_TOKENS
CACHE_FORMATS = "int4", "int8", "fp8"  # the first within the budget is taken


def read_text(model: Any, max_error: float | None, text: Any, tokenizer: Any) -> Tensor | None:
    if max_error is None and text is None:
        return None
    if max_error is None or text is None:
        raise ValueError("max_error and text go together: the error is measured on that text")
    if not max_error >= 0:
        raise ValueError(f"max_error must be a number of 0 or more, not {max_error}")
    if isinstance(text, str):
        text = (tokenizer or AutoTokenizer.from_pretrained(model.name_or_path))(text)["input_ids"]
    ids = torch.as_tensor(text).reshape(1, -1)
    if ids.numel() < FEWEST_TOKENS:
        raise ValueError(f"the text must have {FEWEST_TOKENS} tokens or more, not {ids.numel()}")
    return ids


@torch.no_grad()  # type: ignore[untyped-decorator]
def outputs_on(patch: "Patch", ids: Tensor, steps: int) -> list[Tensor]:
    """Those of a prompt's last tokens, and of the steps that decode the rest."""
    ids, cache, hidden = ids.to(patch.module.norm.weight.device), DynamicCache(), []
    for part in ids.split([ids.shape[1] - steps] + [1] * steps, 1):
        output = patch.module(input_ids=part, return_dict=True, **{patch.cache_name: cache})
        hidden.append(output.last_hidden_state[:, -DECODED_TOKENS:])
    phases = [hidden[0], torch.cat(hidden[1:], 1)] if steps else hidden
    return [(patch.head_module(one) if patch.head_module else one).float() for one in phases]


class Approximation(NamedTuple):
    name: str
    turn: Callable[[bool], None]  # on or off
    tokens: int = 0  # the length of the only prompts that it serves
    has_run: Callable[[], bool] = lambda: True


def set_cache(patch: "Patch", format_: str, is_on: bool) -> None:
    patch.cache_format = format_ if is_on else "wide"


def set_weights(patch: "Patch", format_: str, is_on: bool) -> None:
    patch.weight_format = format_ if is_on else ""
    patch.build()


def set_row(patch: "Patch", kernel: ExactKernel, shape: Json, is_on: bool) -> None:
    (kernel.admitted.append if is_on else kernel.admitted.remove)(shape)
    patch.kernels.calls = {}


def approximations(patch: "Patch") -> Iterator[Approximation]:
    """All that was tuned, from the most to the least that it may gain."""
    kernels = patch.kernels
    for format_ in sorted(
        {row["shape"]["weights"] for row in kernels.rows("pack_weights", source="dense")}
    ):
        if not patch.weight_format:
            turn = functools.partial(set_weights, patch, format_)
            yield Approximation(f"{format_} weights", turn, has_run=lambda: patch.has_copies)
    for format_ in CACHE_FORMATS:
        is_tuned = kernels.rows("decode_attention", cache=format_, scale_by="token")
        if is_tuned and patch.cache_format == "wide":
            yield Approximation(f"{format_} cache", functools.partial(set_cache, patch, format_))
    for name, key in (("gemm", "m"), ("attention", "length")):
        for row in kernels.rows(name):
            kernel, shape = kernels.by_name[name], row["shape"]
            if row is kernels.rows(name, **shape)[0] and not kernel.is_exact(row):
                yield Approximation(
                    f"{name} with " + ",".join(f"{key}={value}" for key, value in shape.items()),
                    functools.partial(set_row, patch, kernel, shape),
                    shape[key],
                    functools.partial(kernel.taken.__contains__, shape),
                )


def spend(patch: "Patch", ids: Tensor, max_error: float) -> None:
    found, length = list(approximations(patch)), ids.shape[1]
    texts = {one.tokens: (ids[:, : one.tokens], 0) for one in found if 0 < one.tokens <= length}
    texts[0] = ids, DECODED_TOKENS
    exact = {tokens: outputs_on(patch, *text) for tokens, text in texts.items()}
    in_use, patch.error = {0}, 0.0

    def error_on(tokens: int) -> Tensor:
        pairs = zip(outputs_on(patch, *texts[tokens]), exact[tokens], strict=True)
        return torch.stack([(own - right).norm() / right.norm() for own, right in pairs]).max()

    for one in approximations(patch):
        if one.tokens not in texts:
            log.warning("Not used: %s (the text has fewer than %d tokens).", one.name, one.tokens)
            continue
        one.turn(True)
        error = float(torch.stack([error_on(tokens) for tokens in in_use | {one.tokens}]).max())
        if not one.has_run():
            one.turn(False)
        elif error <= max_error:
            in_use.add(one.tokens)
            patch.approximations.append(one.name)
            patch.error = error
            log.warning("Using %s, with an error of %.2g so far.", one.name, error)
        else:
            one.turn(False)
            log.warning("Not used: %s (the error would be %.2g).", one.name, error)
    # What the exact passes lacked may not be needed now.
    patch.build()
