"""What is kept of a frame, a prediction or a picture: rows of NumPy structured arrays."""

from typing import Any

import numpy as np

from receiver.arrays import Array

THRESHOLDS = np.arange(65) / 8
"""The scores at which `roc_misses` and `roc_false_alarms` are counted."""


def records(**columns: Array) -> Array:
    """A row for each entry along the columns' first axis."""
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    rows = np.empty(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        rows[name] = column
    return rows


def record(**values: Any) -> Array:
    """One row."""
    return records(**{name: np.asarray(value)[None] for name, value in values.items()})


def compact(**columns: Array) -> Array:
    """`records` in 32 bits a number, for rows that are many."""
    narrow = {"f": np.float32, "i": np.int32, "b": np.bool_}
    return records(**{name: column.astype(narrow[column.dtype.kind]) for name, column in columns.items()})
