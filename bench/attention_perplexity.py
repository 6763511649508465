"""A model's perplexity with attention_cpu in FP32, routed, and with every tile in INT8."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cli import ROOT, Settings, export, read_spec, tiletune

REPORT = ROOT / "examples/pytorch/model_report.py"
ROUTINGS: dict[str, Settings] = {
    "fp32": {},
    "routed": {"LOW": "int8", "BAND": 128, "SINK": 4},
    "uniform": {"LOW": "int8"},
}


def export_routing(folder: Path, name: str) -> Path:
    """Operators with one configuration, which serves the model's shape though tuned on another."""
    kernel = shutil.copytree(ROOT / "kernels/attention_cpu", folder / name)
    spec = read_spec(kernel / "kernel.json")
    del spec["approximate"]
    spec["include_dirs"] = [str(ROOT / "kernels/include")]
    spec["default"] |= ROUTINGS[name]
    (kernel / "kernel.json").write_text(json.dumps(spec))
    only_the_default = ["--trials=1", "--no-transfer"]
    tiletune("tune", kernel, "--name", name, "--shape=causal=1", "--max-error=1", *only_the_default)
    file = folder / f"{name}.tiletune"
    export(name, file, "--format=operators")
    return file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a hub name or a folder")
    parser.add_argument("text", type=Path)
    parser.add_argument("--tokens", type=int, default=8192)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TILETUNE_HOME"] = f"{scratch}/home"
        files = [export_routing(Path(scratch), name) for name in ROUTINGS]
        options = [f"--text={arguments.text}", f"--tokens={arguments.tokens}", "--rounds=0"]
        subprocess.run(
            [sys.executable, REPORT, arguments.model, *files, *options],
            check=True,
            env=os.environ | {"PYTHONPATH": str(ROOT / "python")},
        )


if __name__ == "__main__":
    main()
