"""What a scenario states, as a flat mapping from each key's path to its value."""

import difflib
import re
from typing import Any

from otfs_sim.link.channels import MODELS
from otfs_sim.link.payload import Payload
from otfs_sim.link.preambles import Preambles
from otfs_sim.link.section import Section
from otfs_sim.link.settings import FrontEnd
from otfs_sim.link.users import Users
from otfs_sim.link.waveforms import WAVEFORMS
from otfs_sim.link.waveforms.prach.settings import Prach
from otfs_sim.reception.settings import Requirements
from otfs_sim.scenario.access import Access
from otfs_sim.scenario.conformance import Conformance
from otfs_sim.scenario.mistakes import Mistakes
from otfs_sim.scenario.run import Run
from otfs_sim.scenario.values import MOST_DEPTH, TOO_DEEP
from receiver.errors import InputError, suggestion
from receiver.settings import spelled

Key = tuple[str, ...]
"""("users", "active"), ("detectors", label, "solver") or ("detectors", label, "assume", "channel", "speed_kmh")."""
Stated = dict[Key, Any]

TABLES: dict[str, list[type[Section]]] = {
    "frame": [*WAVEFORMS.values()],
    "prach": [Prach],
    "preambles": [Preambles],
    "users": [Users],
    "channel": [*dict.fromkeys(MODELS.values())],
    "link": [FrontEnd],
    "payload": [Payload],
    "detection": [Requirements],
    "run": [Run],
    "access": [Access],
    "conformance": [Conformance],
}
"""The types that each table may have."""
FIELDS = {
    table: {name: field for each in (*types, types[0]) for name, field in each.model_fields.items()}
    for table, types in TABLES.items()
}
_PAIRS = [
    (("users", "active"), ("users", "load")),
    (("channel", "speed_kmh"), ("channel", "max_doppler_hz")),
    (("link", "snr_db"), ("conformance", "margin_db")),
]
RIVALS: dict[Key, Key] = {**dict(_PAIRS), **{second: first for first, second in _PAIRS}}
"""Keys that say the same thing, so that changing one unsets the other."""
SWITCHES = ("access", "conformance", "payload", "prach")
"""The tables that count even when empty."""
KNOWN = [(table, name) for table in FIELDS for name in FIELDS[table]]


def dotted(key: Key) -> str:
    return ".".join(key)


def split(text: str) -> Key:
    """A dotted key. Quotes protect a dot, and so does the .py of a plug-in's label."""
    parts = re.findall(r""""[^"]*"|'[^']*'|[^.]*\.py:[^.]*|[^.]+""", text)
    if len(parts) > MOST_DEPTH:
        raise InputError(f"{text:.40}...: {TOO_DEEP}")
    return tuple(part.strip().strip("\"'") for part in parts) or (text,)


def under(stated: Stated, *prefix: str) -> Stated:
    """The entries below a prefix, with the prefix removed."""
    return {key[len(prefix) :]: value for key, value in stated.items() if key[: len(prefix)] == prefix}


def labels(stated: Stated) -> list[str]:
    return list(dict.fromkeys(key[0] for key in under(stated, "detectors")))


def state(stated: Stated, key: Key, value: Any, mistakes: Mistakes) -> None:
    """Records a value, or each value of a table. None unsets the key."""
    depth = _depth(key)
    own = key[3:] if depth == 5 else key
    if len(key) == 2 and key[0] == "detectors":
        value = value if isinstance(value, dict) else {"type": value}
    if len(key) >= 2 and key[0] == "detectors":
        stated.setdefault((*key[:2], "type"), key[1])
    if len(key) == 1 and key[0] in SWITCHES:
        name, field = next(iter(FIELDS[key[0]].items()))
        stated.setdefault((*key, name), field.default)

    if len(key) < depth and isinstance(value, dict) and (value or not own or own[0] in (*TABLES, "detectors")):
        for name, item in value.items():
            state(stated, key + ((name,) if key == ("detectors",) else split(name)), item, mistakes)
    elif len(key) < depth and (not own or own[0] in (*TABLES, "detectors")):
        example = "[detectors.sgl]" if key == ("detectors",) else f"[{dotted(key)}]"
        mistakes.add(dotted(key), f"{dotted(key)} = {spelled(value)}: should be a table, written {example}")
    elif depth in (2, 5) and own[:2] not in KNOWN:
        meant, hint = _nearest(own[:2])
        mistakes.add(
            dotted(key), f"{dotted(key[:depth])} is not a scenario {'table' if value == {} else 'key'}; {hint}"
        )
        if meant and depth == 2:
            mistakes.distrust(dotted(meant))
    elif len(key) > depth:  # part of a literal table, such as channel.model.delays_ns
        whole = stated.get(key[:depth])
        for name in reversed(key[depth + 1 :]):
            value = {name: value}
        stated[key[:depth]] = (whole if isinstance(whole, dict) else {}) | {key[depth]: value}
    elif value is None:
        stated.pop(key, None)
    else:
        stated[key] = value


def _depth(key: Key) -> int:
    """How many names lead to a value. What lies deeper is part of the value."""
    if key[:1] == ("detectors",):
        return 5 if key[2:3] == ("assume",) else 3
    return 1 if key[:1] == ("description",) else 2


def _nearest(key: Key) -> tuple[Key | None, str]:
    """The key that was probably meant, in whichever table, and a clause that offers it."""
    table, name = key[0], key[-1].lower()

    def likeness(known: Key) -> float:
        ratio = difflib.SequenceMatcher(None, name, known[1]).ratio()
        return max(ratio, 0.9 * (name in known[1].split("_"))) + 0.1 * (known[0] == table.lower())

    tables = [*TABLES, "detectors", "description"]
    if table not in TABLES and (near := difflib.get_close_matches(table.lower(), tables, n=1, cutoff=0.75)):
        meant = (near[0], *key[1:])
        if len(key) == 1 or meant in KNOWN or near[0] not in TABLES:
            return meant, f"did you mean {dotted(meant)}?"
    if likeness(meant := max(KNOWN, key=likeness)) >= 0.65:
        return meant, f"did you mean {dotted(meant)}?"
    return None, f"[{table}] has {', '.join(FIELDS[table])}" if table in TABLES else suggestion("", tables)
