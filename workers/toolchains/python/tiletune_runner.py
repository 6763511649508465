"""Runs within a runner's process, hands it the hooks of functions.c, and calls the kernel."""

import ctypes
import faulthandler
import importlib
import itertools
import json
import os
import sys
import traceback
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_size_t, c_ssize_t, c_void_p
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tiletune_calls import (
    NUMPY_TYPES,
    TORCH_TYPES,
    Json,
    Refusal,
    explain,
    laid_out,
    load_module,
    make_calls,
    span_of,
)
from tiletune_modules import UsedModules, importing_for_good
from tiletune_outputs import taking_returned

SOURCES = os.environ["TILETUNE_SOURCES"]

Bind = CFUNCTYPE(c_ssize_t, c_char_p, c_void_p, c_size_t)
Prepare = CFUNCTYPE(c_bool, c_ssize_t, c_void_p, c_void_p, c_size_t)
Call = CFUNCTYPE(c_bool, c_ssize_t, c_void_p, c_size_t)
Unbind = CFUNCTYPE(None, c_ssize_t)
Preload = CFUNCTYPE(c_bool, c_char_p, c_void_p, c_size_t)


class Hooks(ctypes.Structure):
    _fields_ = (
        ("bind", Bind),
        ("prepare", Prepare),
        ("call", Call),
        ("unbind", Unbind),
        ("preload", Preload),
    )


Serve = CFUNCTYPE(None, ctypes.POINTER(Hooks), c_char_p)


def reporting(hook: Callable[..., int]) -> Callable[..., int]:
    """The hook takes two more arguments: where to write why it failed, and the room there."""

    def reported(*arguments: Any) -> int:
        try:
            return hook(*arguments[:-2])
        except BaseException as error:
            message, room = arguments[-2:]
            text = explain(error, SOURCES).encode(errors="replace")[: room - 1] + b"\0"
            ctypes.memmove(message, text, len(text))
            return 0

    return reported


class Functions:
    def __init__(self, settings: Json) -> None:
        self.library: Any = importlib.import_module(settings["arrays"])
        self.gpu: int | None = settings["ordinal"] if settings["on_gpu"] else None
        self.handles = itertools.count(1)
        self.bound: dict[int, list[Any]] = {}
        self.shared_programs: set[int] = set()
        self.uses_triton = settings["triton"] and settings["on_gpu"]
        if self.uses_triton:
            import tiletune_triton

            tiletune_triton.hash_installation()
        self.modules = UsedModules()
        self.report = os.path.abspath("modules.json")

    def array(self, tensor: Json, address: int) -> Any:
        """A view of the runner's memory."""
        type_name = tensor["type"]
        if self.library.__name__ == "numpy":
            if type_name not in NUMPY_TYPES:
                raise Refusal(f'NumPy has no {type_name}; set "arrays" to "torch" in the spec')
            dtype = self.library.dtype(NUMPY_TYPES[type_name])
        else:
            dtype = getattr(self.library, TORCH_TYPES[type_name])
        size = span_of(tensor) * dtype.itemsize
        if not size:  # PyTorch makes no view of no memory
            place = {} if self.gpu is None else {"device": f"cuda:{self.gpu}"}
            return self.library.empty(tensor["shape"], dtype=dtype, **place)
        if self.gpu is None:
            memory = (ctypes.c_char * size).from_address(address)
            return laid_out(self.library.frombuffer(memory, dtype=dtype), tensor)
        interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
        on_gpu = SimpleNamespace(__cuda_array_interface__=interface)
        span = self.library.as_tensor(on_gpu, device=f"cuda:{self.gpu}")
        return laid_out(span.view(dtype), tensor)

    def report_modules(self) -> None:
        """A function may import more when it is called. The pool takes the file away."""
        if self.modules.are_more():
            Path(self.report + ".draft").write_text(json.dumps(self.modules.record()))
            os.replace(self.report + ".draft", self.report)

    def preload(self, line: bytes) -> bool:
        recipe = json.loads(line)
        self.library.cuda.set_device(self.gpu)
        load_module(SOURCES, recipe["source"], recipe["include_dirs"])
        if self.uses_triton and "triton" in sys.modules:
            sys.modules["triton"].runtime.driver.active.get_current_target()  # builds its helpers
        return True

    def bind(self, line: bytes) -> int:
        request = json.loads(line)
        built, plan = json.loads(request["built"]), request["plan"]
        if self.gpu is not None:
            self.library.cuda.set_device(self.gpu)
        if built.get("kernels"):
            import tiletune_triton

            tiletune_triton.enter_cache(built["kernels"])
        launches = plan[request["phase"]]

        def array(name: str) -> Any:
            return self.array(plan["tensors"][name], request["addresses"][name])

        try:
            module = load_module(SOURCES, built["source"], built["include_dirs"])
        finally:
            self.report_modules()
        results = {name: array(name) for name in request["results"] if name in plan["tensors"]}
        calls = taking_returned(
            make_calls(module, launches, array, built.get("config", {})),
            launches,
            results,
            self.library,
        )
        handle = next(self.handles)
        self.bound[handle] = calls
        if "config" not in built:
            self.shared_programs.add(handle)
        return handle

    def prepare(self, handle: int, stream: int | None) -> bool:
        if self.gpu is not None:
            self.library.cuda.set_stream(self.library.cuda.ExternalStream(stream, self.gpu))
        return True

    def call(self, handle: int) -> bool:
        try:
            for call in self.bound[handle]:
                call()
        finally:
            self.report_modules()
        return True

    def unbind(self, handle: int) -> None:
        del self.bound[handle]
        if handle in self.shared_programs and self.gpu is not None:
            self.library.cuda.empty_cache()  # a reference's temporaries are large
        self.shared_programs.discard(handle)


def main() -> None:
    faulthandler.enable(all_threads=False)  # a crash's message then has the line of Python
    settings = json.loads(sys.argv[1])
    serve = Serve(settings["serve"])
    os.environ["TRITON_CACHE_DIR"] = os.path.abspath("triton")
    try:
        with importing_for_good():
            functions = Functions(settings)
    except Exception:
        serve(None, traceback.format_exc().encode(errors="replace"))
        return
    hooks = Hooks(
        Bind(reporting(functions.bind)),
        Prepare(reporting(functions.prepare)),
        Call(reporting(functions.call)),
        Unbind(functions.unbind),
        Preload(reporting(functions.preload)),
    )
    serve(ctypes.byref(hooks), None)


if __name__ == "__main__":
    main()
