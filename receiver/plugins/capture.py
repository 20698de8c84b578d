"""A callable from the user's own session, in a form that any worker can load."""

import dis
import functools
import io
import linecache
import sys
from types import CodeType
from typing import Any

import cloudpickle

from receiver.plugins.importer import LOCK
from receiver.plugins.sources import Quotes, is_library, lineage


class _Pickler(cloudpickle.Pickler):
    """Notes where each line of code came from, since its pickle may not say, and what the code imports."""

    quotes: Quotes
    imports: set[str]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            path = value.co_filename
            for line in {line for *_, line in value.co_lines() if line}:
                self.quotes[value.co_name, line] = path, line, value.co_name, linecache.getline(path, line).strip()
            module = ""
            for instruction in dis.get_instructions(value):
                if instruction.opname == "IMPORT_NAME":
                    self.imports.update(lineage(module := instruction.argval))
                elif instruction.opname == "IMPORT_FROM":
                    self.imports.add(f"{module}.{instruction.argval}")
        if isinstance(value, functools._lru_cache_wrapper) and _is_own(sys.modules.get(value.__module__)):
            return _cached, (value.__wrapped__, value.cache_parameters())  # by name, it would hide its code
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _is_own(module: Any) -> bool:
    attributes = getattr(module, "__dict__", {})
    path = attributes.get("__file__")
    return attributes.get("__name__") == "__main__" or (isinstance(path, str) and not is_library(path))


def capture(target: Any) -> tuple[bytes, Quotes, tuple[str, ...]]:
    """Pickle it with the user's own modules by value: a worker may lack them, and an edit must show."""
    pickler = _Pickler(file := io.BytesIO())
    pickler.quotes, pickler.imports = {}, set()
    with LOCK:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for name, module in list(sys.modules.items()) if _is_own(module) and module.__name__ == name]
        own = [module for module in modules if module.__name__ not in registered]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickler.dump(target)
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue(), pickler.quotes, tuple(sorted(pickler.imports))
