"""One process's records, which tuner/capture/ turns into specs.

Each is written at once, and the counts are a mapped file. So nothing is lost if the process is
killed, or ends without running its exit handlers as the children of multiprocessing do.
"""

import json
import mmap
import os
import time
from pathlib import Path

from .arguments import Json

MOST_CALLS = 1 << 16
COUNT_BYTES = 8


class Records:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder, "records")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.name = f"{time.time_ns()}-{os.getpid()}"
        self.call_count = 0
        with open(self.folder / f"{self.name}.counts", "w+b") as file:
            file.truncate(MOST_CALLS * COUNT_BYTES)
            self.counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    def add(self, kind: str, record: Json) -> None:
        with open(self.folder / f"{self.name}.jsonl", "a", encoding="utf-8") as file:
            file.write(json.dumps({kind: record}, allow_nan=False) + "\n")

    def add_call(self, call: Json) -> int:
        """Returns the place of its count."""
        self.add("call", call | {"count": self.call_count})
        self.call_count += 1
        return self.call_count - 1

    def save(self, name: str, content: bytes) -> None:
        """The name depends on the content, so another process may be writing the same."""
        if not (self.folder / name).exists():
            draft = self.folder / f"{self.name}.draft"
            draft.write_bytes(content)
            draft.replace(self.folder / name)
