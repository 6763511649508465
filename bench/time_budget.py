"""How long does `tune --time` really take, and what does it get done?

Tunes kernels that are quick, slow, slow to compile, slow to check and prone to hang, each in an
empty home. With a GPU, it tunes the built-ins too. A run is on time if it ends within 10% or 2 s of
its budget. Exits 1 if one is late.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from cli import ROOT, program
from vector_kernel import write_vector_kernel

BUILT_INS = ("gemm", "attention", "decode_attention", "rmsnorm", "swiglu", "cross_entropy")
MODEL = ("--model=config.json", "--tokens=1,4,16")
CONFIG = {"model_type": "llama", "hidden_size": 64, "vocab_size": 99, "num_hidden_layers": 20}


@dataclass
class Case:
    name: str
    seconds: float
    statement: str = ""  # runs in the kernel; A is its parameter
    reference: str = ""
    shapes: int = 1
    compile_seconds: float = 0
    size: str = "0"  # "n" gives each shape, ragged ones too, a binary of its own
    options: list[str] = field(default_factory=list)  # in place of a made-up kernel


CASES = [
    Case("quick", 10, "for (volatile int i = 0; i < 100 * A; i++) {}", shapes=3),
    Case("20 ms", 20, "usleep(20000 + 20 * A)", shapes=2),
    Case("20 ms, 60 shapes", 8, "usleep(20000 + 20 * A)", shapes=60),
    Case("1 s", 60, "usleep(1000000 - 500 * A)"),
    Case("compiles in 3 s", 20, "usleep(1000 + A)", compile_seconds=3),
    Case("compiles for each shape", 30, "usleep(1000 + A)", compile_seconds=2, size="n"),
    Case("reference of 0.5 s", 20, "usleep(1000 + A)", "usleep(500000)", shapes=2),
    Case("a third hang", 15, "usleep(A % 3 == 2 ? 60000000 : 1000 + A)"),
    Case("a model", 10, options=[f"--kernels={ROOT}/tests/fixtures/model_kernels", *MODEL]),
]


def write_kernel(case: Case, folder: Path) -> Path:
    return write_vector_kernel(
        folder,
        f"(void)SIZE;\n    {case.statement}",
        case.reference,
        name="timed",
        shapes=[{"n": 100 + i} for i in range(case.shapes)],
        parameters={"A": "range(1000)"},
        default={"A": 0},
        defines={"SIZE": case.size},
    )


def measure(case: Case, seconds: float, folder: Path) -> bool:
    environment = {**os.environ, "TILETUNE_HOME": str(folder / "home")}
    if case.compile_seconds:
        compiler = folder / "cc"
        compiler.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] || sleep {case.compile_seconds}\nexec cc "$@"\n'
        )
        compiler.chmod(0o755)
        environment["CC"] = str(compiler)

    def run(*arguments: str) -> subprocess.CompletedProcess[str]:
        command = [os.path.abspath(program()), *arguments, "--json"]
        return subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )

    (folder / "config.json").write_text(json.dumps(CONFIG))
    run("campaigns")  # creates the database
    what = case.options or [str(write_kernel(case, folder))]
    began = time.monotonic()
    tuned = run("tune", *what, "--name=timed", f"--time={seconds}s")
    taken = time.monotonic() - began
    if tuned.returncode > 1:
        sys.exit(tuned.stderr)
    rows = json.loads(run("results", "timed").stdout or "[]")
    finalists = [row for row in rows if row["finalist"]]
    checked = {json.dumps(row["shape"]) for row in finalists}
    on_time = taken <= seconds + max(0.1 * seconds, 2)
    print(
        f"| {case.name} | {seconds:g} | {taken:.1f}{'' if on_time else ' (late)'} | {len(rows)} |"
        f" {len(finalists)} | {len(checked)} | {tuned.stderr.count('Not reached: ')} |",
        flush=True,
    )
    return on_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each budget")
    parser.add_argument("--gpu-only", action="store_true", help="leave out the CPU's cases")
    options = parser.parse_args()
    cases = [] if options.gpu_only else list(CASES)
    if shutil.which("nvidia-smi"):
        cases += [Case(name, 20, options=[name]) for name in BUILT_INS]
        cases += [Case(name, 60, options=[name]) for name in BUILT_INS[:2]]
    print(
        "| Kernel | Asked, s | Taken, s | Trials | Finalists | Shapes with a round | Not reached |"
    )
    print("|---|---:|---:|---:|---:|---:|---:|")
    late = False
    for case in cases:
        if options.only in case.name:
            with tempfile.TemporaryDirectory() as folder:
                os.chmod(folder, 0o755)  # under root, PostgreSQL runs as another user
                late |= not measure(case, case.seconds * options.scale, Path(folder))
    sys.exit(late)


if __name__ == "__main__":
    main()
