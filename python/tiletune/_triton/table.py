"""A table from `tiletune export --format triton`, and whether its rows suit this process."""

from typing import Any

import torch
import triton

from .arguments import Json, key_text
from .kernel import Kernel
from .origins import triton_version
from .references import NotCapturable

INTERPRETER = "interpreter"


class Stale(Exception):
    """The message says what has changed since tuning."""


def running_triton() -> str:
    """The package's version also tells builds of one release apart."""
    installed = triton_version() or ""
    return installed if installed.startswith(triton.__version__) else str(triton.__version__)


class Table:
    def __init__(self, content: Json) -> None:
        self.aliases: dict[str, str] = content["aliases"]
        self.entries: dict[tuple[str, bool], list[Json]] = {}
        for entry in content["kernels"]:
            self.entries.setdefault((entry["name"], entry["autotuned"]), []).append(entry)

    def rows(self, kernel: Kernel) -> dict[str, list[Any]]:
        """By key, best first. It is empty if the kernel was never tuned."""
        entries = self.entries.get((kernel.name, kernel.tuner is not None), [])
        if not entries:
            return {}
        try:
            same = [entry for entry in entries if entry["fingerprint"] == kernel.fingerprint]
        except NotCapturable:
            same = []
        if not same:
            if any(entry["module"] == kernel.module for entry in entries):
                raise Stale(f"the source of {kernel.name} has changed")
            return {}
        device = INTERPRETER if kernel.is_interpreted else torch.cuda.get_device_name()
        here = [entry for entry in same if entry["device"] == self.aliases.get(device, device)]
        if not here:
            raise Stale(f"it was tuned on {same[0]['device']}, and this is {device}")
        current = [entry for entry in here if entry["triton"] == running_triton()]
        if not current:
            raise Stale(f"it was tuned with Triton {here[0]['triton']}, not {running_triton()}")
        rows: dict[str, list[Any]] = {}
        for row in (row for entry in current for row in entry["rows"]):
            rows.setdefault(key_text(row["key"]), []).append(row)
        return rows
