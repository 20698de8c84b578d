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

MOST_BYTES = 2_000_000_000
APART_BYTES = 100_000
"""An array this large has a file of its own, named by its contents, since a sweep's points mostly share it."""
_OURS = "otfs-sim-" + "[0-9a-f]" * 32 + ".*"
"""The folder may hold others' files too."""


def folder() -> Path:
    named = os.environ.get("OTFS_SIM_CACHE")
    return Path(named).expanduser() if named else platformdirs.user_cache_path("otfs-sim")


def cached(key: str, compute: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """What `compute` gives, now or earlier. `key` is 32 hexadecimal digits that stand for all that decides it."""
    if (arrays := _fetch(key)) is not None:
        return arrays
    # In C order, as they will be read, since their layout in memory can change a rounding.
    arrays = {name: np.array(array, order="C") for name, array in compute().items()}
    entry = {}
    for name, array in arrays.items():
        if array.nbytes < APART_BYTES:
            entry[name] = array
        else:
            entry[f"@{name}"] = np.array(part := digest({"": array}))
            _write(part, {"array": array})
    if entry:
        _write(key, entry)
    return arrays


def digest(arrays: Mapping[str, Any]) -> str:
    whole = hashlib.sha256(repr([(name, array.shape, array.dtype.str) for name, array in arrays.items()]).encode())
    for array in arrays.values():
        whole.update(array.tobytes())
    return whole.hexdigest()[:32]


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


def _fetch(key: str) -> dict[str, Any] | None:
    if (entry := _read(key)) is None:
        return None
    arrays = {}
    for name, array in entry.items():
        if (part := _read(str(array)) if name.startswith("@") else {"array": array}) is None:
            return None
        arrays[name.removeprefix("@")] = part["array"]
    return arrays


def _path(key: str) -> Path:
    return folder() / f"otfs-sim-{key}.npz"


def _seal(key: str, contents: bytes | memoryview) -> bytes:
    """It follows the archive. ZIP's own checksums leave out the list of names."""
    return hashlib.sha256(key.encode() + hashlib.sha256(contents).digest()).digest()


def _read(key: str) -> dict[str, Any] | None:
    try:
        sealed = _path(key).read_bytes()
    except OSError:
        return None
    if sealed[-32:] != _seal(key, memoryview(sealed)[:-32]):
        return None
    with suppress(OSError):
        os.utime(_path(key))
    return dict(np.load(io.BytesIO(sealed), allow_pickle=False))


def _write(key: str, arrays: Mapping[str, Any]) -> None:
    """Under a name of its own first, so that no run reads half of it."""
    if sum(array.nbytes for array in arrays.values()) > MOST_BYTES / 2 or _read(key):
        return
    np.savez(buffer := io.BytesIO(), **arrays)
    buffer.write(_seal(key, buffer.getvalue()))
    draft = _path(key).with_suffix(f".{uuid.uuid4().hex}")
    with suppress(OSError):
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(buffer.getbuffer())
            draft.replace(_path(key))
        finally:
            draft.unlink(missing_ok=True)
        trim(MOST_BYTES)
