"""What a job is, in a form that people can read."""

import math
from typing import Any

from pydantic import BaseModel

from otfs_sim.engine.requests import Outcome
from otfs_sim.link.section import UserArray
from otfs_sim.reception.settings import DetectorSettings
from otfs_sim.scenario.points import Point
from otfs_sim.studies.rows import Row
from receiver.plugins.handle import Plugin


def about(kind: str, point: Point, detector: DetectorSettings | None, seed: int) -> dict[str, Any]:
    """For the store. `point` has the swept keys, and `settings` all the others."""
    link = readable(point.link)
    settings = (
        link | readable(point.detection, "detection") | (readable(point.access, "access") if point.access else {})
    )
    if detector:
        own = readable({"type": detector.type, "basis": detector.basis} | dict(detector.options))
        own |= {f"assume.{key}": value for key, value in readable(detector.assumed).items() if value != link.get(key)}
        settings |= {f"detectors.{detector.label}.{key}": value for key, value in own.items()}
        if isinstance(detector.type, Plugin):
            settings[f"the code of {detector.label}, or a file that it opens"] = detector.type.digest[:16]
            settings[f"the options of {detector.label}, or a file that they name"] = detector.options_digest[:16]
    return {
        "kind": kind,
        "point": readable(point.values),
        "detector": detector and detector.label,
        "seed": seed,
        "settings": {key: value for key, value in settings.items() if key not in point.values},
    }


def readable(value: Any, key: str = "") -> dict[str, Any]:
    """Dotted keys, each with a number or a short text."""
    if isinstance(value, BaseModel | dict):
        parts = (readable(item, f"{key}.{name}" if key else name) for name, item in dict(value).items())
        return {name: item for part in parts for name, item in part.items()}
    if isinstance(value, UserArray):
        return {key: f"{value.path.name} ({value.digest[:16]})"}
    if isinstance(value, Plugin):
        return {key: value.name}
    plain = isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))
    return {key: value if plain else str(value)[:200]}


def listed(kind: str, outcome: Outcome) -> Row:
    """Where in the store a row's trials are."""
    return {"kind": kind, "key": outcome.job.key, "trials": outcome.trials}
