"""Tunes 200 GEMM shapes of real models in 5 minutes, and judges a sample against long searches.

    python3 bench/many_gemms.py tune MODELS FOLDER
    python3 bench/many_gemms.py judge FOLDER

MODELS holds Hugging Face configs, or folders with a config.json. The shapes are those that
`tune --model` plans for them. FOLDER gets the shapes and a new home. `judge` gives each of 20
shapes 200 trials, with nothing from the first campaign, and then times both winners in one final
round. If it runs out of time, the same command goes on.

With --cpu, a blocked product in C stands in for the built-in, on shapes that are 32 times smaller.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cli import ROOT, Row, Settings, as_option, program, tiletune
from race import race

TOKENS = "1,8,16,64,128,512,2048,4096"
SEED = 1
CPU_SCALE = 32
JUDGE_SECONDS = 480  # for the searches, which leaves the races time within ten minutes


def planned_shapes(models: Path) -> list[Settings]:
    """Distinct, and in a seeded order."""
    shapes: dict[str, Settings] = {}
    for model in sorted(models.iterdir()):
        command = [program(), "tune", "--model", str(model), "--tokens", TOKENS, "--dry-run"]
        planned = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
        if planned.returncode:
            print(f"Left out {model.name}: the planner refuses it.", file=sys.stderr)
            continue
        for use in json.loads(planned.stdout)["shapes"]:
            if use["kernel"] == "gemm":
                shapes[as_option(use["shape"])] = use["shape"]
    return random.Random(SEED).sample(list(shapes.values()), len(shapes))


def shrunk(shapes: list[Settings]) -> list[Settings]:
    small = ({key: min(-(-s[key] // CPU_SCALE), 512) for key in "mnk"} for s in shapes)
    return list({as_option(shape): shape for shape in small}.values())


def tune(kernel: Path, name: str, shapes: list[Settings], *options: str | int) -> dict[str, Row]:
    """The checked winners, by shape. A shape without one is left out."""
    listed = Path(os.environ["TILETUNE_HOME"]).with_name(f"{name}.json")
    listed.write_text(json.dumps(shapes))
    command = [program(), "tune", kernel, "--name", name, "--shapes", listed, *options, "--json"]
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.returncode)
    best = json.loads(done.stdout)["best"] if done.stdout else []
    return {as_option(row["shape"]): row for row in best if row["finalist"]}


def tune_all(options: argparse.Namespace, kernel: Path) -> None:
    shapes = planned_shapes(options.models)
    shapes = (shrunk(shapes) if options.cpu else shapes)[: options.shapes]
    if len(shapes) < options.shapes:
        sys.exit(f"These models give only {len(shapes)} shapes.")
    options.folder.mkdir(parents=True)  # a new home has no binaries and no hints
    tiletune("doctor")
    began = time.monotonic()
    winners = tune(kernel, "all", shapes, "--time", f"{options.seconds}s")
    seconds = time.monotonic() - began
    (options.folder / "winners.json").write_text(json.dumps(winners))
    trials = [target["trials"] for target in tiletune("status", "all")["targets"]]
    print(f"{len(winners)} of {len(shapes)} shapes have a checked winner after {seconds:.0f} s.")
    print(
        f"Trials: {sum(trials)}; a shape got {min(trials)} to {max(trials)}, "
        f"and {statistics.median(trials):g} at the median."
    )


def judge(options: argparse.Namespace, kernel: Path) -> None:
    shapes = json.loads((options.folder / "all.json").read_text())
    quick = json.loads((options.folder / "winners.json").read_text())
    sample = random.Random(SEED).sample(shapes, options.sample)
    missing = [shape for shape in map(as_option, sample) if shape not in quick]
    if missing:
        sys.exit(f"The first campaign has no winner for {'; '.join(missing)}.")
    limits = ["--trials", str(options.trials), "--time", f"{JUDGE_SECONDS}s"]
    long = tune(kernel, "long", sample, *limits, "--no-transfer")
    counts = [target["trials"] for target in tiletune("status", "long")["targets"]]
    if len(long) < len(sample) or min(counts) < options.trials:
        sys.exit(f"Only {sum(counts)} trials are done. Run this command again.")
    with ThreadPoolExecutor(1 if options.cpu else 4) as pool:  # they take turns on the GPU
        races = {
            shape: pool.submit(race, kernel, options.folder / f"race-{i}", [quick[shape], rival])
            for i, (shape, rival) in enumerate(long.items())
        }
    times = {shape: done.result() for shape, done in races.items()}
    print(f"| Shape | Among all, ms | With {options.trials} trials, ms | Loss |\n|---|--:|--:|--:|")
    for shape, (own, rival) in times.items():
        print(f"| {shape} | {own:.4g} | {rival:.4g} | {own / rival - 1:+.1%} |")
    losses = [own / rival - 1 for own, rival in times.values()]
    print(f"\nMean loss {statistics.mean(losses):+.1%} (target 3%), worst {max(losses):+.1%}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    steps = parser.add_subparsers(required=True)
    first, second = steps.add_parser("tune"), steps.add_parser("judge")
    first.add_argument("models", type=Path)
    first.add_argument("--shapes", type=int, default=200)
    first.add_argument("--seconds", type=int, default=300)
    second.add_argument("--sample", type=int, default=20)
    second.add_argument("--trials", type=int, default=200)
    for step, run in ((first, tune_all), (second, judge)):
        step.add_argument("folder", type=Path)
        step.add_argument("--cpu", action="store_true")
        step.set_defaults(run=run)
    options = parser.parse_args()
    os.environ.pop("TILETUNE_DB", None)
    os.environ["TILETUNE_HOME"] = str(options.folder.resolve() / "home")
    options.run(options, ROOT / ("bench/blocked_product" if options.cpu else "kernels/gemm"))


if __name__ == "__main__":
    main()
