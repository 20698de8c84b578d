"""Files that appear whole or not at all, and never in place of an input."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from receiver.errors import InputError

SCRATCH = ".otfs-sim-"


def output_path(name: str | Path, option: str, suffixes: Collection[str], inputs: Iterable[Path]) -> Path:
    """The path that an option names, once it is known to be safe to write."""
    path = Path(name).expanduser()
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{option} would overwrite {path}, which is an input: choose another name")
    if path.suffix not in suffixes:
        raise InputError(f"{option} {path}: the name must end in {' or '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"{option} {path} is a folder")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"{option} {path}: {parent} is not a folder that can be written to")
    return path


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=parent) as scratch:
        yield Path(scratch)


def remove_scratch(parent: Path) -> None:
    """What killed runs have left."""
    for folder in parent.glob(f"{SCRATCH}*/"):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def drafts(*paths: Path) -> Iterator[Path]:
    """A scratch folder. If all goes well, its files of the same names then replace these siblings, in this order."""
    with scratch_folder(paths[0].parent) as scratch:
        yield scratch
        for path in paths:
            with (scratch / path.name).open("r+b") as file:
                os.fsync(file.fileno())
        for path in paths:
            (scratch / path.name).replace(path)


def write_whole(path: Path, contents: bytes) -> None:
    """A kill or a full disk leaves either the old file or the new."""
    with drafts(path) as scratch:
        (scratch / path.name).write_bytes(contents)
