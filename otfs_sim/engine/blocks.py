"""A block of trials as bytes. Nothing is pickled, so another person's store is safe to open."""

import functools
import io
import zlib
from typing import Any, NamedTuple

import numpy as np

from receiver.arrays import Array


class Block(NamedTuple):
    """Each part is a structured array, as a .npy file in a zlib stream."""

    records: bytes
    """A row for each trial."""
    details: bytes | None = None
    """Any number of rows. No study reads them, so they are kept apart."""

    @classmethod
    def of(cls, records: Array, details: Array | None = None) -> "Block":
        # Details are mostly measured floats, which take long to compress and hardly shrink.
        return cls(_encode(records, 1), None if details is None else _encode(details, 0))


def _encode(records: Array, level: int) -> bytes:
    return zlib.compress(_header(records.dtype, len(records)) + records.tobytes(), level)


@functools.lru_cache(64)
def _header(dtype: np.dtype[Any], rows: int) -> bytes:
    buffer, layout = io.BytesIO(), {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False}
    np.lib.format.write_array_header_2_0(buffer, layout | {"shape": (rows,)})
    return buffer.getvalue()


def decode(parts: list[bytes]) -> Array:
    """The same part of some blocks of one job, joined. Parsing each one's header would take longer than the rest."""
    files = [zlib.decompress(part) for part in parts]
    start = files[0].index(b"\n", 12) + 1
    return np.frombuffer(b"".join(file[file.index(b"\n", 12) + 1 :] for file in files), _dtype(files[0][8:start]))


@functools.lru_cache(64)
def _dtype(header: bytes) -> np.dtype[Any]:
    return np.lib.format.read_array_header_2_0(io.BytesIO(header))[2]
