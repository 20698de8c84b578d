"""Rewrites the key reference at the end of docs/scenarios.md from the schema: python scripts/reference.py"""

import inspect
import json
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo

from otfs_sim.link.channels.profile import PROFILES
from otfs_sim.link.section import Section
from otfs_sim.scenario.detectors import Shared
from otfs_sim.scenario.keys import FIELDS, TABLES
from receiver.detectors.kinds import KINDS
from receiver.settings import alternatives

PAGE = Path(__file__).parents[1] / "docs" / "scenarios.md"
MARK = "<!-- scripts/reference.py writes the rest of this page from the schema. -->"
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def page() -> str:
    """The page as it should be."""
    parts = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK, "## Keys"]
    for name, types in TABLES.items():
        about = inspect.getdoc(types[0].__mro__[types[0].__mro__.index(Section) - 1])
        parts += [f"### `[{name}]`", about, keys(FIELDS[name])]
        if name == "channel":
            parts.append(f"Profiles: {', '.join(f'`{profile}`' for profile in PROFILES)}.")
    return (
        "\n\n".join([*parts, "### `[detectors.LABEL]`", Shared.__doc__, keys(Shared.model_fields), detector_keys()])
        + "\n"
    )


def keys(fields: dict[str, FieldInfo]) -> str:
    rows = [[f"`{name}`", *cells(field)] for name, field in fields.items()]
    columns = 4 if any(row[3] for row in rows) else 3
    return markdown(["Key", "Default", "Values", "Meaning"][:columns], [row[:columns] for row in rows])


def detector_keys() -> str:
    """A row for each key, with the types that take it in the same sense."""
    types: dict[tuple[str, ...], list[str]] = {}
    for kind in KINDS:
        for name, field in KINDS[kind].options.model_fields.items():
            types.setdefault((f"`{name}`", *cells(field)), []).append(f"`{kind}`")
    rows = [
        [key, "all" if len(kinds) == len(KINDS) else ", ".join(kinds), *rest] for (key, *rest), kinds in types.items()
    ]
    return markdown(["Key", "Built-in types", "Default", "Values", "Meaning"], rows)


def cells(field: FieldInfo) -> list[str]:
    words = [f"`{word}`" for word in alternatives(field.annotation) if isinstance(word, str)]
    nested = [part for option in get_args(field.annotation) for part in get_args(option) if isinstance(part, FieldInfo)]
    rules = [rule for each in (field, *nested) for rule in each.metadata]
    limits = [
        f"{sign} {number(getattr(rule, name))}"
        for rule in rules
        for name, sign in BOUNDS.items()
        if hasattr(rule, name)
    ]
    default = "unset" if field.default in (None, ()) else f"`{number(field.default)}`"
    return [default, ", ".join(limits + words), " ".join((field.description or "").split())]


def number(value: Any) -> str:
    return json.dumps(value) if isinstance(value, int | str) else f"{value:g}".replace("e+0", "e").replace("e-0", "e-")


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
