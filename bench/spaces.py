"""What large spaces and long searches cost: counting, the first trial, and each proposal.

The specs are examples/saxpy with other parameters, and the recording is made up: only the time that
tiletune takes is measured here, never how well it searches.
"""

import itertools
import json
import math
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from cli import ROOT, program, read_spec, tiletune

REPEATS = 5
SAXPY = ROOT / "examples/saxpy"


def names(count: int) -> list[str]:
    return [f"P{index}" for index in range(count)]


def write_spec(path: Path, values: list[int], constraints: list[str]) -> Path:
    """Parameter i takes the numbers from 1 to values[i], and 1 by default."""
    spec = read_spec(SAXPY / "kernel.json")
    added = dict(zip(names(len(values)), values, strict=True))
    spec["parameters"] = {name: [value] for name, value in spec["default"].items()}
    spec["parameters"] |= {name: list(range(1, most + 1)) for name, most in added.items()}
    spec["default"] |= dict.fromkeys(added, 1)
    spec["constraints"] = constraints
    spec["source"] = str(SAXPY / spec["source"])
    spec["reference"]["source"] = str(SAXPY / spec["reference"]["source"])
    path.write_text(json.dumps(spec))
    return path


def chain(count: int) -> list[str]:
    return [f"{a} * {b} <= 48" for a, b in itertools.pairwise(names(count))]


def whole_sum(count: int) -> list[str]:
    """Reads every parameter, so nothing can be pruned."""
    return [f"({' + '.join(names(count))}) % 3 == {count % 3}"]


def tangled_sum(count: int) -> list[str]:
    """The last parameter comes first, so no partial result can be shared either."""
    return [f"({' + '.join(reversed(names(count)))}) % 3 == {count % 3}"]


def time_counting(label: str, spec: Path) -> None:
    seconds = []
    for _ in range(REPEATS):
        start = time.monotonic()
        size = tiletune("space", spec)
        seconds.append(time.monotonic() - start)
    kind = "exactly" if size["exact"] else "an estimated"
    print(
        f"Counting {size['combinations']:.0e} combinations, {label}: "
        f"{statistics.median(seconds):.3f} s, for {kind} {size['configurations']:,}"
    )


def peak_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def time_first_trial(label: str, spec: Path) -> None:
    """The first trial has left when its binary is in the compile cache, or earlier."""
    seconds, megabytes = [], []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as home:
            os.chmod(home, 0o755)
            start = time.monotonic()
            tuner = subprocess.Popen(
                [program(), "tune", spec, "--strategy", "model"],
                env=os.environ | {"TILETUNE_HOME": home, "TILETUNE_DB": ""},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            while not any(path.is_file() for path in Path(home, "cache").rglob("*")):
                if tuner.poll() is not None:
                    raise SystemExit(f"tune {spec} exited with {tuner.returncode}")
                time.sleep(0.01)
            seconds.append(time.monotonic() - start)
            time.sleep(3)  # for the model to be built
            megabytes.append(peak_megabytes(tuner.pid))
            tuner.send_signal(signal.SIGINT)
            tuner.wait()
    print(
        f"First binary from an empty home, {label}: {statistics.median(seconds):.2f} s; "
        f"the coordinator's peak after 3 s more: {max(megabytes):.0f} MB"
    )


def write_recording(path: Path) -> Path:
    """20,000 configurations of eight parameters, with errors."""
    sizes = [5, 5, 5, 5, 4, 2, 2, 2]
    values = {name: [2**i for i in range(size)] for name, size in zip(names(8), sizes, strict=True)}
    cache = {}
    for point in itertools.product(*values.values()):
        waves = sum(math.sin(a + 3 * b) for a, b in itertools.pairwise(point))
        entry = {"time": 10 + waves, "error": 1e-4 * point[0] * point[5]}
        cache[",".join(map(str, point))] = dict(zip(values, point, strict=True)) | entry
    header = {"tune_params_keys": list(values), "tune_params": values}
    path.write_text(json.dumps(header | {"cache": cache}))
    return path


def time_proposals(recording: Path) -> None:
    for trials, options in itertools.product([400, 10000], [[], ["--max-error", "5e-4"]]):
        runs = tiletune(
            "replay", recording, "--strategy", "model", "--trials", trials, "--seeds", 3, *options
        )
        print(
            f"A proposal, over {trials:,} trials, modelling time{' and error' if options else ''}: "
            f"mean {runs['mean_proposal_ms']:.2f} ms, worst {runs['worst_proposal_ms']:.0f} ms"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "kernel.json")
        kinds = {
            "chained constraints": chain,
            "a sum of all": whole_sum,
            "the sum backwards": tangled_sum,
        }
        for values in ([5] + [10] * 6, [10] * 14):
            for label, constraints in kinds.items():
                time_counting(label, write_spec(spec, values, constraints(len(values))))
        for label, constraints in kinds.items():
            time_first_trial(f"1e14, {label}", write_spec(spec, [10] * 14, constraints(14)))
        time_proposals(write_recording(Path(folder, "recording.json")))


if __name__ == "__main__":
    main()
