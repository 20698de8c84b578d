"""Every trial's record, in SQLite: (key, block) -> a structured array. Rows are only ever added."""

import contextlib
import functools
import io
import sqlite3
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from receiver.arrays import Array
from receiver.errors import InputError

FORMAT = 1
APPLICATION = int.from_bytes(b"OTFS")
COMMIT_SECONDS = 1.0


def encode(records: Array) -> bytes:
    """A compressed .npy file. Nothing is pickled, so another person's store is safe to open."""
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, records, version=(2, 0), allow_pickle=False)
    return zlib.compress(buffer.getvalue(), 1)


def decode(blocks: list[bytes]) -> Array:
    """Blocks of one job, joined. Parsing each one's header would take longer than all the rest."""
    files = [zlib.decompress(block) for block in blocks]
    start = files[0].index(b"\n", 12) + 1
    return np.frombuffer(b"".join(file[file.index(b"\n", 12) + 1 :] for file in files), _dtype(files[0][8:start]))


@functools.lru_cache(64)
def _dtype(header: bytes) -> np.dtype[Any]:
    return np.lib.format.read_array_header_2_0(io.BytesIO(header))[2]


class Store:
    """The store at a path, or with None a temporary one. Several runs may share it."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._pending: dict[tuple[str, int], bytes] = {}
        self._committed = time.monotonic()
        with self._errors():
            # The default journal, because a write-ahead log does not work on network disks.
            self._database = sqlite3.connect(path or "", timeout=120, isolation_level=None)
        try:
            self._check()
        except BaseException:
            self._database.close()
            raise

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.closing(self._database):
            self.commit()

    def blocks(self, key: str, below: int) -> set[int]:
        """Which of a job's first blocks are here."""
        self.commit()
        return {block for (block,) in self._query("SELECT block FROM blocks WHERE key = ? AND block < ?", key, below)}

    def read(self, key: str, blocks: range) -> Array:
        """The records of consecutive blocks, all of which are here."""
        query = "SELECT block, records FROM blocks WHERE key = ? AND block >= ? AND block < ?"
        found = dict(self._query(query, key, blocks.start, blocks.stop))
        with self._errors():
            return decode([found.get(block) or self._pending[key, block] for block in blocks])

    def add(self, key: str, block: int, encoded: bytes) -> None:
        self._pending[key, block] = encoded
        if time.monotonic() - self._committed > COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        if self._pending:
            with self.lock():
                rows = [(*place, encoded) for place, encoded in self._pending.items()]
                self._database.executemany("INSERT OR IGNORE INTO blocks VALUES (?, ?, ?)", rows)
            self._pending.clear()
            self._committed = time.monotonic()

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """A transaction: no other run writes meanwhile."""
        with self._errors(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def _check(self) -> None:
        with self.lock():
            [(application,)], [(version,)] = self._query("PRAGMA application_id"), self._query("PRAGMA user_version")
            if not application and not self._query("SELECT name FROM sqlite_master"):
                self._query(f"PRAGMA application_id = {APPLICATION}")
                self._query(f"PRAGMA user_version = {FORMAT}")
                self._query("CREATE TABLE blocks (key TEXT, block INTEGER, records BLOB, PRIMARY KEY (key, block))")
            elif application != APPLICATION:
                raise self._refusal("is not an otfs-sim store")
            elif version > FORMAT:
                raise self._refusal(f"has the newer format {version}, and this version of otfs-sim reads {FORMAT}")
            elif self._query("PRAGMA quick_check(1)") != [("ok",)]:
                raise self._refusal("is damaged")
            else:
                for (encoded,) in self._database.execute("SELECT records FROM blocks"):
                    zlib.decompress(encoded)  # for its checksum

    def _query(self, query: str, *values: object) -> list[Any]:
        with self._errors():
            return self._database.execute(query, values).fetchall()

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self.path} {reason}. It is left untouched; move it away or choose another --out folder")

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot use the store {self.path or ''}: {error}. What it holds is kept") from error
        except (sqlite3.DatabaseError, zlib.error) as error:
            raise self._refusal(f"is damaged ({error})") from error
