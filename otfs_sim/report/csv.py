"""Rows as CSV, and back."""

import csv
import io
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from otfs_sim.studies.rows import Row
from receiver.errors import InputError

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")
"""A spreadsheet would run text that starts like this, unless an apostrophe comes first."""
_LABELS = ("detector", "versus", "run", "key", "tuned")
"""These columns hold text even where it looks like a number."""


def encode(rows: Sequence[Row], columns: Sequence[str] = ()) -> bytes:
    """`columns` come first, and give a table without rows its header."""
    header = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, header))
    writer.writerows([_cell(row.get(name)) for name in header] for row in rows)
    return text.getvalue().encode()


def read(path: Path) -> list[Row]:
    try:
        return decode(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def decode(contents: bytes, path: Path) -> list[Row]:
    try:
        lines = [line for line in csv.reader(io.StringIO(contents.decode("utf-8-sig"), newline="")) if any(line)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    header = [name.removeprefix("'") for line in lines[:1] for name in line]
    for number, line in enumerate(lines[1:], 2):
        if len(line) != len(header):
            raise InputError(f"row {number} of {path} has {len(line)} cells, but its header has {len(header)}")
    return [{name: _value(name, cell) for name, cell in zip(header, line, strict=True)} for line in lines[1:]]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA) else value
    if value is None or math.isnan(value):
        return ""
    return str(value).lower()


def _value(column: str, cell: str) -> Any:
    if not cell:
        return None
    if column not in _LABELS:
        for number in (int, float):
            with suppress(ValueError):
                return number(cell)
        if cell.lower() in ("true", "false"):
            return cell.lower() == "true"
    return cell.removeprefix("'")
