"""A plug-in as a value: it can be hashed, stored and sent to a worker without running any of its code."""

import functools
import hashlib
import importlib
import pickle
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from receiver.errors import InputError, suggestion
from receiver.plugins import importer, inputs, sources
from receiver.plugins.sources import Quotes, Source


def is_plugin(text: str) -> bool:
    """Whether a detector's type names a plug-in, however wrongly, and not a built-in."""
    return ":" in text or text.endswith(".py")


@dataclass(frozen=True)
class Plugin:
    name: str
    """As the user wrote it, for messages."""
    digest: str
    """Changes whenever its code or that of the modules beside it does. Once `settled`, with all else that it reads."""
    spec: str | None = None
    """A name that finds it from any folder. None for a callable."""
    code: tuple[Source, ...] = field(default=(), repr=False, compare=False)
    """Its module, then the local ones that it imports. Empty for a callable or an installed package."""
    pickled: bytes = field(default=b"", repr=False, compare=False)
    quotes: Quotes = field(default_factory=dict, repr=False, compare=False)
    imports: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """The modules that a callable imports only when it is called."""
    opened: set[Path] | None = field(default=None, repr=False, compare=False)
    """While it is `watched`: the files that its code has read."""

    @classmethod
    def locate(cls, spec: Any, folder: Path = Path()) -> "Plugin":
        """Read FILE.py:NAME or module:NAME, relative to the folder, or capture a callable. Nothing is imported."""
        if isinstance(spec, Plugin):
            return spec
        if not isinstance(spec, str):
            return cls._of_callable(spec)
        place, _, attribute = spec.rpartition(":")
        if not place or not all(part.isidentifier() for part in attribute.split(".")):
            raise InputError(f"plug-in {spec}: write it as FILE.py:NAME or module:NAME, such as mine.py:denoise")
        try:
            code = (
                _read_file(folder / Path(place).expanduser()) if place.endswith(".py") else _read_module(place, folder)
            )
        except (OSError, ImportError, SyntaxError, ValueError, RuntimeError) as error:
            raise InputError(f"plug-in {spec}: {error}") from None
        contents = [attribute, code[0].text, *((source.module, source.text) for source in code[1:])]
        digest = hashlib.sha256(repr(contents).encode()).hexdigest()
        if not place.endswith(".py") and sources.is_library(code[0].path):
            return cls(spec, digest, spec)
        return cls(spec, digest, f"{code[0].path}:{attribute}", code)

    @classmethod
    def _of_callable(cls, target: Any) -> "Plugin":
        from receiver.plugins.capture import capture  # Reading a scenario file never needs cloudpickle.

        if not callable(target) and not hasattr(target, "detect"):
            raise InputError(f"a detector is a name, a function or a class, not {target!r:.60}")
        name = getattr(target, "__name__", type(target).__name__).strip("<>")
        try:
            pickled, quotes, imports = capture(target)
        except Exception as error:
            raise InputError(f"plug-in {name}: it cannot be sent to a worker: {error}") from error
        return cls(name, hashlib.sha256(pickled).hexdigest(), pickled=pickled, quotes=quotes, imports=imports)

    @contextmanager
    def watched(self) -> Iterator["Plugin"]:
        """A twin that is imported afresh, and notes the files that it reads."""
        twin = replace(self, opened=set())
        with importer.LOCK:
            inputs.forget_imports(source.module for source in sources.on_path(self.imports))
            try:
                yield twin
            finally:
                importer.unload(twin.package)

    def settled(self, files: Iterable[Path]) -> "Plugin":
        """A watched twin that has run, with a digest that covers these files and all the user's modules it imports."""
        known = importer.unload(self.package) or self.code
        wanted = [*self.imports, *(name for source in known for name in sources.imports(source))]
        further = sorted(set(sources.on_path(wanted, known)) - set(self.code))
        paths = inputs.users_files(files) - {Path(source.path).resolve() for source in (*self.code, *further)}
        if not further and not paths:
            return replace(self, opened=None)
        contents = self.digest, [(source.module, source.text) for source in further], inputs.files_digest(paths)
        digest = hashlib.sha256(repr(contents).encode()).hexdigest()
        return replace(self, digest=digest, code=self.code and (*self.code, *further), opened=None)

    @property
    def package(self) -> str:
        """The private one that holds its modules. Paths count, since twin files may differ through `__file__`."""
        return (
            "_plugin_" + hashlib.sha256(repr((self.code, self.digest, self.opened is None)).encode()).hexdigest()[:16]
        )

    def load(self) -> Any:
        """Run the user's module, once a process, and return the function or class."""
        with self.blamed():
            if self.spec is None:
                return pickle.loads(self.pickled)
            place, _, attribute = self.spec.rpartition(":")
            module = importer.import_sources(self.package, self.code) if self.code else importlib.import_module(place)
        try:
            return functools.reduce(getattr, attribute.split("."), module)
        except AttributeError:
            known = [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
            hint = suggestion(attribute, known) if known else "it defines no function or class"
            raise self.fault(f"its module has no {attribute}; {hint}") from None

    def fault(self, problem: str) -> InputError:
        return InputError(f"plug-in {self.name}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn whatever the user's code raises into an error that names the plug-in and quotes the user's line."""
        try:
            with inputs.noting(self.opened):
                yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [f for f in frames if not sources.is_library(f.filename) and not f.filename.startswith("<frozen")]
            where = "".join(traceback.format_list([self.quotes.get((f.name, f.lineno), f) for f in own[-1:]])).rstrip()
            if isinstance(error, SyntaxError):
                where = "".join(traceback.format_exception_only(error)[:-1]).rstrip()
            raise self.fault(f"raised {type(error).__name__}: {error}\n{where}".rstrip()) from error


def _read_file(path: Path) -> tuple[Source, ...]:
    path = path.resolve()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    script = sources.gather(sources.read("__plugin__", path), path.parent)
    root = next((folder for folder in path.parents if not (folder / "__init__.py").is_file()), path.parent)
    if root == path.parent:
        return script
    # Inside a package it keeps its dotted name, unless it imports its neighbours as a script does.
    module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    member = sources.gather(sources.read(module, path), root)
    return member if {source.path for source in script} <= {source.path for source in member} else script


def _read_module(module: str, folder: Path) -> tuple[Source, ...]:
    root = folder.resolve()
    if not (first := sources.find(module, root)):
        root = sources.root_of(module) or root
        if not (first := sources.find(module, root)):
            raise ModuleNotFoundError(f"there is no module {module} in {folder.resolve()} or on Python's path")
    if sources.is_library(first.path):
        return (first,)
    return sources.gather(first, root)
