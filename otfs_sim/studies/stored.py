"""The stored records behind a study's tables, as tables of their own."""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from otfs_sim.engine.store import Store
from otfs_sim.studies.rows import Row
from receiver.arrays import Array
from receiver.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

TABLES = {"frames": "records", "users": "details"}
"""The part of a block that holds each."""


def frames_per_block(store: Store, key: str) -> int:
    """0 for a job whose records are not those of frames."""
    first = min(store.blocks(key), default=None)
    records = None if first is None else store.read(key, range(first, first + 1))
    return len(records) if records is not None and "misses" in (records.dtype.names or ()) else 0


def records(store: Store, key: str) -> Array:
    if not (blocks := sorted(store.blocks(key))):
        raise InputError(f"the store holds nothing under the key {key}")
    return np.concatenate([store.read(key, range(block, block + 1)) for block in blocks])


def table(name: str, store: Store, jobs: Sequence[Row], swept: Sequence[str]) -> "pd.DataFrame":
    """A row for each frame or user of these jobs, and then for each frame that the store cannot name."""
    import pandas as pd

    described = store.jobs().keys() | {job["key"] for job in jobs}
    unnamed = [{"key": key, "trials": sys.maxsize} for key in store.counts() if key not in described]
    parts = []
    for job in [*jobs, *unnamed]:
        if numbered := list(_numbered(store, job["key"], job["trials"], TABLES[name])):
            numbers, records = (np.concatenate(each) for each in zip(*numbered, strict=True))
            names = {key: np.nan if job.get(key) is None else job[key] for key in (*swept, "detector")}
            columns = {name: records[name] for name in records.dtype.names or () if records[name].ndim == 1}
            part = pd.DataFrame(names | {"frame": numbers} | columns | {"frame": numbers, "key": job["key"]})
            parts.append(part[numbers < job["trials"]])
    if not parts and unnamed and name == "users":
        raise InputError('otfs-sim 0.1.0 stored no row for each user; "frames" has their sums')
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=[*swept, "detector", "frame"])


def _numbered(store: Store, key: str, trials: int, part: str) -> Iterator[tuple[Array, Array]]:
    """The rows of each block that is there, and the numbers of their frames."""
    size = frames_per_block(store, key)
    for block in sorted(store.blocks(key, -(-trials // size), part)) if size else ():
        rows = store.read(key, range(block, block + 1), part)
        yield block * size + (np.arange(size) if part == "records" else rows["frame"].astype(int)), rows
