"""Trials a second on a Triton kernel with cold caches: tiletune beside triton.autotune.

Both take every configuration of examples/triton_matmul that suits this GPU. tiletune's time runs
from its start to its exit, with its checks and finalists; the peer's is only its first call. Then
the two winners are timed in turn.
"""

import argparse
import functools
import os
import sys
import tempfile
import time
from pathlib import Path

from campaigns import time_cold_campaign
from cli import ROOT, Settings, as_option, read_spec

KERNEL = ROOT / "examples/triton_matmul"
SHAPE = read_spec(KERNEL / "kernel.json")["shapes"][0]
LAUNCH_OPTIONS = ("num_warps", "num_stages")


def time_tiletune(home: Path) -> tuple[float, list[Settings], Settings]:
    seconds, rows, winner = time_cold_campaign(KERNEL, home)
    failed = sum(row["status"] != "ok" for row in rows)
    print(f"{len(rows)} configurations, of which {failed} failed", flush=True)
    return seconds, [row["config"] for row in rows], winner["config"]


def race_peer(configs: list[Settings], own_winner: Settings, cache: Path) -> float:
    """Prints both winners' times, and returns the peer's seconds."""
    os.environ["TRITON_CACHE_DIR"] = str(cache)
    sys.path.insert(0, str(KERNEL))
    import torch
    import triton
    from matmul import matmul, matmul_kernel
    from timing import in_turn_and_sustained

    def as_triton(config: Settings) -> object:
        constants = {key: value for key, value in config.items() if key not in LAUNCH_OPTIONS}
        return triton.Config(constants, **{key: config[key] for key in LAUNCH_OPTIONS})

    m, n, k = SHAPE["m"], SHAPE["n"], SHAPE["k"]
    c, a, b = (torch.randn(size, device="cuda").half() for size in ((m, n), (m, k), (k, n)))

    def grid(config: Settings) -> tuple[int]:
        return (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)

    tuner = triton.autotune(list(map(as_triton, configs)), key=["m", "n", "k"])(matmul_kernel)
    torch.cuda.synchronize()
    start = time.monotonic()
    tuner[grid](c, a, b, m, n, k)
    torch.cuda.synchronize()
    seconds = time.monotonic() - start

    chosen = tuner.best_config.all_kwargs()
    winners = {"tiletune": own_winner, "triton.autotune": {key: chosen[key] for key in own_winner}}
    runs = [functools.partial(matmul, c, a, b, **config) for config in winners.values()]
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}")
    for (name, config), in_turn, sustained in zip(
        winners.items(), *in_turn_and_sustained(runs), strict=True
    ):
        print(f"{name:16} {in_turn:.4f} ms in turn, {sustained:.4f} sustained: {as_option(config)}")
    return seconds


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        own, configs, winner = time_tiletune(Path(folder) / "home")
        peer = race_peer(configs, winner, Path(folder) / "triton")
    for name, seconds in (("tiletune", own), ("triton.autotune", peer)):
        print(f"{name:16} {seconds:6.1f} s {len(configs) / seconds:6.2f} a second")
    print(f"On {len(os.sched_getaffinity(0))} cores, tiletune is {peer / own:.2f}x")


if __name__ == "__main__":
    main()
