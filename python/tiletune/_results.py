"""A campaign's results."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tiletune._command import Connection

Row = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Results:
    """Rows have the keys of `tiletune results --json`."""

    name: str
    connection: Connection
    summary: Row | None = None  # as `tune --json` prints it

    @cached_property
    def trials(self) -> list[Row]:
        """A row for each configuration, shape and device."""
        rows: list[Row] = self.connection.json("results", self.name)
        return rows

    @cached_property
    def best(self) -> list[Row]:
        """The winner of each shape and device that has one."""
        if self.summary and "best" in self.summary:
            return list(self.summary["best"])
        winners: dict[int, Row] = {}
        for row in json.loads(self.connection.run("export", self.name, format="json"))["rows"]:
            winners.setdefault(row["target"], row)
        return list(winners.values())

    def to_dataframe(self) -> Any:
        """The trials in pandas, with columns such as `shape.n` and `config.TILE`."""
        import pandas

        return pandas.json_normalize(
            [{key: row[key] for key in row if key != "details"} for row in self.trials]
        )

    def export(
        self, path: str | os.PathLike[str], format: str = "operators", **options: object
    ) -> None:
        """Takes the options of `tiletune export`."""
        self.connection.run("export", self.name, format=format, output=path, **options)

    def __repr__(self) -> str:
        return f"<tiletune results of {self.name!r}>"
