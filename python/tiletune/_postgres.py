"""Copies the wheel's PostgreSQL to where an unprivileged user can run it."""

import shutil
import tempfile
from pathlib import Path


def copy_postgres(own: Path, copy: Path) -> None:
    """The programs find their libraries by relative paths, so the copy keeps the wheel's layout."""
    packages = own.parents[2]
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.parent.chmod(0o755)
    with tempfile.TemporaryDirectory(dir=copy.parent) as folder:
        draft = Path(folder, "draft")
        for part in (own, *packages.glob("tiletune.libs")):
            shutil.copytree(part, draft / part.relative_to(packages))
        for path in (draft, *draft.rglob("*")):
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
        try:
            draft.rename(copy)
        except OSError:
            if not copy.exists():  # or else another process was first
                raise
