"""Is tiletune's energy repeatable and true, and what does the most frugal configuration save?

Tunes the exact forms of gemm and attention for energy, and measures each winner again with `rerun`.
Then reads NVML from Python while PyTorch replays the winner, the fastest configuration and
PyTorch's own kernel, and divides by the count of runs.
"""

import argparse
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pynvml
import torch
from campaigns import write_subspace
from cli import Row, Settings, as_option, tiletune
from decode_graphs import captured, launch_in_current_stream
from launcher import Program, Tensors, campaign_inputs

GRAPH_MS = 20
SETTLING_SECONDS, READING_SECONDS = 0.4, 1.5


class Case(NamedTuple):
    shape: Settings
    where: str
    inputs: str
    peer: Callable[[Tensors], object]


def attend(tensors: Tensors) -> torch.Tensor:
    q, k, v = (tensors[name][None] for name in "qkv")
    return torch.nn.functional.scaled_dot_product_attention(q, k, v)


CASES = {
    "gemm": Case(
        dict(m=4096, n=4096, k=4096),
        "hopper; not routed; not FAST_SUMS",
        "ab",
        lambda tensors: tensors["a"] @ tensors["b"].T,
    ),
    "attention": Case(
        dict(batch=4, heads=16, kv_heads=16, length=4096, head_dim=128, causal=0),
        "hopper; LOW == 'none'",
        "qkv",
        attend,
    ),
}


def next_tick(device: object) -> tuple[float, float]:
    """The time at which the counter next moves, and its joules."""
    before = pynvml.nvmlDeviceGetTotalEnergyConsumption(device)
    give_up = time.monotonic() + 1
    while (now := pynvml.nvmlDeviceGetTotalEnergyConsumption(device)) == before:
        if time.monotonic() > give_up:
            raise RuntimeError("the energy counter does not move")
    return time.monotonic(), now / 1e3


def mean_watts() -> float:
    device = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(0).uuid}")
    time.sleep(SETTLING_SECONDS)
    start = next_tick(device)
    time.sleep(READING_SECONDS)
    end = next_tick(device)
    return (end[1] - start[1]) / (end[0] - start[0])


def read_independently(run: Callable[[], object], ms: float) -> tuple[float, float]:
    """Milliseconds and joules a run. Two replays are always queued, so the GPU never waits."""
    runs = max(1, round(GRAPH_MS / ms))
    graph = captured(lambda _: run(), runs)
    events = []
    with ThreadPoolExecutor() as pool:
        watts = pool.submit(mean_watts)
        while not watts.done():
            graph.replay()
            events.append(torch.cuda.Event(enable_timing=True))
            events[-1].record()
            if len(events) > 2:
                events[-3].synchronize()
    torch.cuda.synchronize()
    settled = events[round(len(events) * SETTLING_SECONDS / (SETTLING_SECONDS + READING_SECONDS)) :]
    run_ms = settled[0].elapsed_time(settled[-1]) / (runs * (len(settled) - 1))
    return run_ms, watts.result() * run_ms / 1e3


def tune(kernel: str, name: str, *options: str) -> Row:
    shape = as_option(CASES[kernel].shape)
    with tempfile.TemporaryDirectory() as scratch:
        part = write_subspace(Path(scratch), kernel, CASES[kernel].where, {})
        fixed = "--objective=energy", "--timing=warm"  # as the independent reading runs it
        summary = tiletune("tune", part, "--name", name, "--shape", shape, *fixed, *options)
    winner: Row = summary["best"][0]
    return winner


def report(kernel: str, name: str, winner: Row, repeats: int) -> None:
    fastest, case = winner["fastest"], CASES[kernel]
    again = [tiletune("rerun", name, winner["id"])["joules"] for _ in range(repeats)]
    print(f"\n{kernel}, {as_option(case.shape)}")
    print("Repeats, in mJ:", *(f"{1e3 * joules:.1f}" for joules in again), end="; ")
    print(f"the most is {max(again) / min(again) - 1:.1%} over the least")
    print(f"The winner saves {1 - winner['joules'] / fastest['joules']:.1%} of the energy", end=" ")
    print(f"of the fastest, for {winner['ms'] / fastest['ms'] - 1:.1%} more time\n")
    print("| | ms | mJ | Independent ms | Independent mJ | tiletune over independent |")
    print("|---" * 6 + "|")
    drawn = campaign_inputs(kernel, case.shape, has_fill=True)  # power depends on the values
    tensors = {name: drawn[name] for name in case.inputs}
    for label, row in ("Most frugal", winner), ("Fastest", fastest):
        program = Program(kernel, case.shape, row["config"], tensors)
        ms, joules = read_independently(partial(launch_in_current_stream, program), row["ms"])
        cells = row["ms"], 1e3 * row["joules"], ms, 1e3 * joules, row["joules"] / joules
        print(f"| {label} |", " | ".join(f"{cell:.4g}" for cell in cells), "|", flush=True)
    ms, joules = read_independently(lambda: case.peer(tensors), fastest["ms"])
    print(f"| PyTorch | | | {ms:.4g} | {1e3 * joules:.4g} | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", choices=CASES, action="append", help="both, unless given")
    parser.add_argument("--time", default="40s", help="of each campaign")
    parser.add_argument("--repeats", type=int, default=4)
    arguments = parser.parse_args()
    pynvml.nvmlInit()
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for kernel in arguments.kernel or CASES:
        name = f"energy-{kernel}"
        try:
            report(kernel, name, tune(kernel, name, "--time", arguments.time), arguments.repeats)
        except Exception:  # the other kernel may still work
            traceback.print_exc()


if __name__ == "__main__":
    main()
