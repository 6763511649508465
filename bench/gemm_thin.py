"""Times a decoding step's products as one CUDA graph over Llama-8B's weights, in BF16.

gemm's thin path runs beside its Hopper path, cuBLAS and, for one row, a probe that only streams
the weights. Each contestant first picks its fastest candidate for each product, and is then timed
afresh. With a norm, RMSNorm comes before the two products that have one in the model.
"""

import argparse
import itertools
from collections.abc import Callable
from typing import NamedTuple

import torch
from cli import ROOT, Settings, as_option, from_option
from decode_graphs import Step, microseconds
from gemm_peers import error
from launcher import Launches, Program, Tensors
from single_configuration import compile_valid
from torch.nn.functional import rms_norm

PRODUCTS = [
    (6144, 4096, 1),
    (4096, 4096, 0),
    (28672, 4096, 1),
    (4096, 14336, 0),
]  # n, k, has a norm
EPSILON = 1e-5
PROBE = str(ROOT / "bench/weight_stream")

HOPPER = "TILE_M=16,WARPGROUPS=1,CLUSTER_M=1,STORE_BUFFERS=0,STREAM_B=1,"
HOPPER_TILES = [
    "TILE_N=64,TILE_K_BYTES=256,STAGES=8",
    "TILE_N=64,TILE_K_BYTES=256,STAGES=8,SPLIT_K=2",
    "TILE_N=224,TILE_K_BYTES=256,STAGES=3",
    "TILE_M=32,TILE_N=32,TILE_K_BYTES=512,STAGES=6",
]
THIN = "PATH=thin,STREAM_B=1,"
THIN_TILES = {
    1: [
        "THIN_M=1",
        "THIN_M=1,UNROLL=8",
        "THIN_M=1,THIN_WARPS=4",
        "THIN_M=1,THIN_WARPS=16",
        "THIN_M=1,WARP_LOADS=2,WARP_SPLIT=2",
        "THIN_M=1,WARP_LOADS=4,WARP_SPLIT=4,UNROLL=2",
    ],
    4: [
        "THIN_M=4,WARP_SPLIT=4",
        "THIN_M=4,WARP_SPLIT=8,WARP_LOADS=2",
        "THIN_M=4,WARP_SPLIT=4,WARP_LOADS=2",
        "THIN_M=4,WARP_SPLIT=8,WARP_LOADS=4,UNROLL=2",
    ],
    16: [
        "WARP_SPLIT=8,WARP_LOADS=2",
        "WARP_SPLIT=8,WARP_LOADS=2,UNROLL=8",
        "WARP_SPLIT=8,WARP_LOADS=4",
        "WARP_SPLIT=8,WARP_LOADS=2,THIN_WARPS=16",
    ],
}
EARLY = [",DEPENDENT=1,PREFETCH=0", ",DEPENDENT=1,PREFETCH=1"]


