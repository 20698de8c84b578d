"""Every trial's record, in SQLite, and a description of the job that it belongs to. Rows are only ever added."""

import contextlib
import itertools
import json
import shutil
import sqlite3
import sys
import tempfile
import time
import weakref
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from otfs_sim.engine import salvage
from otfs_sim.engine.blocks import Block, decode
from receiver.arrays import Array
from receiver.errors import InputError

APPLICATION = int.from_bytes(b"OTFS")
MIGRATIONS = [
    [
        f"PRAGMA application_id = {APPLICATION}",
        "CREATE TABLE blocks (key TEXT, block INTEGER, records BLOB, PRIMARY KEY (key, block))",
    ],
    [
        "ALTER TABLE blocks ADD COLUMN details BLOB",
        "ALTER TABLE blocks ADD COLUMN checksum INTEGER",
        "CREATE TABLE jobs (key TEXT PRIMARY KEY, about TEXT, checksum INTEGER)",
    ],
]
"""Entry n takes a store from format n to the next. An empty file has format 0."""
FORMAT = len(MIGRATIONS)
COMMIT_SECONDS = 1.0
_OF_THE_DISK = ("BUSY", "LOCKED", "IOERR", "FULL", "CANTOPEN", "READONLY", "PERM", "NOMEM")
"""SQLite's errors that say nothing about what the file holds."""


class _Damaged(InputError):
    pass


