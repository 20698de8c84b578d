"""The values of a numeric key that a search may try."""

import bisect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from otfs_sim.scenario.points import Point, Scenario
from otfs_sim.studies.about import about
from receiver.errors import InputError

USERS, SNR = "users.active", "link.snr_db"
LEAST = (
    *(SNR, "link.antennas", "link.adc_bits", "frame.delay_bins", "frame.doppler_bins"),
    *("frame.guard_samples", "detection.false_alarm", "detection.timing_tolerance_us"),
)
"""More of these makes detection easier, so a search wants the least that will do."""
MOST = (
    *(USERS, "users.load", "users.power_spread_db", "users.shadowing_db", "payload.bits", "conformance.margin_db"),
    *("channel.speed_kmh", "channel.max_doppler_hz", "channel.cell_radius_m", "channel.antenna_correlation"),
)
_DIGITS = (*range(100, 200, 2), *range(200, 500, 5), *range(500, 1000, 10))


@dataclass(frozen=True)
class Axis:
    values: Sequence[float]
    """In rising order. A step is an index into them."""
    start: int
    stride: int
    """The first stride away from the start, when state evolution has no better guess."""
    whole: bool
    """Whether no answer can lie between two neighbours."""


def column(key: str) -> str:
    """The name of the search's answer."""
    return "users" if key == USERS else key.rpartition(".")[2]


def pinned(scenario: Scenario, key: str) -> Scenario:
    """The scenario without its own sweep of the key."""
    if key.startswith("run."):
        raise InputError(f"capacity cannot vary {key}, which is no part of the link or a detector")
    own = _own_value(scenario.points[0], key)
    if key in (USERS, SNR):
        return scenario.with_values({key: 1 if key == USERS else 0})
    if own is not None:
        return scenario.with_values({key: own})
    refusals = []
    for value in (1, 100, 0.5, 4):
        try:
            return scenario.with_values({key: value})
        except InputError as error:
            refusals.append(error)
    raise InputError(f"--vary takes a key of this scenario whose value is a number. {refusals[0]}")


def moved(scenario: Scenario, point: Point, key: str, value: float) -> Point:
    """A point of the pinned scenario, with this value at the key."""
    with suppress(InputError):  # alone, since the value may not suit the other points
        return scenario.with_values(point.values | {key: value}).points[0]
    return scenario.with_values({key: value}).points[scenario.points.index(point)]


def axis_of(scenario: Scenario, point: Point, key: str) -> Axis:
    if key == USERS:  # those who pick at random may outnumber the preambles
        most = point.link.preambles.count * (1 if point.link.users.choice == "distinct" else 4)
        return Axis(range(1, most + 1), min(15, most - 1), 16, whole=True)
    if key == SNR:
        return Axis([step / 10 for step in range(-600, 601)], 600, 50, whole=False)

    def allowed(value: float) -> bool:
        with suppress(InputError):
            return bool(moved(scenario, point, key, value))
        return False

    own = _own_value(point, key) or 0
    whole = not allowed(own + 0.001) and not allowed(own - 0.001)
    # A plug-in's option accepts anything, so the way that it is written decides.
    whole |= key.startswith("detectors.") and isinstance(own, int)
    if key.endswith("_db"):
        ladder: Sequence[float] = [step / 4 for step in range(-240, 241)]
    elif whole:
        ladder = [int(value) for value in _ladder(1, max(16 * own, 128)) if value.is_integer()]
    else:
        ladder = _ladder(abs(own) / 100, abs(own) * 100) if own not in (0, 1) else _ladder(0.01, 1e4)
    values = [value for value in sorted({0, own, *ladder}) if allowed(value)]
    start = min(bisect.bisect_left(values, own), len(values) - 1)
    return Axis(values, start, min(start // 2 + 1, 16) if whole else 16, whole)


def _ladder(low: float, high: float) -> list[float]:
    """Round numbers, at most 2.5% apart."""
    rungs = (float(f"{digits}e{power}") for power in range(-12, 9) for digits in _DIGITS)
    return [rung for rung in rungs if low <= rung <= high]


def _own_value(point: Point, key: str) -> float | None:
    described = (about("", point, detector, 0) for detector in point.detectors)
    values = ((each["settings"] | each["point"]).get(key) for each in described)
    return next((value for value in values if type(value) in (int, float)), None)
