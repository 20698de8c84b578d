"""Which key goes along the axis, and how the others become curves and panels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib import colormaps

from otfs_sim.report.plots import style
from otfs_sim.report.plots.style import MARKERS, Look, Looks
from otfs_sim.report.plots.words import described, joined, text
from otfs_sim.report.rows import distinct, grouped, thinned
from otfs_sim.studies.rows import Row

MOST_CURVES = 6
"""In one panel, where they are told apart by more than a ramp of colour."""
MOST_VARIANTS = 12
"""Of one detector, where its own options are swept."""
_SNR_OR_LOAD = ("link.snr_db", "conformance.margin_db", "users.active", "users.load", "access.devices")
_VARIATIONS = [("-", "full"), ((0, (1, 1.5)), "none"), ((0, (5, 1, 1, 1)), "left"), ((0, (1, 3)), "bottom")]


class Curve(NamedTuple):
    label: str
    look: Look
    rows: list[Row]


def is_numeric(rows: Sequence[Row], key: str) -> bool:
    return all(type(value) is not bool and not isinstance(value, str) for value in distinct(rows, key))


def abscissa(rows: Sequence[Row], swept: Sequence[str]) -> str:
    """SNR or load, else a numeric key, else a textual one, else the detector. Of equals, that with the most values."""
    varying = [key for key in swept if len(distinct(rows, key)) > 1]
    return max(
        varying,
        key=lambda key: (key in _SNR_OR_LOAD, is_numeric(rows, key), len(distinct(rows, key))),
        default="detector",
    )


def along(rows: Sequence[Row], x: str, swept: Sequence[str]) -> str:
    """The key that moves along a curve. For a measured x, such as Eb/N0, it is one that x changes with."""
    if x in swept or len(grouped(rows, ["run", "detector", *swept])) < len(rows):
        return x

    def moves(key: str) -> bool:
        others = grouped(rows, ["run", "detector", *(other for other in swept if other != key)]).values()
        return any(len(distinct(group, x)) > 1 for group in others)

    return abscissa(rows, [key for key in swept if moves(key)])


def arrange(
    rows: Sequence[Row], x: str, swept: Sequence[str], looks: Looks, most: int
) -> tuple[dict[str, list[Curve]], list[str]]:
    """Curves by their panel's title, and notes on what was too much to draw."""
    keys = _independent(rows, x, swept)
    own = [key for key in keys if key.startswith("detectors.")]
    shared = [key for key in keys if key not in own]
    rows = _without_repeats(rows, own)
    every = list(grouped(rows, shared))
    settings = thinned(every, most)
    notes = [f"{len(settings)} of {len(every):,} settings; --where picks others"] * (len(settings) < len(every))
    variants = {}
    for (detector,), members in grouped(rows, ["detector"]).items():
        variants[detector] = thinned(all_variants := list(grouped(members, own)), MOST_VARIANTS)
        if len(all_variants) > MOST_VARIANTS:
            notes.append(f"{MOST_VARIANTS} of {len(all_variants)} settings of {text(detector)}; --where picks others")

    runs, sources = distinct(rows, "run") or [None], len(grouped(rows, ["run", "detector", *own]))
    ramped = [(detector, each) for detector, them in variants.items() if len(them) > 1 for each in them]
    # Detectors are what is compared, so they share a panel.
    together = sources * len(settings) <= MOST_CURVES and len(runs) * len(settings) <= len(_VARIATIONS)
    by_setting, ramp = sources > 1 and not together, sources == 1 and len(settings) > 2

    panels: dict[str, list[Curve]] = {}
    for (run, detector, *values), members in grouped(rows, ["run", "detector", *own, *shared]).items():
        variant, setting = tuple(values[: len(own)]), tuple(values[len(own) :])
        if setting not in settings or variant not in variants[detector]:
            continue
        place, name = settings.index(setting), text(detector) if len(variants) > 1 or not ramped else ""
        source = joined(name, described(own, variant), text(run, 30) if len(runs) > 1 else "")
        look = looks[detector]
        if (detector, variant) in ramped:
            look = looks.get(_variant(members[0], swept)) or _shade(ramped.index((detector, variant)), len(ramped))
        variation = runs.index(run) if by_setting else runs.index(run) * len(settings) + place
        linestyle, fillstyle = _VARIATIONS[variation % len(_VARIATIONS)]
        look = look._replace(linestyle=linestyle, fillstyle=fillstyle)
        if sources == len(runs) and variation >= len(_VARIATIONS):
            look = look._replace(marker=MARKERS[variation % len(MARKERS)])
        if ramp:
            title, curve = source, Curve(described(shared, setting), _shade(place, len(settings)), members)
        elif by_setting:
            title, curve = described(shared, setting), Curve(source, look, members)
        else:
            title, curve = "", Curve(joined(source, described(shared, setting)), look, members)
        panels.setdefault(title, []).append(curve)
    return panels, notes


def looks_of(rows: Sequence[Row], swept: Sequence[str]) -> Looks:
    """For each detector, and each setting of its own options, so that all of a study's plots agree."""
    variants = list(dict.fromkeys(variant for row in rows if len(variant := _variant(row, swept)) > 1))
    shades = {
        each: _shade(place, len(variants)) for place, each in enumerate(variants) if len(variants) <= MOST_VARIANTS
    }
    return {**style.looks(distinct(rows, "detector")), **shades}


def _variant(row: Row, swept: Sequence[str]) -> tuple[Any, ...]:
    label = row.get("detector")
    return label, *(row.get(key) for key in swept if key.startswith(f"detectors.{label}."))


def _without_repeats(rows: Sequence[Row], own: Sequence[str]) -> list[Row]:
    """A sweep of one detector's option repeats the others, which are drawn once."""
    kept = []
    for (detector,), members in grouped(rows, ["detector"]).items():
        foreign = [key for key in own if not key.startswith(f"detectors.{detector}.")]
        for group in grouped(members, ["run"]).values():
            kept += [row | dict.fromkeys(foreign) for row in next(iter(grouped(group, foreign).values()))]
    return kept


def _shade(place: int, count: int) -> Look:
    return Look(colormaps["viridis"](0.88 * place / max(count - 1, 1)), MARKERS[place % len(MARKERS)])


def _independent(rows: Sequence[Row], x: str, swept: Sequence[str]) -> list[str]:
    """The swept keys besides x, less those that advance in step with x or with one another."""
    points = [group[0] for group in grouped(rows, ["run", *swept]).values()]
    kept = [x] if x in swept else []
    for key in swept:
        if len(grouped(points, ["run", *kept, key])) > len(grouped(points, ["run", *kept])):
            kept.append(key)
    return [key for key in kept if key != x]
