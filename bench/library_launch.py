"""Times what the exported attention library adds, on the host, to the driver's own launches."""

import os
import subprocess
import tempfile
from pathlib import Path

from attention_campaigns import PRECISIONS, export_library
from cli import ROOT

CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
TUNED_LENGTH, OTHER_LENGTH = 1024, 777


def measure(precision: str, folder: Path) -> None:
    header, binary = folder / "attention_tuned.h", folder / "time_launch"
    shape = {"length": TUNED_LENGTH}
    export_library(f"launch-{precision}", PRECISIONS[precision], shape, header, "--trials=1")
    sources = [ROOT / "bench/library/time_launch.c", header.with_suffix(".c")]
    flags = ["-O2", f"-I{folder}", f"-I{CUDA}/include", "-Wl,--wrap=cuLaunchKernelEx"]
    subprocess.run(
        ["cc", *flags, *sources, f"-L{CUDA}/lib64/stubs", "-lcuda", "-o", binary], check=True
    )
    lines = subprocess.check_output([binary, str(TUNED_LENGTH), str(OTHER_LENGTH)], text=True)
    for line in lines.splitlines():
        print(f"| {precision} | {line} |")


def main() -> None:
    print("| Kernel | Match | Launches | Library, µs | Driver, µs | Added, µs | Alone, µs |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for precision in ("fp16", "routed"):
            measure(precision, Path(folder))


if __name__ == "__main__":
    main()
