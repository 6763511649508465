"""Times decode_attention beside FlashInfer and cuDNN, in CUDA graphs over caches that exceed L2.

Its configurations are in decode_attention.json, which --tune rewrites. With --activations, a file
from examples/capture_attention.py, it shows the speed, size and error of routed caches instead.
"""

import argparse
import json
import statistics
from dataclasses import dataclass
from pathlib import Path

import torch
from campaigns import campaign
from cli import Settings, as_option, from_option
from decode_caches import (
    DEFAULTS,
    Batch,
    cache_bytes,
    error_of,
    exact_attention,
    heads_first,
    paged,
    random_batch,
)
from decode_graphs import copy_rate, layers_of, microseconds, step_of
from decode_peers import peers_for
from launcher import Program
from safetensors.torch import load_file

TUNED = Path(__file__).with_suffix(".json")
PEERS = ("FlashInfer", "XQA", "cuDNN")

EVEN: Settings = dict(batch=32, length=4096)
RAGGED: Settings = dict(batch=64, length=25937, spread=405.265)  # floor(64 * 1.1**i) keys
FP8: Settings = dict(cache="fp8", scale_by="head")
HEADS_FIRST = heads_first(DEFAULTS)
WIDE_CASES: dict[str, Settings] = {
    "1 x 4096": dict(batch=1, length=4096),
    "1 x 32768": dict(batch=1, length=32768),
    "8 x 8192": dict(batch=8, length=8192),
    "32 x 4096": EVEN,
    "128 x 1024": dict(batch=128, length=1024),
    "64 ragged": RAGGED,
}
CASES = WIDE_CASES | {
    "32 x 4096, 8 queries": EVEN | dict(queries=8),
    "32 x 4096, FP8": EVEN | FP8,
    "64 ragged, FP8": RAGGED | FP8,
    "32 x 4096, INT8": EVEN | dict(cache="int8"),
    "64 ragged, INT8": RAGGED | dict(cache="int8"),
    "32 x 4096, INT4": EVEN | dict(cache="int4", rotation=128),
    "32 x 4096, INT4, heads first": EVEN | HEADS_FIRST | dict(cache="int4", rotation=128),
}

ROUTED_REQUESTS = 64
CACHES: dict[str, Settings] = {
    "16 bits": {},
    "FP8": dict(cache="fp8"),
    "INT8": dict(cache="int8"),
    "INT8, rotated": dict(cache="int8", rotation=64),
    "INT8, rotated, 1 + 2 pages": dict(cache="int8", rotation=64, sink_pages=1, recent_pages=2),
    "INT8, rotated, 1 + 8 pages": dict(cache="int8", rotation=64, sink_pages=1, recent_pages=8),
    "INT8 by head, 1 + 8 pages": dict(cache="int8", scale_by="head", sink_pages=1, recent_pages=8),
    "INT8 by head, 1 + 15 pages": dict(
        cache="int8", scale_by="head", sink_pages=1, recent_pages=15
    ),
    "INT4, rotated": dict(cache="int4", rotation=64),
    "INT4, rotated, 1 + 8 pages": dict(cache="int4", rotation=64, sink_pages=1, recent_pages=8),
    "INT4, rotated, 1 + 64 pages": dict(cache="int4", rotation=64, sink_pages=1, recent_pages=64),
}


@dataclass
class Measured:
    """By contestant. Errors are against the unquantised keys and values."""

    microseconds: dict[str, float]
    errors: dict[str, float]
    cache_bytes: int

    def fastest_peer(self) -> float:
        return min(self.microseconds[name] for name in PEERS if name in self.microseconds)


def configuration(name: str, shape: Settings, trials: int | None) -> Settings:
    tuned = json.loads(TUNED.read_text())
    if trials:
        options = ("--trials", trials, "--timing", "cold-graph")
        winner = campaign("decode_attention", f"decode {name}", [shape], *options)[0]
        tuned[name] = as_option(winner["config"])
        TUNED.write_text(json.dumps(tuned, indent=2) + "\n")
    return from_option(tuned[name])


