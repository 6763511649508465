"""What the package's tests share."""

import contextlib
import functools
import os
import subprocess
from pathlib import Path
from unittest import mock

import tiletune
from tiletune._program import program

ROOT = Path(__file__).resolve().parent.parent.parent
FIXTURES = ROOT / "tests/fixtures/operators"


class Skip(Exception):
    pass


@contextlib.contextmanager
def raises(kind, *texts):
    try:
        yield
    except kind as error:
        assert all(text in str(error) for text in texts), f"{texts} are not all in: {error}"
    else:
        raise AssertionError(f"no {kind.__name__} with {texts}")


def variables(**values):
    return mock.patch.dict(os.environ, values)


def command(*words, **options):
    return subprocess.run([program(), *words], capture_output=True, text=True, **options)


@contextlib.contextmanager
def background(*words, **options):
    process = subprocess.Popen([program(), *words], text=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.communicate()


@contextlib.contextmanager
def held_database():
    """Each command would otherwise start and stop PostgreSQL."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with background("dashboard", "--no-browser", "--port=0", **streams) as dashboard:
        assert dashboard.stdout.readline(), "the dashboard did not start"
        yield


@functools.cache
def tuned(name):
    kernel, shape = {
        "saxpy": (ROOT / "examples/saxpy", {"n": 4099}),
        "attention_cpu": ("attention_cpu", {"length": 64}),
        "power": (FIXTURES / "forward.json", None),
        "normalise": (FIXTURES / "normalise.json", None),
        "normalise_backward": (FIXTURES / "normalise_backward.json", None),
        "power_backward": (FIXTURES / "backward.json", None),
        "energy": (FIXTURES / "energy.json", None),
        "energy_backward": (FIXTURES / "energy_backward.json", None),
    }[name]
    return tiletune.tune(kernel, name=name, shape=shape, trials=1, progress=False)


@functools.cache
def operators(*names):
    return tiletune.load(*map(tuned, names))
