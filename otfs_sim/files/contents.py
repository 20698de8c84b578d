"""A digest of the file or folder that a plug-in's option names."""

import os
from pathlib import Path

from receiver.errors import InputError
from receiver.plugins.inputs import file_digest, files_digest

MOST_FILES = 100_000


def contents_digest(path: Path) -> str:
    try:
        return files_digest(_files_in(path)) if path.is_dir() else file_digest(path)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


def _files_in(top: Path) -> list[Path]:
    """Without hidden files, caches and runs' folders, which change by themselves."""
    files: list[Path] = []
    visited: set[Path] = set()
    for place, folders, names in os.walk(top, followlinks=True):
        folder = Path(place)
        if folder.resolve() in visited or ("store.sqlite" in names and folder != top):
            folders.clear()
            continue
        visited.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        files += [folder / name for name in names if not name.startswith(".") and (folder / name).is_file()]
        if len(files) + len(visited) > MOST_FILES:
            raise InputError(f"{top} holds over {MOST_FILES:,} files, each of which would be read: name a smaller one")
    return files
