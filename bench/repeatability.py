"""Do independent campaigns agree, are their times true, and how busy do they keep the GPU?

Runs several whole campaigns on one space, each with its own seed, so with its own order and inputs.
Then times their winners interleaved, with PyTorch's events. NVML says for what share of each
campaign, from its start to its exit, the GPU ran a kernel. After the first, the cache is warm.
"""

import argparse
import threading
import time
from typing import Any

import pynvml
from cli import Row, as_option, tiletune


class BusyMeter:
    """Averages NVML's utilisation of the first GPU over a `with` block."""

    def __enter__(self) -> "BusyMeter":
        pynvml.nvmlInit()
        self.readings: list[int] = []
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.read)
        self.thread.start()
        return self

    def read(self) -> None:
        device = pynvml.nvmlDeviceGetHandleByIndex(0)
        while not self.done.wait(0.05):
            self.readings.append(pynvml.nvmlDeviceGetUtilizationRates(device).gpu)

    def __exit__(self, *_: Any) -> None:
        self.done.set()
        self.thread.join()
        self.percent = sum(self.readings) / len(self.readings)


def run_campaign(kernel: str, options: list[str], seed: int) -> Row:
    start = time.monotonic()
    with BusyMeter() as meter:
        summary = tiletune(
            "tune", kernel, "--strategy", "random", "--seed", seed, "--no-transfer", *options
        )
    seconds = time.monotonic() - start
    rows = tiletune("results", summary["campaign"])
    in_kernel = sum(row["details"]["busy_ms"] for row in rows) / 10 / seconds
    cache = "warm" if all(row["details"].get("cached") for row in rows) else "cold"
    print(
        f"seed {seed}: {len(rows)} trials in {seconds:.1f} s, {cache} cache; GPU busy"
        f" {meter.percent:.0f}% by NVML, {in_kernel:.0f}% inside timed launches",
        flush=True,
    )
    winner: Row = summary["best"][0]
    return winner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel")
    parser.add_argument("--shape", required=True)
    parser.add_argument("--campaigns", type=int, default=5)
    parser.add_argument("--has-fill", action="store_true", help="the spec has a fill program")
    given = parser.parse_args()
    seeds = range(1, given.campaigns + 1)
    winners = [run_campaign(given.kernel, ["--shape", given.shape], seed) for seed in seeds]

    # Only now, so that the campaigns had the GPU to themselves.
    from launcher import Program, campaign_inputs
    from timing import interleaved

    shape = winners[0]["shape"]
    inputs = campaign_inputs(given.kernel, shape, given.has_fill)
    programs = [Program(given.kernel, shape, winner["config"], inputs) for winner in winners]
    times = interleaved(programs, rounds=300)
    for winner, ms in zip(winners, times, strict=True):
        print(
            f"{as_option(winner['config'])}: reported {winner['ms']:.4f} ms"
            f" (brief {winner['brief_ms']:.4f}),"
            f" here {ms:.4f} ms, {winner['ms'] / ms - 1:+.1%}"
        )
    print(f"The winners lie within {max(times) / min(times) - 1:.1%} of each other.")


if __name__ == "__main__":
    main()
