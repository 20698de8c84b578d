"""Digests of the product's own code. Comments, docstrings and blank lines do not count."""

import functools
import hashlib
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[2]
DECIDING = (
    "receiver",
    "otfs_sim/link",
    "otfs_sim/reception",
    "otfs_sim/scoring",
    "otfs_sim/scenario/access.py",
    "otfs_sim/studies/jobs.py",
    "otfs_sim/studies/access",
)
"""The folders and files whose code decides what a trial gives."""
REPORTING = ("otfs_sim/studies/access/study.py", "otfs_sim/studies/access/scores.py")
"""Those in the folders above that only ask for trials and tabulate them."""

# Parsing would add 0.2 s to every start, and give each version of Python another digest.
_LONG = r'"""(?:[^\\"]++|\\.|"(?!""))*+"""'
_SHORT = r'"(?:[^\\"]++|\\.)*+"'
_STRING = "|".join(form.replace('"', quote) for form in (_LONG, _SHORT) for quote in "\"'")
_PROSE = re.compile(rf"\n *r?{_LONG}(?= *[#\n])|#[^\n]*|({_STRING})", re.DOTALL)


def without_prose(source: str) -> list[str]:
    """The lines of code. A triple-quoted string that stands alone on its lines is taken for a docstring."""
    return [line.rstrip() for line in _PROSE.sub(r"\1", f"\n{source}\n").split("\n") if line.strip()]


def files_in(places: Iterable[str]) -> set[Path]:
    """Code, and the JSON tables that it reads."""
    paths = (path for place in places for path in (ROOT / place, *(ROOT / place).glob("**/*.*")))
    return {path for path in paths if path.suffix in (".py", ".json") and path.stem.isidentifier()}


@functools.cache
def trial_digest() -> str:
    """Of the code that decides trials. What is stored under it is good for as long as it stays the same."""
    return _digest(files_in(DECIDING) - files_in(REPORTING))


@functools.cache
def product_digest() -> str:
    """Of all the code."""
    return _digest(files_in(["receiver", "otfs_sim"]))


@functools.cache
def versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("otfs-sim", "numpy", "scipy", "numba")}
    return {"python": platform.python_version(), **packages, "code": trial_digest()}


def _digest(paths: set[Path]) -> str:
    parts = sorted((path.relative_to(ROOT).as_posix(), _file_digest(path)) for path in paths)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def _file_digest(path: Path) -> str:
    text = path.read_text("utf-8")
    return hashlib.sha256(("\n".join(without_prose(text)) if path.suffix == ".py" else text).encode()).hexdigest()
