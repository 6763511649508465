"""Finds the program and its runtime library, and the environment that they run in."""

import os
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
RUNTIME = "libtiletune-runtime.so"


def program() -> Path:
    """The one in this wheel, or else in the bundle or checkout that holds this package."""
    tree = PACKAGE.parent.parent
    named = [Path(path) for path in [os.environ.get("TILETUNE_PROGRAM")] if path]
    places = [
        PACKAGE / "_root/bin/tiletune",
        *named,
        tree / "bin/tiletune",
        tree / "build/tiletune",
    ]
    for path in places:
        if path.is_file():
            return path
    raise FileNotFoundError(f'the program is not at "{places[-1]}"; run make, or `pip install .`')


def runtime_library() -> Path:
    folder = program().parent
    return folder / RUNTIME if (folder / RUNTIME).exists() else folder.parent / "lib" / RUNTIME


def nvrtc_of_wheels() -> Path | None:
    """NVIDIA's wheels, which PyTorch installs, have one layout for CUDA 13 and another for 12."""
    for name in ("cu13/lib/libnvrtc.so.13", "cuda_nvrtc/lib/libnvrtc.so.12"):
        for folder in sys.path:
            if (path := Path(folder, "nvidia", name)).is_file():
                return path.absolute()
    return None


def postgres_within_reach() -> Path | None:
    """Root's database runs as another user, who cannot enter a folder such as /root."""
    own = PACKAGE / "_root/postgres"
    if os.geteuid() or not own.exists():
        return None
    if all(folder.stat().st_mode & 0o001 for folder in (own, *own.parents)):
        return None
    copy = Path("/var/cache/tiletune-postgres", (own / "digest").read_text().strip())
    if not copy.exists():
        from tiletune._postgres import copy_postgres

        try:
            copy_postgres(own, copy)
        except OSError:
            return None  # not every command needs it, and one that does will say what is wrong
    return next(copy.glob("tiletune/_root/postgres/lib/postgresql/*/bin"))


def environment() -> dict[str, str]:
    """Has the program use this Python and its packages, unless the user has named others."""
    variables = dict(os.environ)
    if not variables.get("TILETUNE_PYTHON"):
        variables["TILETUNE_PYTHON"] = sys.executable
    toolkits = filter(None, map(variables.get, ("CUDA_HOME", "CUDA_PATH")))
    is_named = variables.get("TILETUNE_NVRTC") or any(
        any(Path(toolkit).glob("lib64/libnvrtc.so*")) for toolkit in toolkits
    )
    if not is_named and (nvrtc := nvrtc_of_wheels()):
        variables["TILETUNE_NVRTC"] = str(nvrtc)
    if postgres := postgres_within_reach():
        variables["PATH"] = os.pathsep.join([variables.get("PATH", os.defpath), str(postgres)])
    return variables
