"""The one way in: a scenario's name, file or dictionary, with the caller's changes, checked as a whole."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from otfs_sim.scenario import names
from otfs_sim.scenario.document import find_label, override
from otfs_sim.scenario.keys import Stated, dotted, labels, split, state
from otfs_sim.scenario.mistakes import Mistakes
from otfs_sim.scenario.points import Scenario, build
from otfs_sim.scenario.references import resolve
from otfs_sim.scenario.values import TOO_DEEP, assignment, plain
from receiver.detectors.kinds import KINDS
from receiver.errors import InputError, suggestion
from receiver.plugins.handle import is_plugin


def load(
    scenario: str | Path | Mapping[str, Any] | Scenario = "massive-access",
    *,
    set: Mapping[str, Any] | Iterable[str] | None = (),
    detectors: Any = (),
    add_detectors: Any = (),
    trials: int | None = None,
    seed: int | None = None,
    simulate: bool = True,
) -> Scenario:
    """Reads and checks a scenario, raising one InputError that lists all of its mistakes. No plug-in is run.

    `set` is {"link.snr_db": [0, 10]} or ["link.snr_db=0,10"]. `detectors` keeps only these, and `add_detectors` runs
    them beside the scenario's. Each is a label, a type, FILE.py:NAME or a callable, a list of those, or a mapping from
    labels to those or to tables of keys. Paths in a file are relative to it, and the caller's to the working folder.
    With `simulate` false, it need only fit in memory for a prediction.
    """
    mistakes = Mistakes()
    name, source, folder, stated = _read(scenario, mistakes)
    original = dict(stated)
    changes = _changes(set, mistakes)
    changes += [(f"run.{key}", value) for key, value in {"trials": trials, "seed": seed}.items() if value is not None]

    # A change may define the very label that is then chosen, or adjust a detector that is being added.
    defined = [split(key)[1] for key, _ in changes if split(key)[::2] == ("detectors", "type")]
    chosen = _include(stated, detectors, defined, mistakes)
    if _entries(add_detectors) and not labels(stated):
        state(stated, ("detectors", "sgl"), {}, mistakes)
    added = _include(stated, add_detectors, defined, mistakes)
    known = labels(stated)
    override(stated, changes, mistakes)
    if chosen:
        for label in [label for label in labels(stated) if label not in known + chosen + added]:
            mistakes.add(label, f"detectors.{label} is set, but is not among those chosen; {suggestion(label, chosen)}")
        stated = _only(stated, chosen + added)

    resolved = resolve(stated, lambda key: folder if original.get(key) is stated[key] else Path(), mistakes)
    return build(name, source, resolved, mistakes, simulate)


def _read(scenario: Any, mistakes: Mistakes) -> tuple[str, str, Path, Stated]:
    """Its name, what messages call it, the folder that its paths start from, and what it states."""
    if isinstance(scenario, Scenario):
        return scenario.name, scenario.name, Path(), dict(scenario.stated)
    stated: Stated = {}
    if isinstance(scenario, Mapping):
        state(stated, (), plain(scenario), mistakes)
        return "scenario", "the scenario", Path(), stated
    if not isinstance(scenario, str | Path):
        raise InputError(f"a scenario is a name, a path or a dictionary, not {scenario!r:.60}")
    file, text = names.path(scenario), names.text(scenario)
    try:
        state(stated, (), plain(tomllib.loads(text)), mistakes)
    except tomllib.TOMLDecodeError as error:
        # Quoting the line shows what an editor hides, such as a no-break space.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        raise InputError(f"{scenario} is not valid TOML: {error}" + (f": {line!r:.100}" if line else "")) from None
    except (RecursionError, InputError):
        raise InputError(f"{scenario}: {TOO_DEEP}") from None
    return file.stem, str(scenario), file.parent, stated


def _changes(changes: Mapping[str, Any] | Iterable[str] | None, mistakes: Mistakes) -> list[tuple[str, Any]]:
    if isinstance(changes, Mapping):
        return list(changes.items())
    pairs = []
    for text in [changes] if isinstance(changes, str) else changes or ():
        try:
            pairs.append(assignment(str(text)))
        except InputError as error:
            mistakes.add(str(text).partition("=")[0], str(error))
    return pairs


def _entries(detectors: Any) -> list[tuple[str | None, Any]]:
    """Each detector, with its label if it was given one."""
    if isinstance(detectors, Mapping):
        return [(str(label), detector) for label, detector in detectors.items()]
    if isinstance(detectors, list | tuple):
        return [entry for detector in detectors for entry in _entries(detector)]
    return [] if detectors is None else [(None, plain(detectors))]


def _include(stated: Stated, detectors: Any, defined: list[str], mistakes: Mistakes) -> list[str]:
    """Gives each detector a table unless it has one, and returns their labels."""
    included = []
    for label, detector in _entries(detectors):
        known = labels(stated) + defined
        if label is None and isinstance(detector, str):
            if found := find_label(detector, known):
                included.append(found)
                continue
            if not is_plugin(detector) and detector.lower() not in KINDS:
                text = f"there is no detector named {detector}; {suggestion(detector, [*known, *KINDS])}"
                mistakes.add(f"detectors.{detector}", text)
                continue
        label = label or _new_label(detector, known)
        for key in [key for key in stated if key[:2] == ("detectors", label)]:
            del stated[key]
        state(stated, ("detectors", label), plain(detector), mistakes)
        included.append(label)
    return included


def _new_label(detector: Any, taken: list[str]) -> str:
    if isinstance(detector, str):
        short = Path(detector).name if is_plugin(detector) else detector.lower()
        return detector if short in taken else short
    name = getattr(getattr(detector, "func", detector), "__name__", type(detector).__name__).strip("<>")
    return next(label for label in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 2))) if label not in taken)


def _only(stated: Stated, kept: list[str]) -> Stated:
    """Without the other detectors, and with these in the order given."""
    result = {key: value for key, value in stated.items() if key[0] != "detectors"}
    result |= {key: value for label in kept for key, value in stated.items() if key[:2] == ("detectors", label)}
    dropped = [dotted(key) for key in stated if key not in result]
    if isinstance(groups := result.get(("run", "together")), list) and all(isinstance(each, list) for each in groups):
        result["run", "together"] = [[name for name in group if name not in dropped] for group in groups]
    return result
