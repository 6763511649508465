"""Times the host's share of an operator's call, beside scaled_dot_product_attention's."""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable

import torch
from attention_campaigns import FIRST_TRIAL, campaign
from cli import ROOT
from torch.nn.functional import scaled_dot_product_attention

sys.path.append(str(ROOT / "python"))
import tiletune  # noqa: E402

BURST = 50  # calls; too few to fill the driver's queue, so none waits for the GPU


def host_microseconds(
    calls: dict[str, Callable[[], object]], rounds: int
) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in calls}
    shuffler = random.Random(0)
    for _ in range(rounds + 1):
        for name in shuffler.sample(list(calls), len(calls)):
            call = calls[name]
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(BURST):
                call()
            times[name].append(1e6 * (time.perf_counter() - start) / BURST)
    return {name: own[1:] for name, own in times.items()}  # the first round plans and loads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=201)
    parser.add_argument("--cpu", action="store_true", help="attention_cpu, with its arithmetic")
    options = parser.parse_args()
    length, name = 1 if options.cpu else 128, f"host-time-{time.time_ns()}"
    shape = {"batch": 1, "heads": 1, "kv_heads": 1, "length": length}
    if options.cpu:
        tiletune.tune("attention_cpu", name=name, shape=shape, trials=1)
    elif torch.cuda.get_device_capability() == (9, 0):
        campaign(name, "hopper; not routed", FIRST_TRIAL, [shape], "--trials=1")
    else:
        tiletune.tune("attention", name=name, shape=shape, trials=1)
    operator = tiletune.load(name)["attention_cpu" if options.cpu else "attention"]
    dispatched = getattr(torch.ops.tiletune, operator.name).default
    q, k, v = (torch.randn(1, 1, length, 128) for _ in range(3))
    if not options.cpu:
        q, k, v = (tensor.half().cuda() for tensor in (q, k, v))
    calls: dict[str, Callable[[], object]] = {
        "PyTorch": lambda: scaled_dot_product_attention(q, k, v, is_causal=True),
        "Operator": lambda: operator(q=q, k=k, v=v),
        "Operator, through the dispatcher": lambda: dispatched(q, k, v),
    }
    torch.testing.assert_close(calls["Operator"](), calls["PyTorch"](), atol=5e-3, rtol=5e-3)
    times = host_microseconds(calls, options.rounds)
    print("| Call | Host time, µs | × PyTorch |\n|---|---|---|")
    for label, own in times.items():
        ratios = (one / peer for one, peer in zip(own, times["PyTorch"], strict=True))
        print(f"| {label} | {statistics.median(own):.1f} | {statistics.median(ratios):.2f} |")


if __name__ == "__main__":
    main()
