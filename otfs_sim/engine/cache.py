"""Named arrays that are slow to work out, kept on disk for all of a user's runs. Losing them costs only time."""

import hashlib
import io
import os
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

MOST_BYTES = 500_000_000
_OURS = "otfs-sim-" + "[0-9a-f]" * 32 + ".*"
"""The folder may hold others' files too."""


def folder() -> Path:
    named = os.environ.get("OTFS_SIM_CACHE")
    return Path(named).expanduser() if named else platformdirs.user_cache_path("otfs-sim")


def cached(key: str, compute: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """What `compute` gives, now or earlier. `key` is 32 hexadecimal digits that stand for all that decides it."""
    path = folder() / f"otfs-sim-{key}.npz"
    if not (contents := _read(path)):
        if not (arrays := compute()):
            return {}
        np.savez(buffer := io.BytesIO(), **arrays)
        _write(path, contents := buffer.getvalue())
    # New arrays are read back too, so that their layout in memory, and with it every rounding, is the same.
    return dict(np.load(io.BytesIO(contents), allow_pickle=False))


def entries() -> dict[Path, int]:
    """Each file's size, the one used last first."""
    found = {}
    with suppress(OSError):
        for path in folder().glob(_OURS):
            with suppress(OSError):  # another run may have removed it
                found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda path: -found[path].st_mtime_ns)}


def trim(most_bytes: int) -> None:
    """Remove those longest unused."""
    total = 0
    for path, size in entries().items():
        total += max(size, 1)
        if total > most_bytes:
            path.unlink(missing_ok=True)


def _seal(path: Path, contents: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + contents).digest()


def _read(path: Path) -> bytes | None:
    try:
        sealed = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return sealed[:-32] if sealed[-32:] == _seal(path, sealed[:-32]) else None


def _write(path: Path, contents: bytes) -> None:
    """Under a name of its own first, so that no run reads half of it."""
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(contents + _seal(path, contents))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        trim(MOST_BYTES)
