"""Calls libtiletune-runtime.so, which reads exported files and plans and makes launches."""

import ctypes
import json
import threading
from typing import Any

from tiletune._errors import Error
from tiletune._program import runtime_library

Json = dict[str, Any]

MISALIGNED = 1  # of LaunchOutcome in runtime/call.h
WORKSPACE_ALIGNMENT = 256


class _Failure(ctypes.Structure):
    _fields_ = [("kind", ctypes.c_int), ("message", ctypes.c_char * 4096)]


_library = ctypes.CDLL(str(runtime_library()))
_library.tiletune_ask.argtypes = ctypes.c_char_p, ctypes.c_char_p
_library.tiletune_ask.restype = ctypes.c_char_p
_library.tiletune_error.restype = ctypes.POINTER(_Failure)
_library.tiletune_release.restype = None
_asking = threading.Lock()

# Without argtypes, which would double the cost of a call. They take a c_void_p, and bytes.
launch = _library.tiletune_launch
release = _library.tiletune_release

host_workspace = _library.tiletune_host_workspace
host_workspace.restype = ctypes.c_size_t
host_run = _library.tiletune_host_run
host_run.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p
host_run.restype = ctypes.c_bool
host_release = _library.tiletune_host_release
host_release.restype = None


def last_error() -> Error:
    failure = _library.tiletune_error().contents
    return Error(failure.message.decode(errors="replace"), failure.kind)


def ask(question: str, **request: object) -> Any:
    with _asking:
        answer = _library.tiletune_ask(question.encode(), json.dumps(request).encode())
    if answer is None:
        raise last_error()
    return json.loads(answer)
