"""Takes a kernel with host code through the steps of tiletune_host.h."""

import contextlib
import ctypes
import functools
import threading

import torch

from tiletune import _runtime
from tiletune._errors import NotTuned
from tiletune._kernel import Kernel
from tiletune._runtime import WORKSPACE_ALIGNMENT, Json


class Turns:
    """Tuning never overlaps two calls, so host code may rely on its static variables."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.streams: dict[torch.device, torch.cuda.Stream] = {}  # of each GPU's last call


@functools.cache
def turns_of(kernel: Kernel) -> Turns:
    return Turns()


class HostCall:
    def __init__(
        self, kernel: Kernel, handle: ctypes.c_void_p, described: Json, device: torch.device
    ) -> None:
        self.name, self.turns = kernel.name, turns_of(kernel)
        self.handle, self.device = handle, device
        self.phases, self.has_state = described["phases"], described["has_state"]
        self.stream: torch.cuda.Stream | None = None

    def launch(self, words: bytes) -> int:
        """As `_runtime.launch`, which here only checks the tensors and sets the arguments."""
        with self.turns.lock, contextlib.ExitStack() as stack:
            outcome: int = _runtime.launch(self.handle, words)
            if outcome:
                return outcome
            if self.device.type == "cuda":
                stack.enter_context(torch.cuda.device(self.device))
                self.follow_last_call()
            self.run()
        return 0

    def follow_last_call(self) -> None:
        self.stream = torch.cuda.current_stream()
        if not torch.cuda.is_current_stream_capturing():
            if (last := self.turns.streams.get(self.device, self.stream)) != self.stream:
                self.stream.wait_stream(last)
            self.turns.streams[self.device] = self.stream
        elif self.has_state:
            raise NotTuned(
                f"a CUDA graph cannot capture {self.name}, since its host code has a prepare or "
                "release function; do that work on the stream, in the launch function"
            )

    def wait(self) -> None:
        """As in tuning, the GPU is idle before each prepare or release function."""
        if self.has_state and self.stream is not None:
            self.stream.synchronize()

    def run(self) -> None:
        stream = 0 if self.stream is None else self.stream.cuda_stream
        for phase in self.phases:
            self.wait()
            size = _runtime.host_workspace(self.handle, phase)
            workspace = torch.empty(
                size and size + WORKSPACE_ALIGNMENT, dtype=torch.uint8, device=self.device
            )
            start = workspace.data_ptr() + -workspace.data_ptr() % WORKSPACE_ALIGNMENT
            try:
                if not _runtime.host_run(self.handle, phase, start, stream):
                    raise NotTuned(f"{self.name}: {_runtime.last_error()}")
            finally:
                self.wait()
                _runtime.host_release(self.handle, phase)
