"""A decoder's layers as chains of launches. The residual stream is [tokens, hidden]."""

import torch
from torch import Tensor

from tiletune._model.batch import Batch
from tiletune._model.kernels import TunedKernels
from tiletune._model.operations import Angles, Gate, Norm, Scores
from tiletune._model.products import Product, WeightSource

# The residual stream, and a branch that the next norm is to add into it.
Stream = tuple[Tensor, Tensor | None]


def scores_of(attention: torch.nn.Module) -> Scores:
    config, scale = attention.config, float(attention.scaling)
    windowed = config if config.model_type in ("mistral", "mixtral") else attention
    return Scores(
        0.0 if scale == attention.head_dim**-0.5 else scale,
        getattr(windowed, "sliding_window", None) or 0,
        float(attention.attn_logit_softcapping or 0) if config.model_type == "gemma2" else 0.0,
    )


class Layer:
    def __init__(
        self, layer: torch.nn.Module, weights: WeightSource, kernels: TunedKernels
    ) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        config = attention.config

        def norm(holder: torch.nn.Module, name: str) -> Norm:
            return Norm(getattr(holder, name), config.model_type.startswith("gemma"), kernels)

        def product(name: str, *modules: torch.nn.Module) -> Product:
            return Product(name, weights(modules), kernels)

        self.index, self.head_dim = attention.layer_idx, attention.head_dim
        self.heads = [config.num_attention_heads, *[config.num_key_value_heads] * 2]
        self.scores = scores_of(attention)
        self.input_norm = norm(layer, "input_layernorm")
        self.qkv = product("qkv", attention.q_proj, attention.k_proj, attention.v_proj)
        self.output = product("output", attention.o_proj)
        self.head_norms = [
            norm(attention, n) for n in ("q_norm", "k_norm") if hasattr(attention, n)
        ]
        self.branch_norms: list[Norm | None] = [None, None]
        self.middle_norm = norm(layer, "post_attention_layernorm")
        if hasattr(layer, "pre_feedforward_layernorm"):
            self.branch_norms = [self.middle_norm, norm(layer, "post_feedforward_layernorm")]
            self.middle_norm = norm(layer, "pre_feedforward_layernorm")
        self.products = [self.qkv, self.output]
        self.experts = mlp if hasattr(mlp, "experts") else None
        if self.experts is not None:
            kernels.leave("experts", "no kernel routes tokens to them")
            return
        self.gate_up = product("gate_up", mlp.gate_proj, mlp.up_proj)
        self.gate = Gate(mlp.act_fn, kernels)
        self.down = product("down", mlp.down_proj)
        self.products += self.gate_up, self.down

    def __call__(self, stream: Stream, batch: Batch, angles: Angles) -> Stream:
        hidden = stream[0]
        heads = self.qkv.after_norm(self.input_norm, *stream).view(len(hidden), -1, self.head_dim)
        qkv = list(heads.split(self.heads, 1))
        for i, norm in enumerate(self.head_norms):
            qkv[i] = norm(qkv[i])
        attended = batch.attend(self.index, qkv, angles, self.scores).flatten(1)
        stream = add_branch(hidden, self.output, attended, self.branch_norms[0])
        if self.experts is not None:
            return stream[0], self.experts(self.middle_norm(*stream)[None])[0]
        gated = self.gate_up.after_norm(self.middle_norm, *stream, self.gate)
        return add_branch(stream[0], self.down, gated, self.branch_norms[1])


def add_branch(hidden: Tensor, product: Product, x: Tensor, norm: Norm | None) -> Stream:
    return (hidden, norm(product(x))) if norm else (product(x, hidden), None)
