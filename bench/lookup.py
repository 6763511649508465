"""Times an exported header's lookup on 1,000 rows. Needs no GPU.

Beside it stand a scan of the same rows in C, and the step with which Triton's autotuner finds a
cached configuration: a tuple of the keys, looked up in a Python dict.
"""

import itertools
import random
import subprocess
import tempfile
import timeit
from pathlib import Path

from cli import ROOT, export, tiletune

Shape = tuple[int, int, int]
ROWS = 1000


def scattered_shapes() -> list[Shape]:
    draw = random.Random(0)
    shapes: set[Shape] = set()
    while len(shapes) < ROWS:
        m, n, k = (int(2 ** draw.uniform(4, 14)) for _ in range(3))
        shapes.add((m, n, k // 16 * 16))
    return sorted(shapes)


def grid_shapes() -> list[Shape]:
    sizes = [16 << step for step in range(10)]
    return list(itertools.product(sizes, sizes, sizes))


def dict_ns(shapes: list[Shape]) -> float:
    cache = {(*shape, "f16"): 16 for shape in shapes}
    queries = random.Random(1).choices(shapes, k=1 << 16)

    def look_up_all() -> None:
        for m, n, k in queries:
            cache[m, n, k, "f16"]

    return sorted(timeit.repeat(look_up_all, number=1, repeat=15))[7] / len(queries) * 1e9


def measure(name: str, shapes: list[Shape], folder: Path) -> None:
    campaign = f"lookup-{name}"
    options = [f"--shape=m={m},n={n},k={k}" for m, n, k in shapes]
    tiletune("tune", ROOT / "bench/lookup", "--name", campaign, "--strategy=exhaustive", *options)
    export(campaign, folder / "table.h")
    source, binary = ROOT / "bench/lookup/time_lookup.c", folder / "time_lookup"
    subprocess.run(["cc", "-O2", "-I", folder, source, "-lm", "-o", binary], check=True)
    for line in subprocess.check_output([binary], text=True).splitlines():
        match, exported, scan = line.split("\t")
        in_dict = f"{dict_ns(shapes):.0f}" if match == "exact" else ""
        print(f"| {name} | {match} | {exported} | {scan} | {in_dict} |")


def main() -> None:
    print(
        "| Shapes | Match | Header, ns | Scan in C, ns | Python dict, ns |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        measure("grid", grid_shapes(), Path(folder))
        measure("scattered", scattered_shapes(), Path(folder))


if __name__ == "__main__":
    main()
