"""A quantised linear layer's codes and scales, in the terms of `pack_weights`."""

import functools
import json
import os
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from torch import Tensor
from transformers.utils import cached_file

Stored = dict[str, Tensor]  # a module's tensors, by their names in the checkpoint

FP4_MAGNITUDES = 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0
E8M0_BIAS = 127


class Codes(NamedTuple):
    source: str
    tensors: dict[str, Tensor]
    format: dict[str, Any]  # the keys that `quantised_gemm` has too
    table: Tensor | None = None  # the values of 16 codes


class Checkpoint:
    def __init__(self, model: torch.nn.Module) -> None:
        self.model = model
        settings = getattr(model.config, "quantization_config", None) or {}
        self.settings = settings if isinstance(settings, dict) else settings.to_dict()
        self.names = {module: name for name, module in model.named_modules()}

    def file(self, name: str) -> str | None:
        """It downloads nothing."""
        place = self.model.name_or_path
        if os.path.isdir(place) or not place:
            return path if place and os.path.isfile(path := os.path.join(place, name)) else None
        found: str | None = cached_file(
            place,
            name,
            revision=getattr(self.model.config, "_commit_hash", None),
            local_files_only=True,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )
        return found

    @functools.cached_property
    def files(self) -> dict[str, dict[str, str]]:
        """For each module, the file of each of its tensors."""
        by_tensor: dict[str, str] = {}
        if index := self.file("model.safetensors.index.json"):
            with open(index, "rb") as text:
                by_tensor = json.load(text)["weight_map"]
        elif path := self.file("model.safetensors"):
            with safe_open(path, "pt") as tensors:
                by_tensor = dict.fromkeys(tensors.keys(), "model.safetensors")
        by_module: dict[str, dict[str, str]] = {}
        for name, file in by_tensor.items():
            module, _, own = name.rpartition(".")
            by_module.setdefault(module, {})[own] = file
        return by_module

    def saved(self, module: torch.nn.Module) -> Stored:
        name, stored = self.names[module], {}
        for own, file in self.files.get(name, {}).items():
            if path := self.file(file):
                with safe_open(path, "pt") as tensors:
                    stored[own] = tensors.get_tensor(f"{name}.{own}").to(self.model.device)
        return stored


def held(module: torch.nn.Module) -> Stored:
    """The module's tensors, if they are sure to be as they were saved. Most libraries repack."""
    stored = dict(module.state_dict(keep_vars=False))
    is_narrow = "weight" in stored and stored["weight"].itemsize == 1
    if type(module) is torch.nn.Linear and (is_narrow or "weight_packed" in stored):
        return stored
    return stored if is_narrow and "weight_scale_inv" in stored else {}


