"""Trials a second with a cold cache: tiletune, Kernel Tuner, and compiling alone on all cores.

All three take every configuration of bench/convolution through NVRTC. Both tuners check each one
against a reference. Times are wall times; tiletune's runs from its start to its exit.
"""

import argparse
import ctypes
import itertools
import multiprocessing
import os
import statistics
import tempfile
import time
from pathlib import Path

from campaigns import time_cold_campaign
from cli import ROOT, Settings, as_option, read_spec, tiletune

KERNEL = ROOT / "bench/convolution"
SOURCE = (KERNEL / "convolution.cu").read_text()
SPEC = read_spec(KERNEL / "kernel.json")


def time_tiletune(home: Path) -> tuple[float, list[Settings]]:
    seconds, rows, winner = time_cold_campaign(KERNEL, home)
    if any(row["status"] != "ok" for row in rows):
        raise RuntimeError("a configuration failed, so the tuners would not do equal work")
    print(f"tiletune's winner: {as_option(winner['config'])}, {winner['ms']:.4f} ms")
    return seconds, [row["config"] for row in rows]


def compile_one(job: tuple[str, Settings]) -> None:
    arch, config = job
    nvrtc = ctypes.CDLL(os.environ.get("TILETUNE_NVRTC", "libnvrtc.so.13"))
    options = [f"-arch={arch}", "--no-cache", *(f"-D{k}={v}" for k, v in config.items())]
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), SOURCE.encode(), b"kernel.cu", 0, None, None)
    words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    if nvrtc.nvrtcCompileProgram(program, len(options), words):
        raise RuntimeError(f"{config} does not compile")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def time_compiling(configs: list[Settings], cores: int) -> float:
    arch = tiletune("compile", KERNEL)["arch"]
    in_order = sorted(configs, key=lambda config: list(config.values()))
    start = time.monotonic()
    with multiprocessing.Pool(cores) as pool:
        pool.map(compile_one, zip(itertools.repeat(arch), in_order), chunksize=1)
    return time.monotonic() - start


def mend_cupy_uuid() -> None:
    """CuPy reads a GPU's UUID as a C string, and Kernel Tuner stops unless that has 16 bytes."""
    from cupy.cuda import runtime

    read_properties = runtime.getDeviceProperties

    def mended(device: int) -> Settings:
        properties: Settings = read_properties(device)
        return properties | {"uuid": properties["uuid"][:16].ljust(16, b"\0")}

    runtime.getDeviceProperties = mended


def time_kernel_tuner(count: int, cache: Path) -> float:
    os.environ.update(CUPY_CACHE_DIR=str(cache), CUDA_CACHE_DISABLE="1")
    import kernel_tuner
    import numpy as np
    from scipy.signal import fftconvolve

    mend_cupy_uuid()
    size = SPEC["shapes"][0]["size"]
    generator = np.random.default_rng(0)
    image = generator.standard_normal((size + 14, size + 14), dtype=np.float32)
    weights = generator.standard_normal((15, 15), dtype=np.float32)
    answer = fftconvolve(image.astype(np.float64), weights[::-1, ::-1], "valid").astype(np.float32)
    start = time.monotonic()
    results, _ = kernel_tuner.tune_kernel(
        "convolve",
        SOURCE,
        (size, size),
        [np.zeros_like(answer), image, weights, np.int32(size)],
        SPEC["parameters"],
        grid_div_x=["block_size_x", "tile_size_x"],
        grid_div_y=["block_size_y", "tile_size_y"],
        answer=[answer, None, None, None],
        atol=1e-3,
        lang="cupy",
        quiet=True,
    )
    seconds = time.monotonic() - start
    if sum(isinstance(result.get("time"), float) for result in results) != count:
        raise RuntimeError("Kernel Tuner did not time the same configurations")
    best = min(results, key=lambda result: result["time"])
    config = as_option({name: best[name] for name in SPEC["parameters"]})
    print(f"Kernel Tuner {kernel_tuner.__version__}'s winner: {config}, {best['time']:.4f} ms")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without-peer", action="store_true", help="leave Kernel Tuner out")
    parser.add_argument("--repeats", type=int, default=3, help="of the other two (default: 3)")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error(f"--repeats: {arguments.repeats} is not positive")
    cores = len(os.sched_getaffinity(0))
    runs: dict[str, list[float]] = {"tiletune": [], "compiling alone": []}
    with tempfile.TemporaryDirectory() as folder:
        for repeat in range(arguments.repeats):
            taken, configs = time_tiletune(Path(folder) / f"home-{repeat}")
            runs["tiletune"].append(taken)
            runs["compiling alone"].append(time_compiling(configs, cores))
        print(f"{len(configs)} configurations, {cores} cores; seconds: {runs}", flush=True)
        if not arguments.without_peer:
            runs["Kernel Tuner"] = [time_kernel_tuner(len(configs), Path(folder) / "cupy")]
    own = statistics.median(runs["tiletune"])
    for name, seconds in runs.items():
        taken = statistics.median(seconds)
        rate = len(configs) / taken
        print(f"{name:16} {taken:6.1f} s {rate:6.2f} a second; tiletune is {taken / own:.2f}x")


if __name__ == "__main__":
    main()
