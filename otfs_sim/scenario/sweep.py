"""Lists in place of values, and the combinations that they stand for."""

import itertools
import json
import math
from pathlib import Path
from typing import Any

from otfs_sim.link.section import UserArray
from otfs_sim.scenario.keys import Key, Stated, dotted
from otfs_sim.scenario.mistakes import Mistakes
from otfs_sim.scenario.references import OptionFile, written
from otfs_sim.scenario.values import MOST_POINTS
from receiver.errors import suggestion
from receiver.plugins.handle import Plugin


def lists(stated: Stated) -> dict[Key, list[Any]]:
    return {key: value for key, value in stated.items() if isinstance(value, list) and key[0] != "run"}


def column_values(swept: dict[Key, list[Any]]) -> dict[Key, list[Any]]:
    """Each list as the results show it, in numbers or text. [[...]] only protects a literal list, and is no sweep."""
    return {key: _shown(key, values) for key, values in swept.items() if values[1:] or not isinstance(values[0], list)}


def _shown(key: Key, values: list[Any]) -> list[Any]:
    brief = [_brief(key, value) for value in values]
    distinct = len({*map(repr, brief)}) == len({*map(repr, written(values))})
    return brief if distinct else [str(value) for value in written(values)]


def _brief(key: Key, value: Any) -> Any:
    if isinstance(value, UserArray | OptionFile):
        return value.path.name
    if isinstance(value, Plugin):
        return Path(value.name).name
    if key[0] == "prach" and key[1] in ("format", "restricted_set"):
        return str(value).upper().replace("NONE", "none")
    if isinstance(value, str):
        return value.lower() if len(key) != 3 and key[-1] != "model" else value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    return value if isinstance(value, int | float) else json.dumps(written(value), default=str)


def combinations(stated: Stated, together: tuple[tuple[str, ...], ...], mistakes: Mistakes) -> list[dict[Key, int]]:
    """For each point, its place in each list. The first list varies slowest."""
    swept = lists(stated)
    axes = {key: [key] for key in swept}
    known = {dotted(key): key for key in stated}
    for names in together:
        for name in names:
            if name not in known:
                mistakes.add(name, f"run.together names {name}, which is not set; {suggestion(name, known)}")
        # A key that has been pinned to one value simply drops out, and groups that share a key merge.
        moving = [known[name] for name in names if len(swept.get(known.get(name, ()), ())) > 1]
        group = list(dict.fromkeys(key for member in moving for key in axes[member]))
        if len({len(swept[key]) for key in group}) > 1:
            lengths = ", ".join(f"{dotted(key)} has {len(swept[key])}" for key in group)
            mistakes.add("run.together", f"lists in run.together need equal lengths, but {lengths}")
        axes |= dict.fromkeys(group, group)

    groups = list(dict.fromkeys(tuple(group) for group in axes.values()))
    sizes = [min(len(swept[key]) for key in group) for group in groups]
    if math.prod(sizes) > MOST_POINTS:
        factors = " × ".join(f"{size:,} of {dotted(group[0])}" for group, size in zip(groups, sizes, strict=True))
        mistakes.add("sweep", f"the sweep has {math.prod(sizes):,} points ({factors}); the limit is {MOST_POINTS:,}")
        sizes = [1] * len(sizes)
    return [
        {key: place for group, place in zip(groups, places, strict=True) for key in group}
        for places in itertools.product(*map(range, sizes))
    ]
