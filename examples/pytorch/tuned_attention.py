"""Calls an exported `attention` or `attention_cpu` library on PyTorch tensors."""

import ctypes
import json
import math
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch

ALIGNMENT = 256
NO_CONFIG = -1
DTYPES = {torch.float16: "f16", torch.bfloat16: "bf16"}
MEMBER_TYPES: dict[str, Any] = {"long long": ctypes.c_longlong, "const char": ctypes.c_char_p}


class NotTuned(LookupError):
    """The library has no configuration for this device, shape and error budget."""


def struct_in(header: str, name: str) -> Any:
    members = header.split(f"typedef struct {name} {{")[1].split("}")[0]
    fields = [
        (member, MEMBER_TYPES.get(kind, ctypes.c_void_p))
        for kind, member in re.findall(r"^ +([\w ]+?) \*?(\w+);", members, re.MULTILINE)
    ]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def build(source: Path, table: dict[str, Any]) -> ctypes.CDLL:
    flags = ["-O2", "-l:libcuda.so.1"]
    if table["language"] == "c":
        flags = ["-O3", "-march=native", *table["fingerprint"]["flags"], "-lm"]
    with tempfile.TemporaryDirectory() as folder:
        binary = f"{folder}/tuned.so"
        compiler = shlex.split(os.environ.get("CC", "cc"))
        subprocess.run([*compiler, "-shared", "-fPIC", source, "-o", binary, *flags], check=True)
        return ctypes.CDLL(binary)


def aligned_empty(count: int, like: torch.Tensor) -> torch.Tensor:
    room = like.new_empty(count + ALIGNMENT)
    return room[-room.data_ptr() % ALIGNMENT // room.element_size() :][:count]


def dense(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_contiguous() and tensor.data_ptr() % ALIGNMENT == 0:
        return tensor
    return aligned_empty(tensor.numel(), tensor).view(tensor.shape).copy_(tensor)


class TunedAttention:
    """Compiles and opens the library whose header is given. A CUDA one serves the current GPU."""

    def __init__(self, header: Path, max_error: float | None = None) -> None:
        text = header.read_text()
        record = text.rindex("{", 0, text.index('"tiletune_table":'))
        table = json.JSONDecoder().raw_decode(text, record)[0]
        prefix = re.findall(r"^int (\w+)_launch\(", text, re.MULTILINE)
        if not prefix or table["kernel"] not in ("attention", "attention_cpu"):
            raise ValueError(f'"{header}" is not the header of an attention library')
        self.prefix = prefix[0]
        self.on_gpu = table["language"] == "cuda"
        self.max_error = ctypes.c_double(table["max_errors"][0] if max_error is None else max_error)
        self.head_dims = sorted({one["shape"].get("head_dim", 128) for one in table["targets"]})
        self.shape_type = struct_in(text, f"{self.prefix}_shape")
        self.tensors_type = struct_in(text, f"{self.prefix}_tensors")
        self.code = build(header.with_suffix(".c"), table)
        self.library = ctypes.c_void_p()
        if self.on_gpu:
            torch.cuda.synchronize()  # makes PyTorch's context this thread's
        self.call("open", ctypes.byref(self.library))

    def call(self, name: str, *arguments: Any) -> None:
        status = getattr(self.code, f"{self.prefix}_{name}")(*arguments)
        if status:
            kind = NotTuned if status == NO_CONFIG else RuntimeError
            raise kind(f"{self.prefix}_{name} gave status {status}")

    def shape_of(self, q: torch.Tensor, k: torch.Tensor, causal: bool) -> Any:
        batch, heads, length, head_dim = q.shape
        known = {"batch": batch, "heads": heads, "kv_heads": k.shape[1], "length": length}
        if self.on_gpu and q.is_cuda and q.dtype in DTYPES:
            known |= {"head_dim": head_dim, "dtype": DTYPES[q.dtype].encode(), "sequences": 1}
            known |= {"kv_length": 0 if k.shape[2] == length else k.shape[2]}
            known |= {"score_mod": b"none", "mask_mod": b"none"}
        elif self.on_gpu or q.is_cuda or q.dtype != torch.float32 or k.shape[2] != length:
            raise NotTuned(f"{self.prefix} does not take such tensors")
        return self.shape_type(causal=causal, **known)

    def __call__(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        causal: bool = True,
        scale: float | None = None,
    ) -> torch.Tensor:
        """Each is [batch, heads, length, head_dim]. The last query is level with the last key."""
        if torch.is_grad_enabled() and any(x.requires_grad for x in (q, k, v)):
            raise NotTuned("the library has no backward pass; call it under torch.no_grad()")
        if any(torch.autograd.forward_ad.unpack_dual(x).tangent is not None for x in (q, k, v)):
            raise NotTuned("the library has no forward derivative")
        own_dim = q.shape[-1]
        if k.shape != v.shape or (k.shape[0], k.shape[3]) != (q.shape[0], own_dim):
            raise NotTuned(f"q, k and v do not fit: {q.shape}, {k.shape}, {v.shape}")
        if len({(tensor.dtype, tensor.device) for tensor in (q, k, v)}) > 1:
            raise NotTuned("q, k and v differ in type or device")
        head_dim = next((dim for dim in self.head_dims if dim >= own_dim), 0)
        if not head_dim:
            raise NotTuned(f"the head dim is {own_dim}, and the library has {self.head_dims}")
        # The kernel scales by its own head dim, and zeros add nothing to a score.
        ratio = math.sqrt(head_dim) * (own_dim**-0.5 if scale is None else scale)
        q = q if math.isclose(ratio, 1) else q * ratio
        if head_dim > own_dim:
            q, k, v = (torch.nn.functional.pad(x, (0, head_dim - own_dim)) for x in (q, k, v))
        shape, size = self.shape_of(q, k, causal), ctypes.c_size_t()
        self.call("workspace_size", self.library, shape, self.max_error, ctypes.byref(size))
        workspace = aligned_empty(size.value, q.new_empty(0, dtype=torch.uint8))
        q, k, v, o = dense(q), dense(k), dense(v), aligned_empty(q.numel(), q).view(q.shape)
        tensors = self.tensors_type(q=q.data_ptr(), k=k.data_ptr(), v=v.data_ptr(), o=o.data_ptr())
        stream = torch.cuda.current_stream().cuda_stream if self.on_gpu else None
        where = ctypes.c_void_p(workspace.data_ptr()), size, ctypes.c_void_p(stream)
        self.call("launch", self.library, ctypes.byref(tensors), shape, self.max_error, *where)
        return o[..., :own_dim]
