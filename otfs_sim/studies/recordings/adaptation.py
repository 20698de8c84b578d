"""Check a recording against what its receiver was to assume, and assume otherwise where it does not fit."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from otfs_sim.files.capture import Capture
from otfs_sim.link import Link
from otfs_sim.link.window import Window
from otfs_sim.reception import memory
from otfs_sim.reception.bases import GridBasis
from otfs_sim.reception.codebook import worst_cross_ambiguity
from otfs_sim.reception.settings import WINDOW_KEYS
from otfs_sim.scenario.points import Point
from otfs_sim.studies.recordings.design import changed, covering, set_options
from otfs_sim.studies.recordings.images import powers_db
from otfs_sim.studies.recordings.pursuit import Pick
from otfs_sim.studies.recordings.survey import sample_frames, survey

FAR_DB = 7
"""A receiver prepared for an SNR this much too low has too coarse a basis. One prepared for too high a one has not."""
HIGHEST_SNR_DB = 30
ALIAS = 0.8
"""Two preambles that correlate this well at some shift are as good as one."""
MOST_WIDENINGS = 4


def adapted(point: Point, capture: Capture, assumed_keys: Collection[str]) -> tuple[Point, list[str]]:
    """The point to prepare for, and what to tell the user. `assumed_keys` are those under the detector's `assume`."""
    frames, original = sample_frames(capture), point
    frame, notes, reason = point.link.frame, [], ""
    values: dict[str, Any] = {}
    for attempt in range(MOST_WIDENINGS + 1):
        window = _window(point)
        found = survey(frames, original.link, window)
        if not found.outside or not any(extent := _extent(found.outside, window)):
            break
        # A frame may have a rule of its own for the window, as the PRACH has.
        allowed = frame.searched(asked := Window.spanning(*extent))
        wanted = covering(point.detectors[0].assumed, min(extent[0], allowed.delay), allowed.doppler)
        wider = changed(point, wanted)
        aliases = _aliases(wider) if allowed == asked else _window(wider) == window
        reason = _fixed(point, assumed_keys) or _obstacle(wider, aliases)
        if reason or not wanted or attempt == MOST_WIDENINGS:
            notes.append(
                f"Warning: users lie outside the window of {_described(point)}, with "
                f"{_farthest(found.outside, point)}, and may be missed or taken for others. It was not widened, "
                f"since {reason or 'the frame holds no wider one'}."
            )
            break
        point, values = wider, values | wanted
    if values:
        notes.insert(
            0,
            f"Users lie outside the assumed window of {_described(original)}, so it was widened to "
            f"{_described(point)}, as by {set_options(values)}.",
        )
    early = [path.delay for path in found.outside if path.delay < -0.6]
    if len(early) > len(found.outside) / 3 and not reason:
        notes.append(
            f"Warning: paths arrive up to {-min(early) * frame.delay_bin_us:.3g} µs before their frame starts, outside "
            "the window, so users may be missed. Cut the frames earlier, with --first-sample."
        )
    # With unequal powers only the strong users may have been seen.
    snr_db, (usual_db, strong_db) = _snr_db(point), powers_db(point.detectors[0].assumed, 0.5, 0.99)
    if min(found.snr_db - strong_db, HIGHEST_SNR_DB) >= snr_db + FAR_DB and "link.snr_db" not in assumed_keys:
        higher_db = min(5 * math.ceil((found.snr_db - max(usual_db, 0)) / 5), HIGHEST_SNR_DB)
        point = changed(point, {"link.snr_db": float(higher_db), "link.snr_per": "user"})
        notes.append(
            f"Its users have an SNR of {found.snr_db:z.0f} dB or more, so the receiver was prepared for {higher_db} dB "
            f"in place of {snr_db:z.0f}."
        )
    return point, notes


def _window(point: Point) -> Window:
    return point.detection.window(point.detectors[0].assumed)


def _snr_db(point: Point) -> float:
    """Per user, however the scenario states it."""
    assumed = Link(point.detectors[0].assumed)
    noise = assumed.noise_power * assumed.settings.frame.sampling.duration
    return -10 * math.log10(noise) if noise else math.inf


def _reach(paths: list[Pick]) -> tuple[float, float]:
    """The delay and Doppler that hold most of their energy. The weakest may be mere echoes of the others."""
    places, weights = [(path.delay, abs(path.doppler)) for path in paths], [path.energy for path in paths]
    delay, doppler = np.quantile(places, 0.85, axis=0, weights=weights, method="inverted_cdf")
    return float(delay), float(doppler)


def _extent(paths: list[Pick], window: Window) -> tuple[float, float]:
    """What to cover, or zero on an axis that fits. The farthest path seen is seldom the farthest there is."""
    if window.on_grid:
        faster = (abs(path.doppler) for path in paths if int(path.doppler) not in window.dopplers)
        return max(path.delay for path in paths), max(faster, default=0)
    delay, doppler = _reach(paths)
    delay = max([delay, *(path.delay for path in paths if path.energy > 0.3)])
    return (delay > window.delay + 0.5) * (1.15 * delay + 0.5), (
        doppler > min(window.doppler + 0.2, 2 * window.doppler)
    ) * 1.1 * doppler


def _fixed(point: Point, assumed_keys: Collection[str]) -> str:
    """What the user has said that fixes the window, if anything."""
    (detector,) = point.detectors
    if fixed := [key for key in WINDOW_KEYS if getattr(point.detection, key.partition(".")[2]) is not None]:
        return f"{fixed[0]} fixes it"
    if any(key.startswith("channel.") for key in assumed_keys):
        return f"detectors.{detector.label}.assume fixes it"
    return "the receiver is fitted to channel.samples" if detector.assumed.channel.samples else ""


def _aliases(point: Point) -> bool:
    """Two users' delays may differ by the window's length, and their Dopplers by its whole width."""
    window = _window(point)
    reach = math.floor(2 * window.doppler + 0.5)
    gaps = GridBasis(point.link.frame, range(math.floor(window.delay + 0.5) + 1), range(-reach, reach + 1))
    return worst_cross_ambiguity(Link(point.link).spectra, gaps) > ALIAS


def _obstacle(wider: Point, aliases: bool) -> str:
    """What is wrong with the wider window, if anything."""
    if aliases:
        return "in a wider one the preambles would alias: one, shifted, would look like another"
    if any(memory.shortage(wider.link, wider.detectors[0], wider.detection, memory.available_bytes())):
        return "a wider one would not fit in memory"
    return ""


def _described(point: Point) -> str:
    window, frame = _window(point), point.link.frame
    return f"0 to {window.delay * frame.delay_bin_us:.3g} µs and ±{window.doppler * frame.doppler_bin_hz:.0f} Hz"


def _farthest(paths: list[Pick], point: Point) -> str:
    frame = point.link.frame
    delay, doppler = _reach(paths)
    return f"paths out to {delay * frame.delay_bin_us:.3g} µs and {doppler * frame.doppler_bin_hz:.0f} Hz"
