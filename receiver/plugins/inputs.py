"""The files that a plug-in's code reads, as Python's audit events report them."""

import functools
import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from receiver.plugins.sources import is_library

SYSTEM = "/proc", "/sys", "/dev"

_opened: ContextVar[set[Path] | None] = ContextVar("opened", default=None)
_imported: set[str] = set()


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (opened := _opened.get()) is not None:
        name, _, flags = arguments
        if not isinstance(name, int) and not flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND):
            opened.add(Path(os.fsdecode(name)).absolute())


@functools.cache
def _install() -> None:
    sys.addaudithook(_hear)


@contextmanager
def noting(opened: set[Path] | None) -> Iterator[None]:
    """Add to the set each file that this thread opens for reading."""
    if opened is None:
        yield
        return
    _install()
    token, before = _opened.set(opened), set(sys.modules)
    try:
        yield
    finally:
        _opened.reset(token)
        new = set(sys.modules) - before
        loaded = ((name, getattr(sys.modules.get(name), "__dict__", {}).get("__file__")) for name in new)
        _imported.update(name for name, path in loaded if path and not is_library(path))


def forget_imports(modules: Iterable[str]) -> None:
    """Drop these modules, and the user's that were first imported while noting, so that they are read again."""
    _imported.update(modules)
    while _imported:
        sys.modules.pop(_imported.pop(), None)


def users_files(opened: Iterable[Path]) -> set[Path]:
    """Without those of Python, the system and compilers' caches. Bytecode stands for its source."""
    paths = (Path(importlib.util.source_from_cache(path)) if _is_bytecode(path) else path for path in opened)
    return {
        path.resolve()
        for path in paths
        if not (is_library(str(path)) or "__pycache__" in path.parts or any(map(path.is_relative_to, SYSTEM)))
        and os.access(path, os.R_OK)
        and path.is_file()
    }


def _is_bytecode(path: Path) -> bool:
    return path.parent.name == "__pycache__" and path.name.endswith(f".{sys.implementation.cache_tag}.pyc")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    """Of their contents and their places among themselves, so that it is the same once they have moved together."""
    paths = sorted(paths)
    root = os.path.commonpath(paths) if len({path.anchor for path in paths}) == 1 else ""
    listing = [(str(path).removeprefix(root), file_digest(path)) for path in paths]
    return hashlib.sha256(repr(listing).encode()).hexdigest()
