"""Plants faults in kernels, and counts those that are over budget and yet exported."""

import argparse
import json
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mutation_cpu
import mutation_gpu
import torch
from cli import Row, Settings, as_option, program
from mutation_check import (
    INPUTS,
    RACE_CALLS,
    Fault,
    Job,
    Plan,
    budget_of,
    first_faults,
    make_problem,
)
from mutation_planting import CORRECT, Subject, full_shapes, plant

SUBJECTS = {"cpu": mutation_cpu.SUBJECTS, "cuda": mutation_gpu.SUBJECTS}
FAILURES = ("escaped", "wrongly rejected", "unfinished")
OUTCOMES = ("harmless", "rejected", "exported", *FAILURES)
STARTED = time.monotonic()


def say(text: str) -> None:
    print(f"{time.monotonic() - STARTED:5.0f} s  {text}", flush=True)


def run(*arguments: str | int | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([program(), *map(str, arguments)], capture_output=True, text=True)


@dataclass
class Experiment:
    """One kernel's mutants, on their way from compiling through tuning to the check."""

    subject: Subject
    options: argparse.Namespace
    plans: dict[tuple[str, int], Plan] = field(default_factory=dict)  # by config and shape index
    compiled: set[int] = field(default_factory=set)
    rows: dict[int, Row] = field(default_factory=dict)
    served: dict[int, list[int]] = field(default_factory=dict)  # indexes of shapes
    finished: bool = False

    def __post_init__(self) -> None:
        self.folder: Path = self.options.output / self.subject.name
        self.path, self.mutants = plant(self.subject, self.options.seed, self.folder)
        self.spec = json.loads(self.path.read_text())
        self.shapes = full_shapes(self.subject, self.spec)

    def binary(self, number: int) -> Path:
        return self.folder / f"{number}.bin"

    def shape(self, number: int, index: int = 0) -> Settings:
        return self.shapes[index] | {"mutant": number}

    def compile(self, number: int) -> None:
        """An unmutated configuration also gives the launches that its mutants share."""
        mutant = self.mutants[number]
        arch = ["--arch=sm_90a"] if self.options.device == "cuda" else []
        for index in range(1 if mutant.lines else len(self.shapes)):
            shape, config = self.shape(number, index), mutant.config | {"MUTANT": number}
            chosen = ["--shape", as_option(shape), "--config", as_option(config)]
            output = [] if index else ["-o", str(self.binary(number))]
            done = run("compile", self.path, *chosen, *arch, *output, "--json")
            if done.returncode:
                say(f"{self.subject.name} {number} does not compile: {done.stderr[:300].strip()}")
                return
            if not mutant.lines:
                self.plans[as_option(mutant.config), index] = json.loads(done.stdout)
        self.compiled.add(number)

    def tune(self) -> None:
        name = f"mutation-{self.subject.name}-{time.time_ns()}"
        shapes = [f"--shape={as_option(self.shape(number))}" for number in sorted(self.compiled)]
        command = [program(), "tune", str(self.path), f"--name={name}", *shapes, "--no-transfer"]
        command += [f"--seed={self.options.seed}", "--give-up-after=0", "--timeout=3s"]
        with (self.folder / "tune.log").open("w") as log:
            tuner = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            self.finished = tuner.wait(self.options.tune_seconds) in (0, 1, 2)
        except subprocess.TimeoutExpired:
            tuner.send_signal(signal.SIGINT)
            tuner.wait()
        results = run("results", name, "--json").stdout
        (self.folder / "results.json").write_text(results)
        self.rows = {row["shape"]["mutant"]: row for row in json.loads(results or "[]")}
        table = self.folder / "table.py"
        exported = run("export", name, "--format=python", "-o", table)
        if exported.returncode == 0:
            lookup = runpy.run_path(str(table))["lookup"]
            for number in self.compiled:
                self.served[number] = [
                    index
                    for index, shape in enumerate(self.shapes)
                    if lookup(self.shape(number, index), budget_of(self.spec, shape))
                ]
        else:
            say(f"{self.subject.name}: {exported.stderr[-300:].strip()}")
        count = sum(map(bool, self.served.values()))
        say(f"{self.subject.name}: tune exited {tuner.returncode}; {count} are exported")

    def job(self, number: int) -> Job:
        """Served shapes come first, since the check ends at the first fault."""
        order = [*self.served.get(number, []), *range(len(self.shapes))]
        mutant = self.mutants[number]
        plans = {index: self.plans[as_option(mutant.config), index] for index in order}
        calls = RACE_CALLS if mutant.kind == "missing barriers" else INPUTS
        return Job(self.binary(number), plans, calls)

    def outcome(self, number: int, fault: Fault | None) -> str:
        served, status = self.served.get(number, []), self.rows.get(number, {}).get("status", "ok")
        if fault and fault.problem in served:
            return "escaped"
        if not served and status == "ok" and not self.finished:
            return "unfinished"
        if self.mutants[number].kind == CORRECT:
            return "exported" if len(served) == len(self.shapes) else "wrongly rejected"
        return "rejected" if fault else "harmless"

    def record(self, number: int, fault: Fault | None) -> Row:
        mutant = self.mutants[number]
        row = self.rows.get(number, {})
        return {
            "kernel": self.subject.name,
            "mutant": number,
            "kind": mutant.kind,
            "description": mutant.description,
            "outcome": self.outcome(number, fault),
            "fault": fault and f"{fault.reason}, on {as_option(self.shapes[fault.problem])}",
            "served": self.served.get(number, []),
        } | {key: row.get(key) for key in ("status", "message", "error")}

    def check(self) -> None:
        torch.manual_seed(self.options.seed)
        problems = [
            make_problem(self.subject, self.spec, shape, self.plans["", index])
            for index, shape in enumerate(self.shapes)
        ]
        numbers = [] if self.options.dry_run else sorted(self.compiled)
        faults = first_faults(list(map(self.job, numbers)), problems, self.options.device)
        with (self.folder / "outcomes.jsonl").open("w", buffering=1) as file:
            for number, fault in zip(numbers, faults, strict=True):
                record = self.record(number, fault)
                print(json.dumps(record), file=file)
                if record["outcome"] in FAILURES:
                    say(json.dumps(record))
        say(f"{self.subject.name}: checked")

    def records(self) -> list[Row]:
        """What the check did not reach is unfinished, as is correct code that did not compile."""
        path = self.folder / "outcomes.jsonl"
        lines = path.read_text().splitlines() if path.exists() else []
        correct = {number for number, one in enumerate(self.mutants) if one.kind == CORRECT}
        left = sorted(self.compiled)[len(lines) :] + sorted(correct - self.compiled)
        unfinished = [self.record(number, None) | {"outcome": "unfinished"} for number in left]
        return [*map(json.loads, lines), *unfinished]


def attempt(step: Any, *arguments: Any) -> None:
    """One kernel's failure must not cost the others' results."""
    try:
        step(*arguments)
    except Exception:
        traceback.print_exc()


def report(records: list[Row]) -> None:
    print("\n| Kind | Planted |", " | ".join(name.capitalize() for name in OUTCOMES), "|")
    faults = [record for record in records if record["kind"] != CORRECT]
    kinds = [*sorted({record["kind"] for record in faults}), CORRECT]
    groups = {kind: [record for record in records if record["kind"] == kind] for kind in kinds}
    for kind, group in (groups | {"all faults": faults}).items():
        counts = Counter(record["outcome"] for record in group)
        print(f"| {kind} | {len(group)} |", " | ".join(str(counts[x]) for x in OUTCOMES), "|")
    confined = sum(one["outcome"] == "rejected" and bool(one["served"]) for one in faults)
    refused = sum(one["outcome"] == "harmless" and not one["served"] for one in faults)
    print(f"\n{confined} of the rejected serve only shapes on which they are right.")
    print(f"{refused} of the harmless are not exported.")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=SUBJECTS, help="cuda needs an H100 or an H200")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    parser.add_argument("--program", default=program(), help="the tiletune to test")
    parser.add_argument("--seed", type=int, default=0, help="of the mutants and all inputs")
    parser.add_argument("--kernels", nargs="+", help="only these")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tune-seconds", type=float, help="stop a campaign that takes longer")
    parser.add_argument("--dry-run", action="store_true", help="compile, but run no kernel")
    options = parser.parse_args()
    options.output = options.output.resolve()
    if options.output.exists():
        parser.error(f'"{options.output}" exists')
    return options


def main() -> None:
    options = parse_arguments()
    os.environ["TILETUNE_PROGRAM"] = options.program
    torch.set_num_threads(1)  # its threads would not survive a fork
    experiments = [
        Experiment(subject, options)
        for subject in SUBJECTS[options.device]
        if not options.kernels or subject.name in options.kernels
    ]
    with ThreadPoolExecutor(options.jobs) as pool:
        for experiment in experiments:
            for number in range(len(experiment.mutants)):
                pool.submit(attempt, experiment.compile, number)
    say(f"{sum(len(experiment.compiled) for experiment in experiments)} binaries are compiled")
    with ThreadPoolExecutor(options.jobs) as pool:
        for experiment in [] if options.dry_run else experiments:
            pool.submit(attempt, experiment.tune)
    # After all tuning, so that a mutant that hangs here disturbs no trial.
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as processes:
        for experiment in experiments:
            processes.submit(attempt, experiment.check)
    if not options.dry_run:
        records = [record for experiment in experiments for record in experiment.records()]
        (options.output / "outcomes.json").write_text(json.dumps(records, indent=1))
        report(records)
        sys.exit(not records or any(record["outcome"] in FAILURES for record in records))


if __name__ == "__main__":
    main()