class Store:
    """The store at a path, or with None a temporary one. Several runs may share it.

    Opening one migrates and repairs it, unless it is not `writable`: that is then done to a temporary copy.
    """

    def __init__(self, path: Path | None = None, writable: bool = True) -> None:
        self.path = path
        self._blocks: dict[tuple[str, int], Block] = {}
        self._jobs: dict[str, str] = {}
        self._committed = time.monotonic()
        self._connect(path)
        try:
            if self._check() < FORMAT:
                if not writable:
                    self._copy_to_temporary()
                self._migrate()
        except _Damaged:
            self._repair(writable)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.commit()
        finally:
            self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _holding, (list(self._rows()),)

    def blocks(self, key: str, below: int = sys.maxsize, part: str = "records") -> set[int]:
        """Which of a job's first blocks are here, and have this part."""
        if self._blocks:
            self.commit()
        query = "SELECT block FROM blocks WHERE key = ? AND block < ?" + " AND details NOTNULL" * (part == "details")
        return {block for (block,) in self._query(query, key, below)}

    def counts(self) -> dict[str, int]:
        """How many blocks each key has, oldest first."""
        self.commit()
        return dict(self._query("SELECT key, count(*) FROM blocks GROUP BY key ORDER BY min(rowid)"))

    def read(self, key: str, blocks: range, part: str = "records") -> Array:
        """One part of consecutive blocks, all of which are here."""
        query = f"SELECT block, {part} FROM blocks WHERE key = ? AND block >= ? AND block < ?"
        found = dict(self._query(query, key, blocks.start, blocks.stop))
        with self._errors():
            return decode([found.get(block) or getattr(self._blocks[key, block], part) for block in blocks])

    def jobs(self) -> dict[str, dict[str, Any]]:
        """What was said about each key. Nothing was about those of format 1."""
        self.commit()
        return {key: json.loads(about) for key, about in self._query("SELECT key, about FROM jobs")}

    def describes(self, key: str) -> bool:
        return key in self._jobs or bool(self._query("SELECT 1 FROM jobs WHERE key = ?", key))

    def describe(self, key: str, about: dict[str, Any]) -> None:
        self._jobs[key] = json.dumps(about, ensure_ascii=False, allow_nan=False)

    def add(self, key: str, number: int, block: Block) -> None:
        self._blocks[key, number] = block
        if time.monotonic() - self._committed > COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        if self._blocks or self._jobs:
            rows = [*self._jobs.items(), *((*place, *block) for place, block in self._blocks.items())]
            self._insert((*row, _checksum(row)) for row in rows)
            self._blocks, self._jobs, self._committed = {}, {}, time.monotonic()

    @contextlib.contextmanager
    def lock(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        """A transaction: no other run writes meanwhile."""
        with self._errors(), self._database:
            self._database.execute(f"BEGIN {mode}")
            yield

    def _connect(self, path: Path | None) -> None:
        with self._errors():
            # The default journal, because a write-ahead log does not work on network disks.
            self._database = sqlite3.connect(path or "", timeout=120, isolation_level=None, check_same_thread=False)
        self.close = weakref.finalize(self, self._database.close)

    def _check(self) -> int:
        """Its format, once all that it holds has proved sound."""
        self._query(f"PRAGMA page_size = {salvage.PAGE}")
        with self.lock("DEFERRED"):
            [(application,)], [(version,)] = self._query("PRAGMA application_id"), self._query("PRAGMA user_version")
            if not application and not self._query("SELECT name FROM sqlite_master"):
                return 0
            if self._query("PRAGMA integrity_check(1)") != [("ok",)] or application not in (0, APPLICATION):
                raise _Damaged
            if application != APPLICATION:
                raise self._refusal("is not an otfs-sim store")
            if version > FORMAT:
                raise self._refusal(f"has the newer format {version}, and this version of otfs-sim reads {FORMAT}")
            if version < 1 or not all(map(_sound, self._rows(version))):
                raise _Damaged
        return version

    def _rows(self, version: int = FORMAT) -> Iterator[tuple[Any, ...]]:
        if version == 1:
            yield from self._database.execute("SELECT key, block, records FROM blocks")
        else:
            yield from self._database.execute("SELECT key, about, checksum FROM jobs")
            yield from self._database.execute("SELECT key, block, records, details, checksum FROM blocks")

    def _insert(self, rows: Iterable[tuple[Any, ...]]) -> None:
        with self.lock():
            for row in rows:
                if isinstance(row[1], str):
                    self._database.execute("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?)", row)
                else:
                    self._database.execute(
                        "INSERT OR IGNORE INTO blocks VALUES (?, ?, ?, ?, ?)", (*row, None, None)[:5]
                    )

    def _migrate(self) -> None:
        """In one transaction, so that a kill leaves the old format or the new."""
        with self.lock():
            [(version,)] = self._query("PRAGMA user_version")  # another run may have come first
            for statement in itertools.chain(*MIGRATIONS[version:], [f"PRAGMA user_version = {FORMAT}"]):
                self._query(statement)

    def _copy_to_temporary(self) -> None:
        original, close = self._database, self.close
        self._connect(None)
        with self._errors():
            original.backup(self._database)
        close()

    def _repair(self, in_place: bool) -> None:
        """Go on with the sound rows. The damaged file is kept beside them."""
        self.close()
        assert self.path
        sound = filter(_sound, salvage.rows_in(self.path))
        if (first := next(sound, None)) is None:
            raise self._refusal("is damaged beyond repair, or is not an otfs-sim store") from None
        rows, rest = itertools.chain([first], sound), ""
        if in_place:
            names = (self.path.with_suffix(f".damaged-{number}.sqlite") for number in itertools.count(1))
            kept = next(name for name in names if not name.exists())
            with tempfile.TemporaryDirectory(prefix=".otfs-sim-", dir=self.path.parent) as scratch:
                with Store(Path(scratch, "sound")) as repaired:
                    repaired._insert(rows)
                shutil.copyfile(self.path, kept)
                Path(scratch, "sound").replace(self.path)
            self._connect(self.path)
            rest = f" Any others are computed again when needed. The damaged file is now {kept}."
        else:
            self._connect(None)
            self._migrate()
            self._insert(rows)
        counts = self.counts()
        print(f"{self.path} is damaged. Its {sum(counts.values()):,} sound blocks are kept.{rest}", file=sys.stderr)

    def _query(self, query: str, *values: object) -> list[Any]:
        with self._errors():
            return self._database.execute(query, values).fetchall()

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self.path} {reason}. It is left untouched; move it away or choose another --out folder")

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, zlib.error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").startswith(_OF_THE_DISK):
                raise OSError(f"cannot use the store {self.path or ''}: {error}. What it holds is kept") from error
            raise _Damaged(f"{self.path} is damaged ({error}). Run again, and what is sound will be kept") from error


def _holding(rows: list[tuple[Any, ...]]) -> Store:
    store = Store()
    store._insert(rows)
    return store


def _checksum(row: Iterable[Any]) -> int:
    """It covers the key and the block's number too, so that damage cannot move a block to another place."""
    checksum = 0
    for value in row:
        checksum = zlib.crc32(value if isinstance(value, bytes) else f"{value}\n".encode(), checksum)
    return checksum


def _sound(row: tuple[Any, ...]) -> bool:
    match row:
        case (str(), str(), int()) | (str(), int(), bytes(), bytes() | None, int()):
            return _checksum(row[:-1]) == row[-1]
        case (str(), int(), bytes()) | (str(), int(), bytes(), None, None):  # format 1 has only zlib's own checksum
            with contextlib.suppress(zlib.error):
                return bool(zlib.decompress(row[2]))
    return False
