"""Runs the program's commands."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tiletune._errors import Error
from tiletune._program import environment, program
from tiletune._progress import Messages

DURATIONS = ("time", "deadline", "pace")  # a number is in seconds


def as_text(value: object) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{key}={as_text(item)}" for key, item in value.items())
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_options(options: Mapping[str, object]) -> list[str]:
    """`max_error=0.1` is --max-error=0.1, True is a flag, and a list repeats the option."""
    words = []
    for name, given in options.items():
        option = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                words.append(option)
            elif value is not None and value is not False:
                unit = "s" if name in DURATIONS and isinstance(value, int | float) else ""
                words.append(f"{option}={as_text(value)}{unit}")
    return words


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Ctrl-C has usually reached it too, and a second signal would hurry it."""
    try:
        process.wait(1)
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)
        process.wait()


@dataclass(frozen=True)
class Connection:
    """Where campaigns are: the options and variables that name a server or a database."""

    options: Mapping[str, object] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def attempt(
        self, command: str, operands: list[object], options: Mapping[str, object], show: bool
    ) -> tuple[str, Error | None]:
        """Gives what the command printed, and its failure if it failed."""
        words = [str(program()), command, *as_options({**self.options, **options})]
        if any(str(operand).startswith("-") for operand in operands):
            words.append("--")
        with tempfile.TemporaryFile() as output, Messages(show) as messages:
            process = subprocess.Popen(
                [*words, *map(str, operands)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=messages.writer,
                env=environment() | messages.variables | dict(self.variables),
            )
            try:
                messages.follow(process)
            except BaseException:
                stop(process)
                raise
            output.seek(0)
            printed = os.fsdecode(output.read())
        status = process.returncode if process.returncode >= 0 else 128 - process.returncode
        return printed, Error(messages.text(), status) if status else None

    def run(self, command: str, /, *operands: object, **options: object) -> str:
        printed, error = self.attempt(command, [*operands], options, show=False)
        if error:
            raise error
        return printed

    def json(self, command: str, /, *operands: object, **options: object) -> Any:
        return json.loads(self.run(command, *operands, json=True, **options))


LOCAL = Connection()  # whatever the environment names
