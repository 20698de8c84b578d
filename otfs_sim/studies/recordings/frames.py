"""A prepared receiver at work on recorded frames. These functions run in the workers."""

import numpy as np

from otfs_sim.reception.preparation import Receiver
from otfs_sim.reception.view import View
from otfs_sim.scoring.picture import picture
from otfs_sim.scoring.records import records
from otfs_sim.studies.recordings.detected import Part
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


def _detect(receiver: Receiver, y: Array) -> tuple[Detection, Array]:
    """Built-in detectors need no scale, but a plug-in may have learned one, so frames get the power it was shown."""
    link = receiver.view.assumed
    power = max(link.settings.users.active, 1) / link.settings.frame.samples + link.noise_power
    y, scale = rescaled(y, power)
    return receiver.detect_samples(y), scale


def detect_frames(receiver: Receiver, chunk: tuple[int, Array]) -> Part:
    """`chunk` is the number of its first frame, and (B, L, p) samples."""
    (first, y), size, rows, diverged = chunk, receiver.view.link.block_size, [], []
    for start in range(0, len(y), size):
        found, scale = _detect(receiver, y[start : start + size])
        frame, preamble = np.nonzero(found.detected(receiver.detection.false_alarm))
        estimates = found.estimate[frame, preamble]
        delay_us, doppler_hz = receiver.view.strongest_path(estimates)
        # A detector may find a preamble and still estimate nothing for it.
        held = estimates.any(axis=(1, 2))
        measured = {"delay_us": delay_us, "doppler_hz": doppler_hz} | _angles(
            receiver.view, estimates, delay_us, doppler_hz
        )
        packets = {
            name: getattr(found, name)[frame, preamble] for name in ("checked", "bits") if isinstance(found, Decoded)
        }
        rows.append(
            records(
                frame=first + start + frame,
                preamble=preamble,
                score=found.score[frame, preamble].astype(float),
                power_db=decibels(energy(estimates) / y.shape[2]) + 20 * np.log10(scale[frame]),
                **{name: np.where(held, values, np.nan).astype(float) for name, values in measured.items()},
                **packets,
            )
        )
        diverged.append(found.diverged)
    return Part(first, np.concatenate(rows), np.concatenate(diverged))


def _angles(view: View, estimates: Array, delay_us: Array, doppler_hz: Array) -> dict[str, Array]:
    """On an array, the direction from which the most arrives at each (S, p) channel's delay and Doppler."""
    frame, front, basis = view.link.settings.frame, view.link.settings.link, view.basis
    if not (array := front.geometry) or front.antennas == 1:
        return {}
    gains = np.einsum(
        "npij,ni,nj->np",
        basis.unmix(estimates.mT),
        basis.along_delay(delay_us / frame.delay_bin_us).conj(),
        basis.along_doppler(doppler_hz / frame.doppler_bin_hz).conj(),
    )
    cosines, steps = np.zeros((len(gains), 2)), array.mesh(4).reshape(-1, 2)
    for zoom in range(3):  # each mesh covers the step of the one before
        tried = cosines[:, None] + steps / (2 * np.array([array.columns, array.rows])) ** zoom
        cosines = tried[np.arange(len(gains)), np.abs(np.vecdot(array.towards(tried), gains[:, None])).argmax(axis=1)]
    azimuth, elevation = array.angles(cosines)
    return {"angle_deg": azimuth} | ({"elevation_deg": elevation} if array.rows > 1 else {})


def decibels(power: Array) -> Array:
    """NaN for zero."""
    return 10 * np.log10(np.where(power > 0, power, np.nan), dtype=float)


def picture_frame(receiver: Receiver, y: Array) -> Array:
    """The picture of one (1, L, p) frame."""
    found, scale = _detect(receiver, y)
    return picture(receiver.view, found, receiver.detection.false_alarm, scale=scale[0])
