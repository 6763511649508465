"""Capture, tune and apply on unmodified fla-core and liger-kernel, beside Triton's own autotuning.

Each stage is a process of its own with empty compile caches. The program is triton_operations.py.
With --keep, a later run reuses the stages that are done, so the work can be split with --until.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from cli import program

OPERATIONS = "simple_gla,gla,retention,delta_rule,hgrn,rms_norm,layer_norm,swiglu,dyt"
SCRIPT = Path(__file__).with_name("triton_operations.py")
STEADY_RUNS = "100"
PARTS = ("lists", "search", "applied", "untouched")


class Stages:
    def __init__(self, folder: Path, operations: list[str]) -> None:
        self.folder, self.command = folder, [sys.executable, str(SCRIPT), *operations]

    def run(self, name: str, *words: str | Path) -> tuple[float, str]:
        """Returns the seconds and what was printed."""
        cache, record = self.folder / f"{name}-cache", self.folder / f"{name}.stage"
        if record.exists():
            seconds, printed = json.loads(record.read_bytes())
            return seconds, printed
        shutil.rmtree(cache, ignore_errors=True)
        variables = {"TRITON_CACHE_DIR": str(cache), "TILETUNE_HOME": str(self.folder / "home")}
        variables["TILETUNE_PYTHON"] = sys.executable
        start = time.monotonic()
        done = subprocess.run(words, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
        seconds = time.monotonic() - start
        print(f"{name}: {seconds:.1f} s, status {done.returncode}", flush=True)
        # A kernel may fail or have no winner, which the table's coverage shows.
        if done.returncode not in ((0, 1, 2) if name in ("lists", "search") else (0,)):
            sys.exit(f"{name} failed")
        record.write_text(json.dumps([seconds, done.stdout]))
        return seconds, done.stdout

    def measure(self, name: str, *before: str | Path) -> dict[str, Any]:
        (saved := self.folder / name).mkdir(exist_ok=True)
        options = ["--runs", STEADY_RUNS, "--save", str(saved)]
        seconds, printed = self.run(name, *before, *self.command, *options)
        measured = dict(json.loads(printed.splitlines()[-1]))
        return measured | {"seconds": seconds - measured["measuring_seconds"]}


def largest_difference(folder: Path, name: str) -> float:
    """The relative 2-norm, over the output and the gradients."""
    import torch

    own, tuned = (torch.load(folder / stage / f"{name}.pt") for stage in ("untouched", "applied"))
    pairs = ((a.detach().double(), b.detach().double()) for a, b in zip(own, tuned, strict=True))
    return float(torch.stack([(a - b).norm() / a.norm() for a, b in pairs]).max())


def report_coverage(folder: Path) -> None:
    captured = json.loads((folder / "calls/capture.json").read_bytes())
    table = json.loads((folder / "tuned.json").read_bytes())["kernels"]
    tuned = {entry["campaign"].partition("/")[2] for entry in table}
    for is_autotuned, kind in ((True, "autotuned"), (False, "other")):
        names = {
            name for name, one in captured["kernels"].items() if one["autotuned"] == is_autotuned
        }
        left = ", ".join(sorted(names - tuned)) or "none"
        print(f"{len(names & tuned)} of {len(names)} {kind} kernels are in the table; left: {left}")
    for skipped in captured["not_captured"]:
        print(f"Not captured: {skipped['name']} ({skipped['reason']})")


def report_operations(folder: Path, untouched: dict[str, Any], applied: dict[str, Any]) -> None:
    """Each measure is without the table, with it, and their ratio."""
    measures = {"first_seconds": "first call, s", "ms": "steady, ms", "gpu_ms": "on the GPU, ms"}
    print(f"{'':12}", *(f"{title:>24}" for title in measures.values()), "difference")
    gains: dict[str, list[float]] = {key: [] for key in measures}
    for name, own in untouched.items():
        cells = []
        for key, ratios in gains.items():
            ratios.append(own[key] / applied[name][key])
            cells.append(f"{own[key]:8.3f} {applied[name][key]:8.3f} {ratios[-1]:6.2f}")
        print(f"{name:12}", *cells, f"{largest_difference(folder, name):10.1e}")
    for key in ("ms", "gpu_ms"):
        mean, worst = statistics.geometric_mean(gains[key]), min(gains[key])
        print(f"{measures[key]}: {mean:.3f}x in the geometric mean, and at worst {worst:.3f}x")


def first_calls(measured: dict[str, Any]) -> float:
    return float(sum(one["first_seconds"] for one in measured["operations"].values()))


def compare(stages: Stages, search_time: str, until: str) -> None:
    folder = stages.folder
    calls, table = folder / "calls", folder / "tuned.json"
    capturing = stages.run("capture", program(), "capture", "-o", calls, "--", *stages.command)[0]
    tune: list[str | Path] = [program(), "tune", calls, "--name", "bench"]
    covering, printed = stages.run("lists", *tune, "--trials", "1")
    print(f"Capturing took {capturing:.1f} s, and covering the lists {covering:.1f} s", flush=True)
    if search_time != "0" and until != "lists":
        printed = stages.run("search", *tune, "--time", search_time, "--trials", "1000")[1]
    print(printed, flush=True)
    if until in ("lists", "search"):
        return
    stages.run("export", program(), "export", "bench", "--format", "triton", "-o", table)
    report_coverage(folder)
    applied = stages.measure("applied", program(), "run", "--table", table, "--")
    print(f"With the table, Triton timed {applied['timed']} configurations", flush=True)
    if until == "applied":
        return
    untouched = stages.measure("untouched")

    report_operations(folder, untouched["operations"], applied["operations"])
    own = first_calls(untouched)
    print(f"Triton alone timed {untouched['timed']} configurations in {own:.1f} s")
    print(f"First calls with the table: {own / first_calls(applied):.2f}x sooner")
    whole = untouched["seconds"]  # like the two stages, it includes starting the program
    print(f"Capturing and covering the lists: {whole / (capturing + covering):.2f}x sooner")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", default=OPERATIONS, help="some of %(default)s")
    parser.add_argument("--time", default="5m", help="to search beyond the lists; 0 for none")
    parser.add_argument("--keep", type=Path, help="a folder for the specs, table and results")
    parser.add_argument("--until", choices=PARTS, default=PARTS[-1], help="stop after this stage")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).absolute()
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)  # as root, the database runs as another user
        compare(Stages(folder, options.operations.split(",")), options.time, options.until)


if __name__ == "__main__":
    main()
