"""Prints, as a last line of JSON, what tiletune must know of this Python."""

import json
import os
import platform
import site
import sys
import sysconfig
from importlib import metadata

if sys.hexversion < 0x030A0000:
    sys.exit(f"Python {platform.python_version()} is too old; kernels need 3.10 or later")


def description() -> str:
    parts = [f"Python {platform.python_version()}"]
    for package in ("numpy", "torch", "triton"):
        try:
            parts.append(f"{package} {metadata.version(package)}")
        except metadata.PackageNotFoundError:
            continue
    return ", ".join(parts)


def shared_library() -> str | None:
    """A Python that is linked statically may still have one beside it."""
    setting = sysconfig.get_config_var
    name = f"libpython{setting('LDVERSION')}.so.1.0"
    folders = [f"{sys.base_prefix}/lib", f"{sys.base_prefix}/lib64", setting("LIBDIR")]
    folders.append(f"{sys.base_prefix}/lib/{setting('MULTIARCH')}")
    return next(filter(os.path.isfile, (f"{folder}/{name}" for folder in folders)), None)


def paths() -> list[str]:
    """Not whole prefixes, one of which may be a home."""
    parts = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
    within = [f"{prefix}/{part}" for prefix in (sys.prefix, sys.base_prefix) for part in parts]
    return within + [path for path in sys.path if os.path.isabs(path) and path != "/"]


if __name__ == "__main__":
    found = {
        "description": description(),
        "executable": sys.executable,
        "library": shared_library(),
        "user_base": site.getuserbase(),
        "paths": paths(),
    }
    print("\n" + json.dumps(found), end="")
