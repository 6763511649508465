#!/usr/bin/env python3
"""Runs the package's tests, or those whose names match a pattern, and reports as cmocka does.

All run in one process, because importing PyTorch takes seconds.
"""

import fnmatch
import importlib
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE.parent.parent / "python"))


def preload_sanitizers():
    """A sanitized library needs its run-time from the start. Python itself never frees all."""
    from tiletune._program import runtime_library

    if "OWN_ASAN_OPTIONS" in os.environ:
        os.environ["ASAN_OPTIONS"] = os.environ.pop("OWN_ASAN_OPTIONS")
        del os.environ["LD_PRELOAD"]
        return
    listed = subprocess.run(["ldd", runtime_library()], capture_output=True, text=True).stdout
    if paths := [line.split()[2] for line in listed.splitlines() if "libasan" in line]:
        own = os.environ.get("ASAN_OPTIONS", "")
        variables = {"OWN_ASAN_OPTIONS": own, "ASAN_OPTIONS": f"{own}:detect_leaks=0"}
        variables["LD_PRELOAD"] = f"{paths[0]} libstdc++.so.6"
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | variables)


def tests(pattern):
    for path in sorted(HERE.glob("*_test.py")):
        for name, test in list(vars(importlib.import_module(path.stem)).items()):
            if name.startswith("test_") and fnmatch.fnmatch(name[5:], pattern):
                yield name[5:], test


def run_all(pattern):
    from support import Skip

    failed = False
    for name, test in tests(pattern):
        print(f"[ RUN      ] {name}", flush=True)
        began = time.monotonic()
        try:
            test()
            print(f"[       OK ] {name}", flush=True)
        except Skip as why:
            print(why, f"[  SKIPPED ] {name}", sep="\n", flush=True)
        except Exception:
            failed = True
            print(traceback.format_exc(), f"[  FAILED  ] {name}", sep="\n", flush=True)
        if (seconds := time.monotonic() - began) > 5:
            print(f"{seconds:.0f} s for {name}")
    return failed


def main():
    if not all(map(importlib.util.find_spec, ("torch", "numpy", "pandas"))):
        print("[ RUN      ] the_package", "It needs torch, numpy and pandas", sep="\n")
        print("[  SKIPPED ] the_package")
        return False
    preload_sanitizers()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)  # as root, the database runs as another user
        os.chdir(folder)
        for name in ("TILETUNE_DB", "TILETUNE_SERVER", "TILETUNE_TOKEN"):
            os.environ.pop(name, None)
        if postgres := os.environ.get("TILETUNE_TEST_POSTGRES"):
            os.environ["TILETUNE_POSTGRES"] = postgres
        os.environ["TILETUNE_HOME"] = f"{folder}/home"
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{folder}/inductor"
        os.environ["OMP_NUM_THREADS"] = os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        from support import held_database

        with held_database():
            return run_all(sys.argv[1] if len(sys.argv) > 1 else "*")


if __name__ == "__main__":
    if "TILETUNE_PROGRAM" in os.environ:
        os.environ["TILETUNE_PROGRAM"] = os.path.abspath(os.environ["TILETUNE_PROGRAM"])
    sys.exit(main())