class Product(NamedTuple):
    shape: Settings
    tensors: Tensors
    weights: torch.Tensor  # of every layer

    def by_pytorch(self, layer: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
        a = self.tensors["a"]
        if self.shape.get("norm"):
            a = rms_norm(a, a.shape[1:], self.tensors["norm_weight"], EPSILON)
        return a.to(dtype) @ self.weights[layer].to(dtype).T

    def shape_for(self, kernel: str) -> Settings:
        return {key: self.shape[key] for key in "nk"} if kernel == PROBE else self.shape

    def step_of(self, kernel: str, config: str) -> Callable[[int], torch.Tensor]:
        """It binds at each call, so that the launches go to the stream that is being captured."""
        given = self.tensors | {"b": self.weights[0]}
        program = Program(kernel, self.shape_for(kernel), from_option(config), given)

        def multiply(layer: int) -> torch.Tensor:
            Launches(program.plan, program.module, program.tensors | {"b": self.weights[layer]})()
            return self.tensors["c"]

        return multiply


def product_of(m: int, weights: torch.Tensor, with_norm: bool) -> Product:
    _, n, k = weights.shape
    tensors = {
        "a": torch.randn(m, k, device="cuda").mul(3).bfloat16(),
        "norm_weight": torch.rand(k, device="cuda").add(0.5).bfloat16(),
        "c": torch.empty(m, n, device="cuda", dtype=torch.bfloat16),
    }
    norm = {"norm": 1, "epsilon": EPSILON} if with_norm else {}
    return Product({"m": m, "n": n, "k": k} | norm, tensors, weights)


def contestants(m: int, with_norm: bool) -> dict[str, tuple[str, list[str]]]:
    """Each one's kernel and candidates."""
    thin = [THIN + tile for tile in THIN_TILES[m]]
    early = [config + start for config in thin for start in EARLY]
    entries = {
        "Hopper path": ("gemm", [HOPPER + tile for tile in HOPPER_TILES]),
        "Thin": ("gemm", thin),
        "Thin, dependent launch": ("gemm", early),
    }
    if with_norm:
        entries["The same, norm fused"] = ("gemm", [own + ",FUSED_NORM=1" for own in early])
    elif m == 1:
        choices = itertools.product((4, 8, 16), (0, 1))
        entries["Probe"] = (PROBE, [f"IN_FLIGHT={a},DEPENDENT={b}" for a, b in choices])
    return entries


def fastest(product: Product, kernel: str, configs: list[str]) -> tuple[Step, float]:
    """With its error against FP32."""
    if not product.shape.get("norm"):
        configs = [config.removesuffix(",FUSED_NORM=1") for config in configs]
    configs = [as_option(from_option(config)) for config in configs]
    configs = compile_valid(kernel, product.shape_for(kernel), configs)
    steps = [product.step_of(kernel, config) for config in configs]
    times = microseconds(steps, len(product.weights), rounds=3)
    best = times.index(min(times))
    print(f"    {as_option(product.shape)}: {times[best]:.1f} µs with {configs[best]}", flush=True)
    product.tensors["c"].fill_(torch.nan)
    return steps[best], error(steps[best](0), product.by_pytorch(0, torch.float32))


def in_order(steps: list[Step]) -> Step:
    return lambda layer: [step(layer) for step in steps]


def report(m: int, weights: list[torch.Tensor], with_norm: bool) -> None:
    print(f"\nm = {m}, {'with' if with_norm else 'without'} norms")
    products = [
        product_of(m, own, with_norm and bool(has_norm))
        for own, (_, _, has_norm) in zip(weights, PRODUCTS, strict=True)
    ]
    steps = {"cuBLAS": in_order([product.by_pytorch for product in products])}
    errors = {"cuBLAS": [error(p.by_pytorch(0), p.by_pytorch(0, torch.float32)) for p in products]}
    for name, (kernel, configs) in contestants(m, with_norm).items():
        print(f"  {name}")
        winners = [fastest(product, kernel, configs) for product in products]
        steps[name] = in_order([step for step, _ in winners])
        errors[name] = [own for _, own in winners]

    layers, size = len(weights[0]), sum(own.nbytes for own in weights)
    layer_times = microseconds([*steps.values()], layers)
    times = {name: own * layers / 1e3 for name, own in zip(steps, layer_times, strict=True)}
    print(
        "\n| Contestant | ms | TB/s | × cuBLAS | × the probe | Worst error |\n" + "|---" * 6 + "|"
    )
    for name, ms in times.items():
        of_probe = f"{times['Probe'] / ms:.3f}" if "Probe" in times else ""
        cells = f"{ms:.3f} | {size / ms / 1e9:.2f} | {times['cuBLAS'] / ms:.3f} | {of_probe}"
        print(f"| {name} | {cells} | {torch.tensor(errors[name]).max():.2e} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, choices=THIN_TILES, action="append", help="default: 1")
    parser.add_argument("--layers", type=int, default=32)
    arguments = parser.parse_args()
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    torch.manual_seed(0)
    weights = [
        torch.randn(arguments.layers, n, k, device="cuda", dtype=torch.bfloat16).mul_(k**-0.5)
        for n, k, _ in PRODUCTS
    ]
    for m, with_norm in itertools.product(arguments.rows or [1], (False, True)):
        report(m, weights, with_norm)


if __name__ == "__main__":
    main()
