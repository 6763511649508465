"""Tunes attention at each precision on captured activations, and reports on them in PyTorch."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from attention_campaigns import PRECISIONS, export_library
from cli import ROOT
from safetensors import safe_open

REPORT = ROOT / "examples/pytorch/activation_report.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path, help="from examples/capture_attention.py")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--trials", type=int, default=40, help="for each library (default: 40)")
    arguments = parser.parse_args()
    with safe_open(arguments.capture, "numpy") as capture:
        (heads, length, head_dim), (kv_heads, *_) = (capture.get_slice(x).get_shape() for x in "qk")
    shape = {"batch": arguments.batch, "heads": heads, "kv_heads": kv_heads}
    shape |= {"length": length, "head_dim": head_dim}
    options = ["--inputs", arguments.capture, "--trials", arguments.trials]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{precision}.tiletune" for precision in PRECISIONS]
        for file in files:
            name = f"library-{arguments.capture.stem}-{file.stem}"
            export_library(name, PRECISIONS[file.stem], shape, file, *options)
        batch = f"--batch={arguments.batch}"
        command = [sys.executable, *map(str, [REPORT, arguments.capture, *files]), batch]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(ROOT / "python")})


if __name__ == "__main__":
    main()
