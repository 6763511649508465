"""Python imports this as it starts, in every process of a command under `capture` or `run`."""

import importlib
import os
import sys


def main() -> None:
    importlib.import_module("_tiletune._triton.startup").start_from_environment()

    # The machine may have a sitecustomize of its own, which this one hides.
    own, folder = sys.modules.pop(__name__), os.path.dirname(__file__)
    path, sys.path = sys.path, [entry for entry in sys.path if entry != folder]
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.path.insert(min(path.index(folder), len(sys.path)), folder)
        sys.modules.setdefault(__name__, own)


main()
