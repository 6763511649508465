"""`tiletune.patch` and `tiletune.unpatch`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, modeling_outputs

from tiletune._errors import Error, NotTuned
from tiletune._load import Source
from tiletune._model import budget
from tiletune._model.batch import MOST_DECODED_QUERIES, Batch, read_mask
from tiletune._model.cache_layers import give_pages, pages_in
from tiletune._model.calls import has_users_hooks, needs_gradient, object_to_call, object_to_decoder
from tiletune._model.decoder import Decoder
from tiletune._model.kernels import TunedKernels, log
from tiletune._model.loss import give_loss, restore_loss
from tiletune._model.pages import Layout, Pages, Rows
from tiletune._model.products import Product
from tiletune._model.quantised import WeightReader
from tiletune._model.questions import FAMILIES
from tiletune._model.weights import separate


class Forward:
    """Stands in for a module's `forward`."""

    def __init__(self, module: torch.nn.Module, owner: "Patch", run: Callable[..., Any]) -> None:
        self.module, self.owner, self.run = module, owner, run
        self.original, self.was_replaced = module.forward, "forward" in vars(module)
        self.__signature__ = inspect.signature(self.original)
        module.forward = self

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __call__(self, *values: Any, **given: Any) -> Any:
        return self.run(self.original, *values, **given)

    def __reduce__(self) -> Any:
        """A copy of the model is not patched."""
        return functools.partial, (type(self.module).forward, self.module)

    def remove(self) -> None:
        del self.module.forward
        if self.was_replaced:
            self.module.forward = self.original


def decoder_of(model: torch.nn.Module) -> torch.nn.Module:
    decoder = model.get_decoder() if hasattr(model, "get_decoder") else None
    family = getattr(getattr(decoder, "config", None), "model_type", type(model).__name__)
    if decoder is None or family not in FAMILIES:
        raise Error(f'cannot patch a model of the type "{family}", only {", ".join(FAMILIES)}')
    return decoder


