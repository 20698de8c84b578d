"""Which of a study's rows and columns a user has asked to see."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from otfs_sim.report.rows import distinct, short_names, shown
from otfs_sim.studies.rows import Tables
from receiver.errors import InputError, suggestion

Pairs = Mapping[str, Any] | Iterable[str] | str
"""{"KEY": VALUE}, or "KEY=VALUE" alone or in a list."""


def pairs(given: Pairs, option: str, form: str) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(name), value) for name, value in given.items()]
    parts = [text.partition("=") for text in ([given] if isinstance(given, str) else given)]
    for name in (name for name, equals, _ in parts if not equals):
        raise InputError(f"{option} {name}: write it as {form}")
    return [(name.strip(), value.strip()) for name, _, value in parts]


def is_image(out: Path) -> bool:
    """Whether `--out` names one plot's file, and not a folder."""
    return not out.is_dir() and (out.exists() or out.suffix[1:].isalpha())


def columns(tables: Tables) -> list[str]:
    return list(dict.fromkeys(name for rows in tables.values() for row in rows for name in row))


def named(name: str, known: Sequence[str], option: str) -> str:
    """The column itself, or the only one that ends so: snr_db for link.snr_db."""
    brief = short_names([key for key in known if "." in key])
    alike = [key for key in known if key.endswith(f".{name}") or brief.get(key) == name]
    if name not in known and len(alike) != 1:
        raise InputError(f"{option} {name}: these results have no such column; {suggestion(name, alike or known)}")
    return name if name in known else alike[0]


def filtered(tables: Tables, keys: Sequence[str], where: Pairs) -> Tables:
    """The rows with one of the values given for each key. A table without the key stays whole."""
    rows = [row for each in tables.values() for row in each]
    wanted: dict[str, list[Any]] = {}
    for name, given in pairs(where, "--where", "KEY=VALUE"):
        key = named(name, keys, "--where")
        known = distinct(rows, key)
        whole = not isinstance(given, str) or any(_same(value, given) for value in known)
        listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        for each in listed if whole else given.split(","):
            if not (found := [value for value in known if _same(value, each)]):
                raise InputError(
                    f"--where {key}={each}: no row has that value; {key} is {', '.join(map(shown, known))}"
                )
            wanted.setdefault(key, []).extend(found)
    return {
        stem: [row for row in each if all(key not in row or row[key] in values for key, values in wanted.items())]
        for stem, each in tables.items()
    }


def _same(value: Any, typed: Any) -> bool:
    if not isinstance(value, str | bool):
        with suppress(ValueError, TypeError):
            return float(typed) in (value, float(shown(value)))
    return shown(value) == shown(typed).strip()
