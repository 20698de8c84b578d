"""A plug-in's source text, gathered without running it."""

import ast
import functools
import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

PRODUCT = ("receiver", "otfs_sim")
LIBRARIES: tuple[str | Path, ...] = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
    *(Path(__file__).parents[2] / package for package in PRODUCT),
)

Quotes = dict[tuple[str, int | None], tuple[str, int, str, str]]
"""Traceback entries (file, line, function, text), by function and line."""


class Source(NamedTuple):
    module: str
    path: str
    text: str
    is_package: bool


def is_library(path: str) -> bool:
    """Whether a file belongs to Python or an installed package, which every worker has, and not to the user."""
    place = Path(path)
    if any(map(place.is_relative_to, LIBRARIES)) or not {"site-packages", "dist-packages"}.isdisjoint(place.parts):
        return True
    return any(place.relative_to(root).parts[0] in _installed(root) for root in place.parents if str(root) in sys.path)


@functools.cache
def _installed(folder: Path) -> set[str]:
    """Packages may be installed into any folder on Python's path, where each has a record of its files."""
    lines = (line for record in folder.glob("*.dist-info/RECORD") for line in record.read_text("utf-8").splitlines())
    return {re.split("[/,]", line)[0] for line in lines}


def read(module: str, path: Path) -> Source:
    return Source(module, str(path), importlib.util.decode_source(path.read_bytes()), path.name == "__init__.py")


def find(module: str, folder: Path) -> Source | None:
    """The source of a dotted module under a folder, if it is there."""
    place = folder.joinpath(*module.split("."))
    for path in (place / "__init__.py", place.with_suffix(".py")):
        if path.is_file():
            return read(module, path)
    return Source(module, str(place / "__init__.py"), "", True) if place.is_dir() else None


def gather(first: Source, folder: Path) -> tuple[Source, ...]:
    """A module, followed by all those under the folder that it imports, directly or not."""
    found = {first.module: first}
    waiting = [first]
    while waiting:
        importer = waiting.pop()
        for name in imports(importer):
            if name in found or name.partition(".")[0] in PRODUCT:
                continue
            # `import signal`, inside signal.py, means the library.
            if (source := find(name, folder)) and source.path != importer.path:
                found[name] = source
                waiting.append(source)
    return _with_code(found)


def root_of(module: str) -> Path | None:
    """The folder from which Python would import it. Looking up a top-level name imports nothing."""
    try:
        top = importlib.util.find_spec(module.partition(".")[0])
    except (ImportError, ValueError):
        return None
    places = [*(top.submodule_search_locations or [str(top.origin)] * top.has_location)] if top else []
    return Path(places[0]).parent if places else None


def on_path(modules: Iterable[str], known: Iterable[Source] = ()) -> tuple[Source, ...]:
    """The known sources, then those of these modules and all that they import which are the user's own."""
    found = {source.module: source for source in known}
    waiting, tried = list(modules), set(found)
    paths = {source.path for source in found.values()}
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in tried or top in (*PRODUCT, "__main__"):
            continue
        tried.add(name)
        root = _root(found[top]) if top in found else root_of(top)
        # `import signal`, inside signal.py, means the library.
        source = find(name, root) if root and not is_library(str(root / top)) else None
        if source and source.path not in paths and not is_library(source.path):
            found[name] = source
            waiting += imports(source)
    return _with_code(found)


def _root(top: Source) -> Path:
    return Path(top.path).parents[top.is_package]


def _with_code(found: dict[str, Source]) -> tuple[Source, ...]:
    """A folder that merely shares its name with a library holds none of the code that was asked for."""
    files = [name for name, source in found.items() if source.text or Path(source.path).is_file()]
    return tuple(source for name, source in found.items() if any(name in lineage(file) for file in files))


def lineage(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: depth + 1]) for depth in range(len(parts))]


def imports(source: Source) -> Iterator[str]:
    """Every module that importing this one may load."""
    yield from lineage(source.module)
    try:
        tree = ast.parse(source.text)
    except (SyntaxError, ValueError):
        return  # Importing it reports this, with the line.
    package = source.module.split(".")[: None if source.is_package else -1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from lineage(alias.name)
        elif isinstance(node, ast.ImportFrom):
            parent = package[: len(package) + 1 - node.level] if node.level else []
            for alias in node.names:
                yield from lineage(".".join(filter(None, [*parent, node.module, alias.name])))
