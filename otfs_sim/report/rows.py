"""Rows of results, and the few ways in which tables and plots sort through them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from otfs_sim.studies.rows import Row

Item = TypeVar("Item")


def grouped(rows: Iterable[Row], keys: Sequence[str]) -> dict[tuple[Any, ...], list[Row]]:
    """By their values at these keys, in order of appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(map(row.get, keys))].append(row)
    return dict(groups)


def distinct(rows: Iterable[Row], key: str) -> list[Any]:
    """A column's values, in order of appearance and without empty cells."""
    return [value for value in dict.fromkeys(row.get(key) for row in rows) if value is not None]


def thinned(items: Sequence[Item], most: int) -> list[Item]:
    """At most this many, evenly spaced, the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[round(place * (len(items) - 1) / max(most - 1, 1))] for place in range(most)]


def short_names(keys: Sequence[str]) -> dict[str, str]:
    """Each dotted key without its table, where that stays clear."""
    lasts = [key.rpartition(".")[2] for key in keys]
    return {
        key: key.removeprefix("detectors.") if lasts.count(last) > 1 or key.startswith("detectors.") else last
        for key, last in zip(keys, lasts, strict=True)
    } | {key: name for key, name in _CLEARER.items() if key in keys}


def shown(value: Any) -> str:
    """A swept value or a label as one line of text."""
    if isinstance(value, float):
        return f"{value:g}"
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return text if text.isprintable() else repr(text)


def searched(row: Row) -> str:
    """The column of a search's answer."""
    return next(name.removesuffix("_low") for name in row if name.endswith("_low") and "." not in name)


def failures_differ(rows: Iterable[Row]) -> bool:
    """Whether collisions or timing make the users' failure rate worth showing beside the miss rate."""
    return any((row.get("p_user_failure") or 0) > 1.1 * (row.get("p_miss") or 0) for row in rows)


_CLEARER = {"users.active": "users", "preambles.count": "preambles"}
