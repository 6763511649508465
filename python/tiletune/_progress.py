"""Collects a command's messages, and shows its progress in a terminal, a log or a notebook."""

import codecs
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import sys
import termios
import tty
from fcntl import ioctl
from typing import Any

# All that the program does to a terminal: back to the line's start, up some lines, and erase.
CONTROL = re.compile(r"(\r|\n|\x1b\[\d*[AJK])")
MOST_LINES = 200


def notebook_display() -> Any:
    """An output cell that can be rewritten, or None outside a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if getattr(shell, "kernel", None) is None:
        return None
    from IPython.display import display

    return display({"text/plain": ""}, raw=True, display_id=True)


class Messages:
    """The program redraws its progress only on a terminal, so it gets one if that is shown."""

    def __init__(self, show: bool) -> None:
        self.show, self.lines, self.pending = show, [""], ""
        self.display = notebook_display() if show else None
        self.variables = {"TERM": "xterm"} if self.display else {}
        if not (self.display or show and sys.stderr.isatty()):
            self.reader, self.writer = os.pipe()
            return
        self.reader, self.writer = pty.openpty()
        columns, rows = (160, 40) if self.display else shutil.get_terminal_size()
        ioctl(self.writer, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        tty.setraw(self.writer)

    def __enter__(self) -> "Messages":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.reader)
        os.close(self.writer)

    def text(self) -> str:
        return "\n".join(self.lines).rstrip()

    def add(self, text: str) -> None:
        whole, escape, rest = (self.pending + text).rpartition("\x1b")
        is_cut = bool(escape) and not CONTROL.match(escape + rest)
        self.pending = escape + rest if is_cut else ""
        for part in CONTROL.split(whole if is_cut else whole + escape + rest):
            if part == "\n":
                self.lines = [*self.lines[-MOST_LINES:], ""]
            elif part == "\r":
                self.lines[-1] = ""
            elif not part.startswith("\x1b"):
                self.lines[-1] += part
            elif part.endswith("A"):
                self.lines = [*self.lines[: -1 - int(part[2:-1])], ""]
        if self.display:
            self.display.update({"text/plain": self.text()}, raw=True)
        elif self.show:
            print(text, end="", file=sys.stderr, flush=True)

    def follow(self, process: "subprocess.Popen[bytes]") -> None:
        """Until the process ends. Its descendants may keep the stream open for longer."""
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        while True:
            has_ended = process.poll() is not None
            if select.select([self.reader], [], [], 0.02)[0]:
                self.add(decode(os.read(self.reader, 1 << 16)))
            elif has_ended:
                return
