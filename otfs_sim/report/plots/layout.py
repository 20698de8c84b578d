"""Which key goes along the axis, and how the others become curves and panels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib import colormaps

from otfs_sim.report.plots.style import MARKERS, Look, text
from otfs_sim.report.rows import distinct, grouped, short_names, thinned
from otfs_sim.studies.rows import Row

MOST_CURVES = 8
"""In one panel, where they are told apart by more than a ramp of colour."""
MOST_PANELS = 6
_VARIATIONS = [("-", "full"), ((0, (1, 1.5)), "none"), ((0, (5, 1, 1, 1)), "left"), ((0, (1, 3)), "bottom")]


class Curve(NamedTuple):
    label: str
    look: Look
    rows: list[Row]


def is_numeric(rows: Sequence[Row], key: str) -> bool:
    return all(type(value) is not bool and not isinstance(value, str) for value in distinct(rows, key))


def abscissa(rows: Sequence[Row], swept: Sequence[str]) -> str:
    """The numeric key with the most values, else the textual one, else the detector."""
    varying = [key for key in swept if len(distinct(rows, key)) > 1]
    return max(varying, key=lambda key: (is_numeric(rows, key), len(distinct(rows, key))), default="detector")


def arrange(
    rows: Sequence[Row], x: str, swept: Sequence[str], looks: Mapping[str, Look], most: int
) -> tuple[dict[str, list[Curve]], str]:
    """Curves by their panel's title, and a note if there are more than `most` settings, so that some are left out."""
    keys = _independent(rows, x, swept)
    every = list(grouped(rows, keys))
    settings = thinned(every, most)
    note = f"{len(settings)} of {len(every):,} settings" if len(settings) < len(every) else ""
    runs, detectors = distinct(rows, "run") or [None], distinct(rows, "detector")
    sources = len(grouped(rows, ["run", "detector"]))
    # Detectors are what is compared, so they share a panel for as long as that stays legible.
    together = sources * len(settings) <= MOST_CURVES and len(runs) * len(settings) <= len(_VARIATIONS)
    by_setting = sources > 1 and not together and len(settings) <= MOST_PANELS
    ramp = not by_setting and len(settings) > 1 and (sources == 1 or not together)

    panels: dict[str, list[Curve]] = {}
    places = {setting: place for place, setting in enumerate(settings)}
    for (run, detector, *values), members in grouped(rows, ["run", "detector", *keys]).items():
        if (place := places.get(tuple(values))) is None:
            continue
        source = _joined(text(detector), text(run, 30) if len(runs) > 1 else "")
        setting = _describe(keys, values)
        if ramp and not (together and len(settings) == 2):
            color = colormaps["viridis"](0.88 * place / (len(settings) - 1))
            title, curve = source, Curve(setting, Look(color, MARKERS[place % len(MARKERS)]), members)
        else:
            variation = runs.index(run) if by_setting else runs.index(run) * len(settings) + place
            linestyle, fillstyle = _VARIATIONS[variation % len(_VARIATIONS)]
            look = looks[detector]._replace(linestyle=linestyle, fillstyle=fillstyle)
            if len(detectors) == 1 and variation >= len(_VARIATIONS):
                look = look._replace(marker=MARKERS[variation % len(MARKERS)])
            title = setting if by_setting else ""
            curve = Curve(source if by_setting else _joined(source, setting), look, members)
        panels.setdefault(title, []).append(curve)
    return panels, note


def _independent(rows: Sequence[Row], x: str, swept: Sequence[str]) -> list[str]:
    """The swept keys besides x, less those that advance in step with x or with one another."""
    points = [group[0] for group in grouped(rows, ["run", *swept]).values()]
    kept = [x] if x in swept else []
    for key in swept:
        if len(grouped(points, ["run", *kept, key])) > len(grouped(points, ["run", *kept])):
            kept.append(key)
    return [key for key in kept if key != x]


def _describe(keys: Sequence[str], values: Sequence[Any]) -> str:
    pairs = zip(short_names(keys).values(), values, strict=True)
    return _joined(
        *(text(v, 30) if isinstance(v, str) else f"{text(name)} = {text(v)}" for name, v in pairs if v is not None)
    )


def _joined(*parts: str) -> str:
    return ", ".join(part for part in parts if part)
