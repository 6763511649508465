"""Times cache_append in CUDA graphs, beside the same work in PyTorch and in FlashInfer.

Every configuration is timed, and the fastest is timed again with the peers. PyTorch's form is
compiled. FlashInfer takes two launches in BF16. In FP8 it takes one, and also writes the queries in
FP8. It has no form for scales by token or for INT4.
"""

import argparse
import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import flashinfer
import torch
from cli import Settings, as_option
from decode_caches import PAGE, error_of
from decode_graphs import Step, copy_rate, microseconds
from launcher import Launches, Program, Tensors, compiled

HEADS, KV_HEADS, DIM, MAX_POSITIONS = 32, 8, 128, 8192
FIXED_SCALE = 1 / 32
LAYERS = 16  # each has its own inputs and pools, so that those of a prefill exceed L2
CACHES: dict[str, Settings] = {
    "BF16": {},
    "FP8, one scale": dict(cache="fp8", scale_by="head"),
    "FP8, scales by token": dict(cache="fp8"),
    "INT4, rotated, routed": dict(cache="int4", rotation=128, routed=1),
}
CONFIGS: list[Settings] = [
    dict(WARPS=warps, UNROLL=unroll) for warps, unroll in itertools.product((2, 4, 8), (1, 2, 4))
]


def layers_for(shape: Settings) -> list[Tensors]:
    """Every token has a slot, and the layers share the slots and the angles."""
    fill = Program("cache_append", shape, {}, {}, "fill")
    fill()
    tokens = shape["tokens"]
    slots = torch.randperm(math.ceil(3 * tokens / PAGE) * PAGE, device="cuda")[:tokens]
    shared = {name: fill.tensors[name] for name in ("positions", "cos_sin")}
    shared |= dict(slots=slots, narrow_slots=slots)
    shared["head_scales"] = torch.full((KV_HEADS, 2), FIXED_SCALE, device="cuda")
    return [Program("cache_append", shape, {}, shared).tensors for _ in range(LAYERS)]


def own_step(shape: Settings, config: Settings, layers: list[Tensors]) -> Step:
    program = Program("cache_append", shape, config, layers[0])
    return lambda layer: Launches(program.plan, program.module, layers[layer])()


def in_pytorch(given: Tensors, is_fp8: bool, by_token: bool) -> torch.Tensor:
    cos, sin = given["cos_sin"][given["positions"], None].chunk(2, -1)

    def turned(rows: torch.Tensor) -> torch.Tensor:
        first, second = rows.float().chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).bfloat16()

    page, token = given["slots"] // PAGE, given["slots"] % PAGE
    for side, (name, rows) in enumerate((("k", turned(given["new_k"])), ("v", given["new_v"]))):
        if is_fp8 and not by_token:
            given[f"{name}_fp8"][page, token] = (rows / FIXED_SCALE).to(torch.float8_e4m3fn)
        elif is_fp8:
            scales = rows.float().abs().amax(-1).clamp(min=1e-8) / 448
            given["scales_fp8"][page, :, token, side] = scales
            given[f"{name}_fp8"][page, token] = (rows / scales[..., None]).to(torch.float8_e4m3fn)
        else:
            given[name][page, token] = rows
    return turned(given["q"])


def flashinfer_step(layers: list[Tensors], is_fp8: bool) -> Step:
    """The whole pool is one request, so that a token's position in it is its slot."""
    first = layers[0]
    pages, slots = len(first["k_fp8" if is_fp8 else "k"]), first["slots"].int()
    positions, requests = first["positions"].int(), torch.zeros_like(slots)
    table = [torch.tensor(one, device="cuda").int() for one in (range(pages), [0, pages], [PAGE])]

    def step(layer: int) -> torch.Tensor:
        own = layers[layer]
        q: torch.Tensor
        q, k = flashinfer.apply_rope_with_cos_sin_cache(
            positions, own["q"].flatten(1), own["new_k"].flatten(1), DIM, own["cos_sin"]
        )
        flashinfer.append_paged_kv_cache(
            k.view(-1, KV_HEADS, DIM), own["new_v"], requests, slots, (own["k"], own["v"]), *table
        )
        return q

    def fused_step(layer: int) -> torch.Tensor:
        own = layers[layer]
        rows = own["q"], own["new_k"], None, None, own["new_v"], own["cos_sin"], positions
        places = (own["k_fp8"], own["v_fp8"]), *table[:2], requests, slots
        append = flashinfer.rope.rope_quantize_fp8_append_paged_kv_cache
        q: torch.Tensor = append(*rows, *places, quant_scale_kv=1 / FIXED_SCALE)[0]
        return q

    return fused_step if is_fp8 else step