class Patch:
    """A patched model. `left` says why PyTorch does each operation that no kernel does."""

    def __init__(self, model: torch.nn.Module, kernels: TunedKernels) -> None:
        self.model, self.module, self.kernels = model, decoder_of(model), kernels
        self.left = kernels.left
        self.approximations: list[str] = []
        self.error: float | None = None  # of those together, on the user's text
        self.cache_format, self.weight_format = "wide", ""
        self.forwards: list[Forward] = []
        self.parameters = list(inspect.signature(self.module.forward).parameters)
        self.cache_name = "cache" if "cache" in self.parameters else "past_key_values"
        self.head_module = model.get_output_embeddings()

    def __repr__(self) -> str:
        return f"<tiletune patch that leaves {', '.join(self.left)} to PyTorch>"

    def apply(self) -> None:
        self.build()
        self.forwards.append(Forward(self.module, self, self.run_decoder))
        if self.head_module is not None and self.head.weights.kernel:
            self.forwards.append(Forward(self.head_module, self, self.run_head))
        give_loss(self.model, self.kernels)
        self.state = self.read_state()

    def remove(self) -> None:
        """Gives the model back its own layers, and each parameter its own memory."""
        while self.forwards:
            self.forwards.pop().remove()
        restore_loss(self.model)
        with torch.inference_mode(False):
            separate([one for layer in self.module.layers for one in layer.modules()])

    def build(self) -> None:
        self.left.clear()
        for operation in ("embedding", "rope_angles"):
            self.left[operation] = "no kernel does it"
        with torch.inference_mode(False), torch.no_grad():
            weights = WeightReader(self.model, self.kernels, self.weight_format)
            self.decoder = Decoder(self.module, weights, self.kernels)
            if self.head_module is not None:
                self.head = Product("lm_head", weights([self.head_module], False), self.kernels)
        self.has_copies = weights.has_copies
        self.bypassed = [*self.module.layers.modules(), self.module.norm]
        self.state = self.read_state()
        self.has_hooks = any(map(has_users_hooks, self.bypassed))

    def read_state(self) -> list[object]:
        """It changes if the model is moved, or is given other modules, weights or hooks."""
        state: list[object] = [*self.module._modules.values(), self.module.config.num_hidden_layers]
        for module in (*self.bypassed, self.head_module or self.module.norm):
            state += *module._modules.values(), *module._forward_hooks, *module._forward_pre_hooks
            state.append(vars(module).get("forward"))
            for one in (*module._parameters.values(), *module._buffers.values()):
                if one is not None:
                    counts_writes = self.has_copies and not one.is_inference()
                    state += one.data_ptr(), counts_writes and one._version
        return state

    def follow_changes(self) -> str:
        """Why the model can no longer be patched, or nothing."""
        if self.read_state() != self.state:
            if objection := object_to_decoder(self.module):
                return objection
            self.build()
        return ""

    def layout(self) -> Layout:
        config, like = self.module.config, self.module.norm.weight
        rows = self.kernels.rows("decode_attention", cache=self.cache_format)
        tuned = {key: row["shape"][key] for row in rows for key in ("page", "scale_group")}
        sizes = (
            len(self.decoder.layers),
            config.num_key_value_heads,
            self.decoder.layers[0].head_dim,
        )
        return Layout(*sizes, like.dtype, like.device, format=self.cache_format, **tuned)

    def run_head(self, original: Callable[..., Any], x: Tensor) -> Any:
        weights = self.head.weights
        is_current = weights.kernel != "gemm" or (
            weights.tensors["b"].data_ptr() == self.head_module.weight.data_ptr()
        )
        if (
            is_current
            and not needs_gradient(self.head_module, x)
            and not torch.is_autocast_enabled(x.device.type)
            and (y := self.head.tuned(x.reshape(-1, x.shape[-1]).contiguous())) is not None
        ):
            return y.view(*x.shape[:-1], y.shape[1])
        return original(x)

    def run_decoder(self, original: Callable[..., Any], *values: Any, **given: Any) -> Any:
        options = dict(zip(self.parameters, values, strict=False)) | given
        options.setdefault(self.cache_name, options.pop("past_key_values", None))
        result = self.run_tuned(options)
        if isinstance(result, str):
            self.kernels.leave("a whole pass", result, again=True)
            return original(*values, **given)
        as_dict = options.get("return_dict")
        as_dict = self.module.config.return_dict if as_dict is None else as_dict
        return result if as_dict else result.to_tuple()

    def run_tuned(self, options: dict[str, Any]) -> Any:
        """The decoder's output, or else why PyTorch must run the call. That changes no cache."""
        names = "input_ids", "inputs_embeds", "attention_mask", "position_ids", "use_cache"
        ids, embeddings, mask, positions, use_cache = (options.pop(name, None) for name in names)
        cache = options.pop(self.cache_name)
        if objection := object_to_call(self.module, embeddings, cache, options):
            return objection
        if (ids is None) == (embeddings is None):
            return "it has both or neither of input_ids and inputs_embeds"
        count, columns = (embeddings if ids is None else ids).shape[:2]
        pages = pages_in(cache)
        pages = pages if pages and pages.rows.columns else None
        before = pages.rows if pages else Rows(0, [0] * count, [0] * count)
        after = read_mask(mask, count, before.columns + columns)
        if not after:
            return "its attention mask does more than pad on the left"
        if after.cut(before.columns) != before or after.counts == before.counts:
            return "its attention mask differs from its cache's, or adds no token"
        if not pages and (objection := self.follow_changes()):
            return objection
        if self.has_hooks:
            return "its layers have hooks"
        may_pack = columns > 1 and mask is None and cache is None
        if may_pack and positions is not None and (positions.diff() != 1).any():
            return "its position_ids pack several sequences"
        if cache is None and (self.module.config.use_cache if use_cache is None else use_cache):
            cache = DynamicCache()
        # A cache that was made in inference mode could not be updated outside it.
        with torch.inference_mode(False), torch.no_grad():
            embeddings = self.module.embed_tokens(ids) if embeddings is None else embeddings.clone()
            if positions is None:
                positions = torch.arange(before.columns, after.columns, device=embeddings.device)
            if cache is not None:
                if not pages:
                    give_pages(cache, pages := Pages(self.layout(), count))
                pages.reserve(max(after.counts))
            batch = Batch(self.kernels, pages, before, after)
            hidden = self.decoder(batch, embeddings.contiguous(), positions.expand(count, columns))
        if pages:
            pages.rows = after
        has_experts = self.module.config.model_type in ("mixtral", "qwen3_moe")
        kind = "MoeModelOutputWithPast" if has_experts else "BaseModelOutputWithPast"
        return getattr(modeling_outputs, kind)(last_hidden_state=hidden, **{self.cache_name: cache})

    def try_out(self) -> None:
        """A prompt and a decoding step show what is left, before the user's first call."""
        ids = torch.zeros(1, MOST_DECODED_QUERIES + 1, dtype=torch.long)
        budget.outputs_on(self, ids, steps=1)
        products = {product.name for layer in self.decoder.layers for product in layer.products}
        if products <= self.left.keys():
            raise NotTuned(f"no kernel does any of this model's products: {self.left['qkv']}")

    def report(self) -> None:
        by_reason: dict[str, list[str]] = {}
        for operation, why in self.left.items():
            by_reason.setdefault(why, []).append(operation)
        for why, operations in by_reason.items():
            log.warning("Left to PyTorch: %s (%s).", ", ".join(operations), why)
        self.kernels.is_quiet = False


def unpatch(model: torch.nn.Module) -> None:
    """Undoes `patch`. It does nothing to a model that is not patched."""
    if isinstance(forward := vars(decoder_of(model)).get("forward"), Forward):
        forward.owner.remove()


def patch(
    model: torch.nn.Module,
    source: Source,
    *,
    max_error: float | None = None,
    text: str | Tensor | None = None,
    tokenizer: Any = None,
) -> Patch:
    """Makes a transformers model run on tuned kernels, in place, until `unpatch`.

    `source` is as for `load`. Nothing approximate runs without `max_error`, the relative error that
    the model's outputs may have on `text`. That is a tensor of token ids, or a string for
    `tokenizer`, which is by default the model's own.
    """
    ids = budget.read_text(model, max_error, text, tokenizer)
    if objection := object_to_decoder(decoder_of(model)):
        raise Error(f"cannot patch the model: {objection}")
    kernels = TunedKernels(source)
    unpatch(model)
    result = Patch(model, kernels)
    try:
        result.apply()
        if ids is not None and max_error is not None:
            budget.spend(result, ids, max_error)
        result.try_out()
    except BaseException:
        result.remove()
        raise
    result.report()
    return result
