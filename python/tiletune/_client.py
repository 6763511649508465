"""`tiletune.Client`: the commands that speak to a fleet."""

import json
import os
from collections.abc import Mapping
from typing import Any

from tiletune._command import Connection
from tiletune._load import Operators, Source, load_through
from tiletune._results import Results, Row
from tiletune._tune import Kernel, as_operand


class Client:
    """Each method runs the command of its name, takes its options, and returns its JSON.

    What is not given comes from $TILETUNE_SERVER and $TILETUNE_TOKEN.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        token_file: str | os.PathLike[str] | None = None,
    ) -> None:
        # Every user of a machine can read a command line, so the token is not put in one.
        variables = {"TILETUNE_TOKEN": token} if token else {}
        self.connection = Connection({"server": server, "token_file": token_file}, variables)

    def submit(
        self, kernel: Kernel, example: Mapping[str, Any] | None = None, **options: Any
    ) -> str:
        """Takes a kernel as `tune` does, and returns the campaign's name at once."""
        if "wait" in options:
            raise TypeError("submit does not wait; pass the name that it returns to Client.wait")
        options["example"] = example
        with as_operand(kernel, options) as operand:
            return str(self.connection.json("submit", operand, **options)["name"])

    def wait(self, name: str, progress: bool = True) -> Results:
        """Follows a campaign to its end. Raises Error unless it succeeds."""
        options = {"wait": True, "json": True}
        printed, error = self.connection.attempt("status", [name], options, progress)
        if error:
            raise error
        return Results(name, self.connection, json.loads(printed))

    def results(self, name: str) -> Results:
        return Results(name, self.connection)

    def load(self, source: Source, *more: Source, max_error: float | None = None) -> Operators:
        """As `tiletune.load`, with the fleet's campaigns and releases."""
        return load_through(self.connection, (source, *more), max_error)

    def status(self, name: str) -> Row:
        return dict(self.connection.json("status", name))

    def campaigns(self) -> list[Row]:
        return list(self.connection.json("campaigns"))

    def workers(self) -> list[Row]:
        return list(self.connection.json("workers"))

    def releases(self) -> list[Row]:
        return list(self.connection.json("releases"))

    def release(self, release: str, *campaigns: str, **options: object) -> Row:
        return dict(self.connection.json("release", release, *campaigns, **options))

    def pause(self, name: str) -> None:
        self.connection.run("pause", name)

    def resume(self, name: str) -> None:
        self.connection.run("resume", name)

    def cancel(self, name: str) -> None:
        self.connection.run("cancel", name)

    def delete(self, name: str) -> None:
        self.connection.run("delete", name)