def peers_for(shape: Settings, layers: list[Tensors]) -> dict[str, Step]:
    form = shape.get("cache", "wide")
    if form == "int4":
        return {}
    torch.compiler.reset()
    fused = torch.compile(in_pytorch, dynamic=False)
    is_fp8, by_token = form == "fp8", form == "fp8" and "scale_by" not in shape
    peers: dict[str, Step] = {"PyTorch": lambda layer: fused(layers[layer], is_fp8, by_token)}
    return peers | ({} if by_token else {"FlashInfer": flashinfer_step(layers, is_fp8)})


def expect_same_work(own: Step, peer: Step, first: Tensors, pools: list[str]) -> None:
    def written(step: Step) -> list[torch.Tensor]:
        for name in pools:
            first[name].view(torch.uint8).zero_()
        q = step(0)
        turned = q if isinstance(q, torch.Tensor) else first["turned_q"]
        return [turned.double(), *(first[name].double() for name in pools)]

    for ours, theirs in zip(written(own), written(peer), strict=True):
        assert error_of(theirs, ours) < 4e-2, "a peer differs by more than FP8's rounding"


def measure(shape: Settings) -> tuple[dict[str, float], int]:
    """The times, and the bytes that must move."""
    with ThreadPoolExecutor() as pool:
        texts = map(as_option, CONFIGS)
        list(
            pool.map(lambda text: compiled("cache_append", as_option(shape), text, "kernel"), texts)
        )
    layers = layers_for(shape)
    candidates = [own_step(shape, config, layers) for config in CONFIGS]
    times = microseconds(candidates, LAYERS, 5)
    own, peers = candidates[times.index(min(times))], peers_for(shape, layers)
    for peer in peers.values():
        expect_same_work(
            own, peer, layers[0], ["k_fp8", "v_fp8"] if "cache" in shape else ["k", "v"]
        )
    times = microseconds([own, *peers.values()], LAYERS)
    fp8 = 2 * DIM + (0 if "scale_by" in shape else 8)
    stored = {"wide": 4 * DIM, "fp8": fp8, "int4": 5 * DIM + 16}[shape.get("cache", "wide")]
    moved = shape["tokens"] * (4 * DIM * (HEADS + KV_HEADS + 1) + KV_HEADS * stored)
    return dict(zip(["tiletune", *peers], times, strict=True)), moved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[32, 4096])
    arguments = parser.parse_args()
    torch.manual_seed(0)
    rate = copy_rate()
    print(torch.cuda.get_device_name(), f"with PyTorch {torch.__version__}")
    print(f"A copy runs at {rate:.2f} TB/s.\n")
    print(
        "| Tokens | Cache | µs | Of copy | PyTorch | FlashInfer | Speed-up |\n" + "|---" * 7 + "|"
    )
    sizes = dict(heads=HEADS, kv_heads=KV_HEADS, head_dim=DIM, max_positions=MAX_POSITIONS)
    for tokens, (name, cache) in itertools.product(arguments.tokens, CACHES.items()):
        times, moved = measure(sizes | cache | dict(tokens=tokens))
        own = times.pop("tiletune")
        cells = [str(tokens), name, f"{own:.1f}", f"{moved / own / 1e6 / rate:.0%}"]
        cells += [
            f"{times[peer]:.1f}" if peer in times else "" for peer in ("PyTorch", "FlashInfer")
        ]
        cells += [f"{min(times.values()) / own:.2f}" if times else ""]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
