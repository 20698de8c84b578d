"""Named arrays from .npy, .npz and .mat (v4 to v7.3) files. Nothing is ever unpickled."""

import importlib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.lib import format as npy

from receiver.arrays import Array
from receiver.errors import InputError

# Each value is an array, something with `shape` and `toarray`, or words for something that is not numbers.
Variables = Iterator[tuple[str, Any]]
PICKLED = "Python objects, which are never unpickled"


@dataclass(frozen=True)
class ArrayFile:
    """A file's variables, shaped as their author saw them. A field of a MATLAB struct is named `struct.field`."""

    path: Path
    variables: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> "ArrayFile":
        reader = READERS.get(path.suffix.lower())
        if reader is None:
            raise InputError(f"{path} is not a file of arrays: its name must end in {', '.join(READERS)}")
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        with reading(path, " (in Octave, save with -v7)" if reader is _mat else ""):
            return cls(path, dict(reader(path)))

    def __contains__(self, name: str) -> bool:
        return name in self.variables

    def __getitem__(self, name: str) -> Array:
        """The variable as floats, real or complex. It may be a read-only map of the file, and may hold NaN."""
        array = self.stored(name)
        # MATLAB stores whole-number doubles as small integers, which would wrap around in arithmetic.
        return array if array.dtype.kind in "fc" else array.astype(float)

    def stored(self, name: str) -> Array:
        """The variable in the type that the file gives it."""
        if name not in self:
            raise InputError(f"{self.path} has no variable {name}; it holds {self.contents()}")
        value = self.variables[name]
        if isinstance(value, str):
            raise InputError(f"{name} in {self.path} is not an array of numbers: it is {value}")
        array: Array = value if isinstance(value, np.ndarray) else value.toarray()
        if array.size == 0:
            raise InputError(f"{name} in {self.path} is empty")
        return array

    def choose(self, usual: str, hint: str = "") -> str:
        """The usual name if the file has it, or else that of its only array of more than one number."""
        arrays = [name for name, value in self.variables.items() if np.prod(getattr(value, "shape", ())) > 1]
        if usual in self:
            return usual
        if len(arrays) == 1:
            return arrays[0]
        raise InputError(f"{self.path} has no variable {usual}; it holds {self.contents()}{hint}")

    def contents(self) -> str:
        described = {n: v if isinstance(v, str) else dimensions(v.shape) for n, v in self.variables.items()}
        return ", ".join(f"{name} ({words})" for name, words in described.items()) or "nothing"


def read_array(path: Path, usual: str) -> Array:
    """The variable of this usual name, or else the file's only array: in memory, and with every entry finite."""
    file = ArrayFile.open(path)
    name = file.choose(usual)
    return finite(np.array(file[name]), f"{name} in {path}")


def finite(array: Array, what: str) -> Array:
    bad = ~np.isfinite(array)
    if bad.any():
        raise InputError(f"{what} has NaN or infinite values: {bad.sum()} of {bad.size}")
    return array


def dimensions(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape or (1,)))


def import_extra(module: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"{purpose} needs {module}: pip install '.[recordings]' in the checkout") from error


@contextmanager
def reading(path: Path, hint: str = "") -> Iterator[None]:
    """Turn the dozen kinds of error that the libraries raise on a damaged file into one."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:
        raise InputError(f"{path} is cut off, damaged or not a {path.suffix} file{hint}: {error}") from error


def _numbers(array: Array) -> Array | str:
    if array.dtype.kind in "biufc":
        return array
    return {"U": "text", "S": "text", "O": "a cell array"}.get(array.dtype.kind, "an array of structs")


def _npy(path: Path) -> Variables:
    try:
        yield path.stem, _numbers(npy.open_memmap(path, mode="r"))
    except ValueError as error:
        if "Python objects" not in str(error):
            raise
        yield path.stem, PICKLED


@dataclass(frozen=True)
class _Member:
    """An array of an .npz file, left on disk until it is asked for."""

    path: Path
    name: str
    shape: tuple[int, ...]

    def toarray(self) -> Array:
        with reading(self.path), zipfile.ZipFile(self.path) as archive, archive.open(self.name) as stream:
            return npy.read_array(stream, allow_pickle=False)


def _npz(path: Path) -> Variables:
    with zipfile.ZipFile(path) as archive:
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as stream:
                header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
                shape, _, dtype = header(stream)
            words = PICKLED if dtype.hasobject else _numbers(np.empty(0, dtype))
            yield member.removesuffix(".npy"), words if isinstance(words, str) else _Member(path, member, shape)


def _mat(path: Path) -> Variables:
    import scipy.io

    with path.open("rb") as stream:
        if scipy.io.matlab.matfile_version(stream)[0] == 2:
            with import_extra("h5py", f"reading the v7.3 file {path}").File(path, "r") as file:
                yield from _hdf5_fields(file)
        else:
            yield from _mat_fields({n: v for n, v in scipy.io.loadmat(stream).items() if not n.startswith("__")})


def _mat_fields(fields: dict[str, Any], prefix: str = "") -> Variables:
    for name, value in fields.items():
        if not isinstance(value, np.ndarray):
            yield prefix + name, value
        elif value.dtype.names and value.size == 1:
            yield from _mat_fields(dict(zip(value.dtype.names, value.item(), strict=True)), f"{prefix}{name}.")
        else:
            yield prefix + name, _numbers(value)


def _hdf5_fields(group: Any, prefix: str = "") -> Variables:
    import scipy.sparse

    for name, node in group.items():
        if name.startswith("#"):  # MATLAB's own bookkeeping
            continue
        kind = np.asarray(node.attrs.get("MATLAB_class", "double")).astype(str).item()
        if "MATLAB_sparse" in node.attrs:
            starts = node["jc"][()]
            entries, rows = (_hdf5_values(node["data"]), node["ir"][()]) if "data" in node else ([], [])
            shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
            matrix = scipy.sparse.csc_array((entries, rows, starts), shape)
            matrix.check_format()
            yield prefix + name, matrix
        elif not hasattr(node, "dtype"):
            yield from _hdf5_fields(node, f"{prefix}{name}.")
        elif kind == "char" or "MATLAB_object_decode" in node.attrs:
            yield prefix + name, "text" if kind == "char" else f"a MATLAB {kind}"
        elif node.attrs.get("MATLAB_empty"):
            yield prefix + name, np.empty((0, 0))
        else:
            yield prefix + name, _numbers(_hdf5_values(node).T)  # MATLAB is column-major


def _hdf5_values(dataset: Any) -> Array:
    values = np.asarray(dataset[()])
    return values["real"] + 1j * values["imag"] if values.dtype.names == ("real", "imag") else values


READERS = {".npy": _npy, ".npz": _npz, ".mat": _mat}
