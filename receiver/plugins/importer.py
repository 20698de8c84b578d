"""A plug-in's sources, imported from memory in whichever process needs them."""

import builtins
import importlib.util
import linecache
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from receiver.plugins.sources import Source, lineage, on_path

LOCK = threading.RLock()
"""Held while Python's or cloudpickle's tables of modules are changed."""


class Importer:
    """Serves sources as the modules of one private package.

    Each version of a plug-in has its own package. So an edit never meets a stale module, two plug-ins can each have
    a `model.py`, and a file called `signal.py` hides nothing from anyone else.
    """

    def __init__(self, package: str, sources: Sequence[Source]) -> None:
        self.package = package
        self.sources = {source.module: source for source in sources}
        self.asked: set[tuple[str, ...]] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not (source := self._source(name)):
            return None
        spec = ModuleSpec(name, self, is_package=source.is_package)  # type: ignore[arg-type]
        if source.is_package and source.module:  # its compiled modules stay on disk
            spec.submodule_search_locations = [str(Path(source.path).parent)]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = self._source(module.__name__)
        assert source
        _, path, text, _ = source
        # Tracebacks then quote the text that ran, even where the file is absent or has changed.
        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
        vars(module).update(__file__=path, __builtins__=vars(builtins) | {"__import__": self._import})
        exec(compile(text, path, "exec"), vars(module))

    def _source(self, name: str) -> Source | None:
        package, _, module = name.partition(".")
        if package != self.package:
            return None
        return self.sources.get(module) if module else Source("", "<plug-in>", "", True)

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """The import statement as the plug-in sees it: the user's modules come first, wherever they lie."""
        top = name.partition(".")[0]
        if not level:
            self._look_for(*lineage(name), *(f"{name}.{member}" for member in fromlist or ()))
        if level or top not in self.sources:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]

    def _look_for(self, *modules: str) -> None:
        """Only now, since the plug-in may have changed `sys.path`."""
        if (question := (*modules, *sys.path)) not in self.asked:
            self.asked.add(question)
            self.sources |= {source.module: source for source in on_path(modules, self.sources.values())}


def import_sources(package: str, sources: Sequence[Source]) -> ModuleType:
    """Import the first source, as a module of this private package."""
    import numba

    with LOCK:
        if not _importers(package):
            sys.meta_path.insert(0, Importer(package, sources))
        # Numba's cache records a function's module by name, so one made here would break the file's ordinary import.
        settings, cache = vars(numba.config), Path(sources[0].path).with_name("__pycache__") / package
        usual, settings["CACHE_DIR"] = settings["CACHE_DIR"], str(cache)
        try:
            return importlib.import_module(f"{package}.{sources[0].module}")
        finally:
            settings["CACHE_DIR"] = usual


def unload(package: str) -> list[Source]:
    """Forget a private package, and return all the sources that it came to hold."""
    with LOCK:
        importers = _importers(package)
        # A new list, since another thread may be part of the way through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder not in importers]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == package]:
            del sys.modules[name]
    return [source for importer in importers for source in importer.sources.values()]


def _importers(package: str) -> list[Any]:
    return [finder for finder in sys.meta_path if isinstance(finder, Importer) and finder.package == package]
