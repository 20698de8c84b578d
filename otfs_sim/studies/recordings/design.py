"""Which point of a scenario is exported, and which a recording's receiver is prepared for."""

import math
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from otfs_sim.files.recording import Recording
from otfs_sim.link import Link
from otfs_sim.link.channels.grid import GridChannel
from otfs_sim.link.channels.profile import LIGHT_M_PER_S, ProfileChannel
from otfs_sim.link.section import UserArray
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.waveforms.frame import codebook
from otfs_sim.reception import memory
from otfs_sim.scenario.keys import dotted, under
from otfs_sim.scenario.points import Point, Scenario
from otfs_sim.scenario.references import OptionFile
from receiver.arrays import Array
from receiver.errors import InputError

LOAD_KEYS, SNR_KEYS = {"users.active", "users.load"}, {"link.snr_db", "link.snr_per"}
DESIGN_SAMPLES_PER_USER = 25
DESIGN_SNR_DB = 0.0
"""Per user, unless the recording proves far stronger: a higher one makes the prolate basis larger and slower."""


def set_options(values: Mapping[str, Any]) -> str:
    return " ".join(f"--set {shlex.quote(f'{key}={value}')}" for key, value in values.items())


def _refuse_access(scenario: Scenario) -> None:
    if scenario.points[0].access:
        raise InputError(f"recordings are frames of a link, and {scenario.name} has an [access] table")


def _varied(scenario: Scenario) -> set[str]:
    """A list of one value sweeps nothing."""
    return {key for key in scenario.swept if len({point.values[key] for point in scenario.points}) > 1}


def _swept(scenario: Scenario, *tables: str) -> dict[str, Any]:
    """The swept keys of these tables, each with its first value."""
    keys = [key for key in _varied(scenario) if key.partition(".")[0] in tables]
    return {key: value for key, value in scenario.points[0].values.items() if key in keys}


def exported_link(scenario: Scenario) -> Link:
    _refuse_access(scenario)
    settings, values = scenario.points[0].link, _swept(scenario, *LinkSettings.model_fields, "prach", "conformance")
    reasons = [f"sweeps {', '.join(values)}"] if values else []
    if not settings.frame.physical:
        values["link.sensing"] = "otfs"
        reasons.append("has Gaussian sensing, which has no waveform")
    if values:
        raise InputError(
            f"export writes one point with OTFS sensing, but {scenario.name} {' and '.join(reasons)}. "
            f"Add, for example: {set_options(values)}"
        )
    return Link(settings)


def with_stated_frame(scenario: Scenario, recording: Recording) -> tuple[Scenario, list[str]]:
    """With the waveform's values that the recording states, such as its guard, unless the scenario states others."""
    values, notes, given = {}, [], [*map(dotted, scenario.stated)]
    for key, own in {
        key: value for point in scenario.points for key, value in point.link.frame.own_keys().items()
    }.items():
        if not key.startswith("frame.") or (value := recording.number(key.removeprefix("frame."))) is None:
            continue
        if key not in given or key in _varied(scenario):
            values[key] = value
        elif not math.isclose(value, own):
            notes.append(f"Warning: the recording states {key} = {value}, but the scenario's {own} is used.")
    return scenario.with_values(values) if values else scenario, notes