def measure(shape: Settings, config: Settings, batch: Batch) -> Measured:
    tensors, size = paged(shape, batch), cache_bytes(shape, batch.lengths)
    layers, exact = layers_of(tensors, size), exact_attention(batch)
    steps = {"tiletune": step_of(Program("decode_attention", shape, config, tensors), layers)}
    steps |= peers_for(shape, batch, layers)
    errors = {name: error_of(step(0), exact) for name, step in steps.items()}
    times = microseconds([*steps.values()], len(layers))
    return Measured(dict(zip(steps, times, strict=True)), errors, size)


def compare_cases(trials: int | None) -> None:
    rate = copy_rate()
    print(f"A copy runs at {rate:.2f} TB/s.\n")
    print("| Case | µs | Of copy | FlashInfer | XQA | cuDNN | Speed-up | Error | Peers' worst |")
    print("|---" * 9 + "|")
    gains = []
    for name, changes in CASES.items():
        shape = DEFAULTS | changes
        found = measure(shape, configuration(name, shape, trials), random_batch(shape))
        own, error = found.microseconds["tiletune"], found.errors.pop("tiletune")
        cells = [name, f"{own:.1f}", f"{found.cache_bytes / own / 1e6 / rate:.0%}"]
        cells += [
            f"{found.microseconds[peer]:.1f}" if peer in found.errors else "" for peer in PEERS
        ]
        cells += [f"{found.fastest_peer() / own:.3f}" if found.errors else "", f"{error:.1e}"]
        cells += [f"{max(found.errors.values()):.1e}" if found.errors else ""]
        print("|", " | ".join(cells), "|", flush=True)
        if name in WIDE_CASES:
            gains.append(found.fastest_peer() / own)
    print(f"\nIn 16 bits, the speed-ups' geometric mean is {statistics.geometric_mean(gains):.3f}.")


def captured_batch(path: Path) -> Batch:
    """Each request is the text up to one of its last tokens, whose query it has.

    A few tokens are cut from its middle, since cuDNN needs requests of one length.
    """
    q, k, v = (load_file(path, "cuda")[name].transpose(0, 1).bfloat16() for name in "qkv")
    length = len(k) - ROUTED_REQUESTS
    tokens = torch.arange(length).repeat(ROUTED_REQUESTS, 1)
    tokens[:, length // 2 :] += torch.arange(1, ROUTED_REQUESTS + 1)[:, None]
    queries, kept = q[-ROUTED_REQUESTS:, None].contiguous(), tokens.flatten()
    return Batch([length] * ROUTED_REQUESTS, queries, k[kept], v[kept])


def compare_caches(path: Path, trials: int | None) -> None:
    batch = captured_batch(path)
    _, kv_heads, dim = batch.keys.shape
    sizes = dict(batch=ROUTED_REQUESTS, length=max(batch.lengths), heads=batch.q.shape[2])
    sizes |= dict(kv_heads=kv_heads, head_dim=dim)
    print(as_option(sizes), "\n")
    print(
        "| Cache | Size | µs | Speed-up on the fastest 16-bit peer | Error |\n" + "|---" * 5 + "|"
    )
    wide = None
    for name, changes in CACHES.items():
        shape = DEFAULTS | sizes | heads_first(sizes) | changes
        found = measure(shape, configuration(name, shape, trials), batch)
        wide = wide or found
        for who, time in found.microseconds.items():
            label = name if who == "tiletune" else f"{name}: {who}"
            size, gain = found.cache_bytes / wide.cache_bytes, wide.fastest_peer() / time
            print(f"| {label} | {size:.1%} | {time:.1f} | {gain:.2f} | {found.errors[who]:.1e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--activations", type=Path, metavar="FILE")
    parser.add_argument("--tune", type=int, metavar="TRIALS", help="tune first, with these a case")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__, "\n")
    if arguments.activations:
        compare_caches(arguments.activations, arguments.tune)
    else:
        compare_cases(arguments.tune)


if __name__ == "__main__":
    main()
