"""`tiletune.apply`: what `tiletune run` does, from within a program."""

import atexit
import contextlib
import json
import os

from tiletune._command import LOCAL
from tiletune._errors import Error
from tiletune._triton.startup import when_triton_is_imported


def apply(
    table: str | os.PathLike[str],
    *,
    strict: bool = False,
    misses: str | os.PathLike[str] | None = None,
) -> None:
    """Has this process's Triton kernels use a table from `tiletune export --format triton`.

    Call it before their first launch. Where Triton would have to search, it warns and logs the call
    in the folder `misses`. With `strict`, it then raises NotTuned.
    """
    if os.environ.get("TILETUNE_TRITON"):  # `tiletune capture` or `tiletune run` is in charge
        return
    paths = [os.path.abspath(path) for path in (table, misses) if path is not None]
    settings = json.loads(LOCAL.run("internal", "triton-table", *paths))

    def write_specs() -> None:
        with contextlib.suppress(Error):  # the records stay, and the program must go on
            LOCAL.run("internal", "triton-misses", settings["misses"])

    def on_miss() -> None:
        write_specs()  # now, since a process may end without running its exit handlers
        atexit.unregister(write_specs)
        atexit.register(write_specs)  # for the final counts

    def start() -> None:
        from tiletune._triton.applying import Settings, start_applying

        start_applying(Settings(**settings, strict=strict, on_miss=on_miss))

    when_triton_is_imported(start)
