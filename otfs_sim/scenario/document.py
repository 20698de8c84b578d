"""Changing what a scenario states, and writing it out again."""

from collections.abc import Iterable
from typing import Any

import tomli_w

from otfs_sim.scenario.keys import FIELDS, RIVALS, Stated, labels, split, state, under
from otfs_sim.scenario.mistakes import Mistakes
from otfs_sim.scenario.references import written
from otfs_sim.scenario.run import Run
from otfs_sim.scenario.values import plain

_ALWAYS_APPLY = {
    "frame": ("delay_bins", "doppler_bins", "subcarrier_spacing_khz", "carrier_ghz"),
    "users": ("arrivals", "choice", "power_spread_db"),
    "channel": ("model",),
    "link": ("snr_db", "snr_per", "antennas"),
    "detection": ("false_alarm",),
}


def override(stated: Stated, changes: Iterable[tuple[str, Any]], mistakes: Mistakes) -> None:
    """Sets dotted keys in place."""
    before = dict(stated)
    for name, value in changes:
        key = split(name)
        if key[0] == "detectors" and len(key) > 1:
            key = (key[0], find_label(key[1], labels(stated)) or key[1], *key[2:])
        state(stated, key, plain(value), mistakes)
    changed = [key for key, value in stated.items() if before.get(key) is not value]
    for key in changed:
        if (rival := RIVALS.get(key, ())) in stated and rival not in changed:
            del stated[rival]
            state(stated, rival[:1], {}, mistakes)  # its table stays


def find_label(name: str, known: list[str]) -> str | None:
    """The label itself, or else the only one that differs in case or is a plug-in of that NAME."""
    alike = [label for label in known if name.lower() in (label.lower(), label.lower().rpartition(":")[2])]
    return name if name in known else alike[0] if len(alike) == 1 else None


def to_toml(stated: Stated, run: Run) -> str:
    """The stated keys, and the defaults that no later change to the file could contradict."""
    defaults: Stated = {("run", "trials"): run.trials, ("run", "seed"): run.seed}
    if not under(stated, "access"):
        for table, names in _ALWAYS_APPLY.items():
            defaults |= {(table, name): FIELDS[table][name].default for name in names}
    if under(stated, "prach"):  # it has a frame and a channel of its own
        defaults = {key: value for key, value in defaults.items() if key[0] not in ("frame", "channel")}
    if under(stated, "conformance"):
        defaults.pop(("link", "snr_db"), None)
    # The order of the lists is the order of the sweep, so stated keys come first.
    document: dict[str, Any] = {}
    for key, value in (stated | {key: value for key, value in defaults.items() if key not in stated}).items():
        node = document
        for name in key[:-1]:
            node = node.setdefault(name, {})
        node[key[-1]] = _for_toml(written(value))
    return tomli_w.dumps(document)


def _for_toml(value: Any) -> Any:
    """An object that Python passed to a plug-in has no TOML form, so only its description is kept."""
    if isinstance(value, dict):
        return {name: _for_toml(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_for_toml(item) for item in value]
    return value if isinstance(value, str | int | float) else repr(value)
