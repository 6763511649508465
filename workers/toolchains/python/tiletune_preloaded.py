"""Imports the slow libraries, and then only makes copies of itself. preloaded.c is the other end.

A copy returns to tiletune's own code, which confines it and then has it run a compiler's or a
runner's script.
"""

import contextlib
import ctypes
import importlib
import itertools
import json
import os
import runpy
import socket
import sys
import tempfile
import threading
import traceback
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int

from tiletune_forks import CHANNEL, CONTROL, fork_for_supervisor
from tiletune_modules import importing_for_good

LONGEST_REQUEST = 1 << 16

RunScript = CFUNCTYPE(c_bool, c_char_p, c_char_p)
Become = CFUNCTYPE(c_int, c_int, POINTER(c_char_p), RunScript)


def can_be_copied() -> bool:
    """A copy would wait in vain for other threads, and could not use a driver that was opened."""
    files = []
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            files.append(os.readlink(f"/proc/self/fd/{descriptor}"))
    has_gpu = any(file.startswith(("/dev/nvidia", "/dev/dxg")) for file in files)
    return threading.active_count() == 1 and not has_gpu


def follow_environment() -> None:
    """The confinement sets variables in C, which os.environ does not notice."""
    entries = POINTER(c_char_p).in_dll(ctypes.CDLL(None), "environ")
    settings = list(itertools.takewhile(bool, map(entries.__getitem__, itertools.count())))
    os.environb.update(setting.split(b"=", 1) for setting in settings if b"=" in setting[1:])
    tempfile.tempdir = None


def run_script(path: bytes, argument: bytes) -> bool:
    """Its modules come from its own pool's folder, since the first pool's may be gone."""
    try:
        follow_environment()
        for name in [name for name in sys.modules if name.startswith("tiletune_")]:
            del sys.modules[name]
        sys.argv = [os.fsdecode(path), os.fsdecode(argument)]
        sys.path[0] = os.path.dirname(sys.argv[0])
        importlib.invalidate_caches()
        runpy.run_path(sys.argv[0], run_name="__main__")
    except BaseException:
        traceback.print_exc()
        return False
    return True


def wait_to_be_copied() -> tuple[bytes, list[int]]:
    """Returns only in a copy, with its request and the descriptors that came with it."""
    with socket.socket(fileno=os.dup(CONTROL)) as control:
        control.send(b".")
        while True:
            request, descriptors, _, _ = socket.recv_fds(control, LONGEST_REQUEST, 3)
            if not descriptors:
                os._exit(0)
            if fork_for_supervisor(control):
                return request, descriptors
            for descriptor in descriptors:
                os.close(descriptor)


def main() -> None:
    settings = json.loads(sys.argv[1])
    with importing_for_good():
        importlib.import_module("torch")
        if "triton" in settings["libraries"]:
            import tiletune_triton

            tiletune_triton.hash_installation()
    if not can_be_copied():
        return
    request, (output, *passed) = wait_to_be_copied()
    os.close(CONTROL)
    for number, descriptor in [(1, output), (2, output), *enumerate(passed, CHANNEL)]:
        os.dup2(descriptor, number)
    for descriptor in (output, *passed):
        os.close(descriptor)
    folder, *words, _ = request.split(b"\0")
    os.chdir(folder)
    become = Become(settings["become"])
    os._exit(become(len(words), (c_char_p * (len(words) + 1))(*words), RunScript(run_script)))


if __name__ == "__main__":
    main()
