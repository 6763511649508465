"""FlashInfer's two decoding kernels on the same paged cache, and cuDNN on a dense one.

Each function takes the layers of a cache, and returns what attends over one of them.
"""

import math
from collections.abc import Callable

import flashinfer
import torch
from cli import Settings
from decode_caches import PAGE, Batch
from launcher import Tensors
from torch.nn.attention import SDPBackend, sdpa_kernel

Attend = Callable[[int], torch.Tensor]
WORKSPACE_BYTES = 256 << 20


def layout_of(shape: Settings) -> str:
    return "HND" if shape.get("head_stride") else "NHD"


def pools(shape: Settings, layer: Tensors) -> tuple[torch.Tensor, ...]:
    names = ("k_fp8", "v_fp8") if shape["cache"] == "fp8" else ("k", "v")
    middle = (shape["kv_heads"], PAGE) if layout_of(shape) == "HND" else (PAGE, shape["kv_heads"])
    return tuple(layer[name].view(-1, *middle, shape["head_dim"]) for name in names)


def table_and_scales(shape: Settings, layer: Tensors) -> tuple[torch.Tensor, float, float]:
    """FlashInfer has one scale for all keys and one for all values."""
    if shape["cache"] == "wide":
        return layer["block_table"], 1.0, 1.0
    key_scale, value_scale = layer["head_scales"][0].tolist()
    return layer["narrow_table"], key_scale, value_scale


def workspace() -> torch.Tensor:
    return torch.zeros(WORKSPACE_BYTES, device="cuda", dtype=torch.uint8)


def tensor_cores(shape: Settings, batch: Batch, layers: list[Tensors]) -> Attend:
    """Its plan is made on the host, outside the time. So is the product by the values' scale."""
    table, key_scale, value_scale = table_and_scales(shape, layers[0])
    lengths = layers[0]["lengths"]
    counts = (lengths + PAGE - 1) // PAGE
    wrapper = flashinfer.BatchDecodeWithPagedKVCacheWrapper(
        workspace(), layout_of(shape), use_tensor_cores=True
    )
    wrapper.plan(
        torch.nn.functional.pad(counts.cumsum(0), (1, 0)).int(),
        table[torch.arange(table.shape[1], device="cuda") < counts[:, None]],
        (lengths - 1) % PAGE + 1,
        shape["heads"],
        shape["kv_heads"],
        shape["head_dim"],
        PAGE,
        q_data_type=batch.q.dtype,
        kv_data_type=pools(shape, layers[0])[0].dtype,
        sm_scale=key_scale / math.sqrt(shape["head_dim"]),
    )

    def attend(layer: int) -> torch.Tensor:
        output: torch.Tensor = wrapper.run(batch.q[:, 0], pools(shape, layers[layer]))
        return output if torch.cuda.is_current_stream_capturing() else output * value_scale

    return attend


def xqa(shape: Settings, batch: Batch, layers: list[Tensors]) -> Attend:
    table, key_scale, value_scale = table_and_scales(shape, layers[0])
    scratch = workspace()
    return lambda layer: flashinfer.decode.xqa_batch_decode_with_kv_cache(
        batch.q[:, 0],
        pools(shape, layers[layer]),
        scratch,
        table,
        layers[0]["lengths"].view(torch.uint32),
        max(batch.lengths),
        bmm1_scale=key_scale / math.sqrt(shape["head_dim"]),
        bmm2_scale=value_scale,
        kv_layout=layout_of(shape),
    )


def cudnn(shape: Settings, batch: Batch, layers: list[Tensors]) -> Attend:
    """For requests of one length."""
    dense = [
        [
            rows.unflatten(0, (shape["batch"], -1)).transpose(1, 2).contiguous()
            for rows in (batch.keys, batch.values)
        ]
        for _ in layers
    ]

    def attend(layer: int) -> torch.Tensor:
        keys, values = dense[layer]
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return torch.nn.functional.scaled_dot_product_attention(
                batch.q.transpose(1, 2), keys, values, enable_gqa=True
            )

    return attend


def peers_for(shape: Settings, batch: Batch, layers: list[Tensors]) -> dict[str, Attend]:
    """Those that can read this cache."""
    one_fp8_scale = shape["cache"] == "fp8" and shape["scale_by"] == "head"
    if shape["queries"] > 1 or not (shape["cache"] == "wide" or one_fp8_scale):
        return {}
    makers = {"FlashInfer": tensor_cores, "XQA": xqa}
    if shape["cache"] == "wide" and len(set(batch.lengths)) == 1:
        makers["cuDNN"] = cudnn
    return {name: make(shape, batch, layers) for name, make in makers.items()}
