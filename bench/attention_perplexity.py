"""A model's perplexity with attention_cpu in FP32, routed, and with every tile in INT8."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from campaigns import subspace_campaign
from cli import ROOT, Settings, export

REPORT = ROOT / "examples/pytorch/model_report.py"
ROUTINGS: dict[str, Settings] = {
    "fp32": {"LOW": "none"},
    "routed": {"LOW": "int8", "BAND": 128, "SINK": 4},
    "uniform": {"LOW": "int8", "BAND": 0, "SINK": 0},
}


def export_routing(folder: Path, name: str) -> Path:
    """Operators with one configuration, which serves the model's shape though tuned on another."""
    config = ROUTINGS[name]
    where = ";".join(f"{key} == {value!r}" for key, value in config.items())
    options = ["--trials=1", "--max-error=1", "--no-transfer"]
    subspace_campaign("attention_cpu", name, where, config, [{"causal": 1}], *options)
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