def codes_of(
    source: str, weights: str, inputs: int, groups: int, **tensors: Tensor | None
) -> Codes | None:
    order = tensors.pop("g_idx", None)
    if inputs % groups:
        return None
    given = {name: one.contiguous() for name, one in tensors.items() if one is not None}
    given["scales"] = given["scales"].float()  # so one tuned type serves all
    in_order = torch.arange(inputs) // (inputs // groups)
    if order is not None and (order >= 0).all() and not order.cpu().long().equal(in_order):
        given["g_idx"] = order.int()
    format_ = {"weights": weights, "group_size": 0 if groups == 1 else inputs // groups}
    switches = {"zero_points": int("zeros" in given), "act_order": int("g_idx" in given)}
    return Codes(source, given, format_ | switches)


def read_packed_columns(stored: Stored, settings: dict[str, Any], inputs: int) -> Codes | None:
    method, bits, scales = settings.get("quant_method"), settings.get("bits"), stored["scales"]
    source = str(getattr(method, "value", method))
    if source not in ("awq", "gptq") or bits not in (4, 8):
        return None
    rows = inputs if source == "awq" else inputs * bits // 32
    is_whole = len(scales) == 1 or settings.get("group_size", 0) * len(scales) == inputs
    if len(stored["qweight"]) != rows or not is_whole:
        return None
    if "gptq_v2" in (settings.get("checkpoint_format"), settings.get("format")):
        source = "gptq_v2"
    tensors = {"codes": stored["qweight"], "zeros": stored["qzeros"], "g_idx": stored.get("g_idx")}
    if source != "awq" and settings.get("sym", True):
        del tensors["zeros"]
    return codes_of(source, f"int{bits}", inputs, len(scales), scales=scales, **tensors)


def read_packed_rows(stored: Stored, inputs: int) -> Codes | None:
    codes, scales = stored["weight_packed"], stored["weight_scale"]
    bits = 32 * codes.shape[1] // inputs
    if codes.dtype != torch.int32 or bits not in (4, 8) or scales.shape[:1] != codes.shape[:1]:
        return None
    more = {"zeros": stored.get("weight_zero_point"), "g_idx": stored.get("weight_g_idx")}
    groups = scales.shape[1]
    return codes_of(
        "compressed_tensors", f"int{bits}", inputs, groups, codes=codes, scales=scales, **more
    )


def as_floats(scales: Tensor) -> Tensor:
    """The MX formats store a power of two in a byte."""
    return torch.exp2(scales.float() - E8M0_BIAS) if scales.dtype == torch.uint8 else scales.float()


def fp4_table(device: torch.device) -> Tensor:
    magnitudes = torch.tensor(FP4_MAGNITUDES, device=device)
    return torch.cat([magnitudes, -magnitudes])


def read_fp4(stored: Stored, codes: Tensor, inputs: int) -> Codes | None:
    """NVFP4 has a second scale. compressed-tensors divides by it, and ModelOpt multiplies."""
    scales = as_floats(stored["weight_scale"])
    scales = scales * stored.get("weight_scale_2", 1) / stored.get("weight_global_scale", 1)
    if 2 * codes.shape[1] != inputs or scales.dim() != 2 or len(scales) != len(codes):
        return None
    found = codes_of("plain", "table", inputs, scales.shape[1], w=codes, scales=scales)
    return found and found._replace(table=fp4_table(codes.device))


def read_bitsandbytes(module: torch.nn.Module) -> Codes | None:
    state, (n, k) = module.weight.quant_state, (module.out_features, module.in_features)
    scales = state.absmax
    if k % state.blocksize or getattr(state, "packing_format_for_cpu", False):
        return None
    if state.nested:
        outer = state.state2.absmax.repeat_interleave(state.state2.blocksize)[: len(scales)]
        scales = state.state2.code[scales.long()] * outer + state.offset
    codes = module.weight.data.view(torch.uint8).view(n, k // 2)
    found = codes_of(
        "bitsandbytes", "table", k, k // state.blocksize, w=codes, scales=scales.view(n, -1)
    )
    if not found:
        return None
    return found._replace(
        table=state.code.float(), format=found.format | {"group_size": state.blocksize}
    )


def read_bytes(stored: Stored, inputs: int) -> Codes | None:
    """One code in each element, with a scale for the tensor, or for each row, group or block."""
    codes, scales = stored["weight"], stored.get("weight_scale", stored.get("weight_scale_inv"))
    weights = {torch.int8: "int8", torch.float8_e4m3fn: "fp8"}.get(codes.dtype)
    if not weights or scales is None:
        return None
    scales = as_floats(scales)
    if "weight_zero_point" in stored and stored["weight_zero_point"].float().any():
        return None
    scales = scales if scales.dim() == 2 else scales.reshape(-1, 1)
    # A last block that is cut short would make the sizes of the blocks a guess.
    if len(codes) % len(scales) or (inputs // scales.shape[1]).bit_count() > 1 < scales.shape[1]:
        return None
    scales = scales.repeat_interleave(len(codes) // len(scales), 0)
    order = stored.get("weight_g_idx")
    return codes_of("plain", weights, inputs, scales.shape[1], w=codes, scales=scales, g_idx=order)


def read_codes(stored: Stored, settings: dict[str, Any], inputs: int) -> Codes | None:
    """None for a format that is not understood, or that has more to it than codes and scales."""
    if settings.get("transform_config") or any("pre_quant_scale" in name for name in stored):
        return None
    if {"qweight", "qzeros", "scales"} <= stored.keys():
        return read_packed_columns(stored, settings, inputs)
    codes = stored.get("weight_packed", stored.get("weight"))
    if codes is not None and codes.dtype == torch.uint8 and "weight_scale" in stored:
        return read_fp4(stored, codes, inputs)
    if {"weight_packed", "weight_scale"} <= stored.keys():
        return read_packed_rows(stored, inputs)
    return read_bytes(stored, inputs) if "weight" in stored else None
