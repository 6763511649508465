"""Runs tiletune and reads its JSON."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

Settings = dict[str, Any]  # a configuration or a shape
Row = dict[str, Any]


def program() -> str:
    """$TILETUNE_PROGRAM, or else the one in this bundle or checkout."""
    bundled = ROOT / "bin/tiletune"
    found = bundled if bundled.exists() else ROOT / "build/tiletune"
    return os.environ.get("TILETUNE_PROGRAM", str(found))


def tiletune(*arguments: str | int | Path) -> Any:
    command = [program(), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def export(campaign: str, header: Path, *options: str) -> None:
    subprocess.run([program(), "export", campaign, "-o", header, *options], check=True)


def fill_database(*arguments: str | int) -> None:
    """Stores made-up trials, as bench/synthetic/fill.c describes."""
    fill = Path(program()).resolve().with_name("fill-database")
    subprocess.run([fill, *map(str, arguments)], cwd=ROOT, check=True)


def read_spec(path: Path) -> dict[str, Any]:
    """One of this project's specs, whose comments are whole lines."""
    spec: dict[str, Any] = json.loads(re.sub(r"(?m)^ *//.*", "", path.read_text()))
    return spec


def as_option(settings: Settings) -> str:
    return ",".join(f"{key}={value}" for key, value in settings.items())


def from_option(text: str) -> Settings:
    pairs = (setting.partition("=") for setting in text.split(","))
    return {key: int(value) if value.isdigit() else value for key, _, value in pairs}