def design_point(scenario: Scenario, own_preambles: bool) -> tuple[Point, list[str]]:
    """One point with one detector, and a note of what was chosen. A swept load or SNR gives way to a fixed one."""
    _refuse_access(scenario)
    unknown = _swept(scenario, "frame", "prach", "payload", *([] if own_preambles else ["preambles"]))
    # A waveform's defaults follow the channel, so they may vary though no key of the frame does.
    own = [point.link.frame.own_keys() for point in scenario.points]
    if unknown := unknown or {
        key: value for key, value in own[0].items() if any(value != each.get(key, value) for each in own)
    }:
        raise InputError(
            f"{scenario.name} sweeps {', '.join(unknown)}, so say which the recording has, for example: "
            + set_options(unknown)
        )
    point = max(scenario.points, key=lambda point: (1 + point.link.window.delay) * (1 + _doppler(point.link)))
    varied = _varied(scenario)
    guessed = varied - LOAD_KEYS - SNR_KEYS - {"link.antennas", "link.sensing"}
    chosen = {key: value for key, value in point.values.items() if key in guessed}
    # The longest channel need not be the fastest.
    links = [each.link for each in scenario.points]
    chosen |= (widest := covering(point.link, max(link.window.delay for link in links), max(map(_doppler, links))))
    design: dict[str, Any] = {"link.sensing": "otfs"} | widest
    if varied & LOAD_KEYS:
        users = point.link.frame.cells // DESIGN_SAMPLES_PER_USER
        design["users.active"] = max(1, min(users, point.link.preambles.count // 4))
    if varied & SNR_KEYS:
        design |= {"link.snr_db": DESIGN_SNR_DB, "link.snr_per": "user"}
    if point.detectors[0].kind.told:
        raise InputError(f"{point.detectors[0].label} must be told who is active: choose another --detector")
    notes = [f"Of the sweep, {set_options(chosen)} is assumed."] if chosen else []
    return changed(point, design), notes


def _doppler(link: LinkSettings) -> float:
    """A grid of even width reaches one bin less upwards than downwards."""
    return (len(link.window.dopplers) - 1) / 2 if link.window.on_grid else link.window.doppler


def covering(link: LinkSettings, delay: float, doppler: float) -> dict[str, Any]:
    """The values that stretch the link's channel to this many samples and bins, as far as the frame allows."""
    channel, frame, window = link.channel, link.frame, link.window
    if isinstance(channel, GridChannel):
        taps = min(math.ceil(delay) + 1, frame.cells), min(math.ceil(2 * doppler) + 1, frame.cells)
        values = dict(zip(("delay_taps", "doppler_taps"), taps, strict=True))
        return {f"channel.{name}": value for name, value in values.items() if value > getattr(channel, name)}
    assert isinstance(channel, ProfileChannel)
    later_us = (min(delay, frame.cells - 2) - window.delay) * frame.delay_bin_us
    faster_hz = (min(doppler, (frame.cells - 1) // 2) - window.doppler) * frame.doppler_bin_hz
    extra = {"delay_offset_us": later_us}
    if channel.doppler_offset_hz > channel.motion_hz(frame):
        extra["doppler_offset_hz"] = faster_hz
    elif channel.max_doppler_hz is not None:
        extra["max_doppler_hz"] = faster_hz
    else:
        extra["speed_kmh"] = faster_hz * 3.6 * LIGHT_M_PER_S / (frame.carrier_ghz * 1e9)
    return {f"channel.{name}": _rounded(getattr(channel, name) + more) for name, more in extra.items() if more > 1e-9}


def _rounded(value: float) -> float:
    """Down to three digits, so that a window at the frame's limit stays within it."""
    unit = 10 ** (math.floor(math.log10(value)) - 2)
    return float(f"{math.floor(value / unit + 1e-9) * unit:.3g}")


def assumed_keys(scenario: Scenario) -> list[str]:
    """Those under its first detector's `assume`."""
    return [*map(dotted, under(scenario.stated, "detectors", scenario.points[0].detectors[0].label, "assume"))]


def stated_antennas(scenario: Scenario) -> set[int]:
    return {point.link.link.antennas for point in scenario.points if ("link", "antennas") in scenario.stated}


def fitted(point: Point, antennas: int, preambles: Array | None, source: Path) -> Point:
    """The point with a recording's antennas and preambles."""
    values: dict[str, Any] = {"link.antennas": antennas}
    if (array := point.link.link.geometry) and antennas % array.rows:
        raise InputError(f"the recording's {antennas} antennas do not fill link.array_rows = {array.rows} rows")
    if preambles is not None:
        own = {
            "preambles.family": UserArray.of(source, preambles),
            "preambles.count": len(preambles),
            "preambles.domain": "delay-doppler",
            "preambles.shifts_per_root": None,
        }
        values |= {} if _same_codebook(point.link.replace(own), point.link) else own
    # A threshold can only be calibrated where some preambles are idle.
    count = values.get("preambles.count", point.link.preambles.count)
    if point.detectors[0].assumed.users.active >= count:
        values["users.active"] = count // 2
    point = replace(changed(point, values), detection=point.detection.among(count))
    for conflict in memory.shortage(point.link, point.detectors[0], point.detection, memory.available_bytes()):
        raise InputError(conflict.text)
    return point


def _same_codebook(link: LinkSettings, other: LinkSettings) -> bool:
    """If so the receiver is the one that `run` prepares, which may know the family's idle law without calibration."""
    return link.preambles.count == other.preambles.count and np.allclose(
        codebook(link.frame, link.preambles), codebook(other.frame, other.preambles), atol=1e-5
    )


def changed(point: Point, values: dict[str, Any]) -> Point:
    """With its first detector alone. What that detector was told to assume stands."""
    detector = point.detectors[0]

    def followed(key: str) -> bool:
        table, name = key.split(".")
        return bool(getattr(getattr(detector.assumed, table), name) == getattr(getattr(point.link, table), name))

    assumed = detector.assumed.replace({key: value for key, value in values.items() if followed(key)})
    return replace(point, link=point.link.replace(values), detectors=(replace(detector, assumed=assumed),))


def files_read_by(scenario: Scenario) -> list[Path]:
    values = (item for value in scenario.stated.values() for item in (value if isinstance(value, list) else [value]))
    return [value.path for value in values if isinstance(value, UserArray | OptionFile)]
