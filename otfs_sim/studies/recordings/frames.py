"""A prepared receiver at work on recorded frames. These functions run in the workers."""

from dataclasses import replace

import numpy as np

from otfs_sim.link.users import mean_power
from otfs_sim.reception.preparation import Receiver
from otfs_sim.reception.view import View
from otfs_sim.scoring.picture import picture
from otfs_sim.scoring.records import records
from otfs_sim.studies.recordings.detected import NO_PATHS, Part
from otfs_sim.studies.recordings.images import FAINT_DB, images, powers_db
from receiver.arrays import Array, energy
from receiver.decoding.decoded import Decoded
from receiver.model import Detection


def rescaled(y: Array, power: float) -> tuple[Array, Array]:
    """(B, L, p) at any scale -> complex64 with this mean power in each frame, and the (B,) amplitudes divided out."""
    y = y.astype(complex)
    peak = np.abs(y).max(axis=(1, 2), keepdims=True)
    peak[peak == 0] = 1
    # The peak goes first, so that squaring can neither overflow nor underflow.
    scale = peak * np.sqrt(np.mean(np.abs(y / peak) ** 2, axis=(1, 2), keepdims=True) / power)
    scale[scale == 0] = 1
    return (y / scale).astype(np.complex64, order="C"), scale.ravel()


def _detect(receiver: Receiver, y: Array) -> tuple[Detection, Array, int]:
    """The detection, each frame's scale, and how many detections were left out as a radio's images."""
    link = receiver.view.assumed
    # A plug-in may have learned a scale, so frames get the power that it was shown.
    users = max(link.settings.users.active, 1) * mean_power(link.settings.users, link.settings.channel.cell_radius_m)
    y, scale = rescaled(y, users / link.settings.frame.samples + link.noise_power)
    found = receiver.detect_samples(y)
    # Where the scenario expects unequal users, a faint one is no surprise.
    gap_db = FAINT_DB + np.ptp(powers_db(link.settings, 0.01, 0.99))
    copies = images(receiver.view, y, found.estimate, found.detected(receiver.detection.false_alarm), gap_db)
    return replace(found, score=np.where(copies, 0, found.score)), scale, int(copies.sum())


def detect_frames(receiver: Receiver, chunk: tuple[int, Array], resolve: bool) -> Part:
    """`chunk` is the number of its first frame, and (B, L, p) samples. `resolve` asks for every user's paths."""
    (first, y), size = chunk, receiver.view.link.block_size
    parts = [_block(receiver, first + start, y[start : start + size], resolve) for start in range(0, len(y), size)]
    _, rows, diverged, paths, left_out = zip(*parts, strict=True)
    return Part(first, np.concatenate(rows), np.concatenate(diverged), np.concatenate(paths), sum(left_out))


def _block(receiver: Receiver, first: int, y: Array, resolve: bool) -> Part:
    found, scale, left_out = _detect(receiver, y)
    frame, preamble = np.nonzero(found.detected(receiver.detection.false_alarm))
    estimates, scale_db = found.estimate[frame, preamble], 20 * np.log10(scale[frame])
    columns = {
        "frame": first + frame,
        "preamble": preamble,
        "score": found.score[frame, preamble].astype(float),
        "power_db": decibels(energy(estimates) / y.shape[2]) + scale_db,
    }
    paths, held = NO_PATHS, np.flatnonzero(estimates.any(axis=(1, 2)))
    if resolve:
        owner, power, places = _paths(receiver.view, estimates)
        power_db = decibels(power) + scale_db[owner]
        paths = records(frame=first + frame[owner], preamble=preamble[owner], **places, power_db=power_db)
    if resolve and "angle_deg" in places:
        held, leading = np.unique(owner, return_index=True)
        strongest = {name: values[leading] for name, values in places.items()}
    else:
        strongest = dict(zip(("delay_us", "doppler_hz"), receiver.view.strongest_path(estimates[held]), strict=True))
    # A detector may find a preamble and still estimate nothing for it.
    for name, values in strongest.items():
        columns[name] = np.full(len(frame), np.nan)
        columns[name][held] = values
    if isinstance(found, Decoded):
        columns |= {"checked": found.checked[frame, preamble], "bits": found.bits[frame, preamble]}
    return Part(first, records(**columns), found.diverged, paths, left_out)


def _paths(view: View, estimates: Array) -> tuple[Array, Array, dict[str, Array]]:
    """Each path's estimate, its power, and where it lies, with the angles that the antennas can tell."""
    paths, array = view.paths(estimates), view.assumed.settings.link.geometry
    names = {"delay_us": "delay_us", "doppler_hz": "doppler_hz"}
    names |= {"angle_deg": "azimuth_deg"} if array and array.columns > 1 else {}
    names |= {"elevation_deg": "elevation_deg"} if array and array.rows > 1 else {}
    return paths["estimate"], paths["power"], {name: paths[field].astype(float) for name, field in names.items()}


def decibels(power: Array) -> Array:
    """NaN for zero."""
    return 10 * np.log10(np.where(power > 0, power, np.nan), dtype=float)


def picture_frame(receiver: Receiver, y: Array) -> Array:
    """The picture of one (1, L, p) frame."""
    found, scale, _ = _detect(receiver, y)
    return picture(receiver.view, found, receiver.detection.false_alarm, scale=scale[0])
