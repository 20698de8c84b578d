"""What became of each user, and the sums of that over each frame."""

import numpy as np

from otfs_sim.link.frames import Frames, Link
from otfs_sim.reception.view import View
from otfs_sim.scoring.errors import Truth, per_frame
from receiver.arrays import Array, Arrays, energy
from receiver.model import Detection


def user_outcomes(
    frames: Frames, view: View, truth: Truth, found: Detection, detected: Array, tolerance_us: float
) -> Arrays:
    """A user fails if missed, in a collision, or timed outside the tolerance. Only a waveform has timing.

    `energy` and `error` are those of the preamble's channel, which users who collide share.
    """
    senders = frames.senders
    own, collided = (senders.frame, senders.preamble), np.bincount(frames.slots)[frames.slots] > 1
    served = detected[own] & ~collided
    timed, estimates = served & view.link.settings.frame.physical, found.estimate[own]
    delay_error, doppler_error = np.full((2, len(served)), np.nan)
    if timed.any():
        strongest = view.strongest_path(estimates[timed])
        delay_error[timed], doppler_error[timed] = _timing_errors(frames, timed, view.link, *strongest)
    whole, outside = (values[frames.slots] for values in truth.by_preamble)
    return {
        "frame": senders.frame,
        "preamble": senders.preamble,
        "power_db": 10 * np.log10(senders.power),
        "score": found.score[own],
        "detected": detected[own],
        "collided": collided,
        "failed": ~served | (np.abs(delay_error) > tolerance_us),
        "energy": whole,
        "error": energy(estimates - truth.x[own]) + outside,
        "delay_error_us": delay_error,
        "doppler_error_hz": doppler_error,
    }


def user_sums(frames: Frames, users: Arrays) -> Arrays:
    frame, timed = users["frame"], ~np.isnan(users["delay_error_us"])
    return {
        "failures": np.bincount(frame[users["failed"]], minlength=len(frames)),
        "timed": np.bincount(frame[timed], minlength=len(frames)),
        "delay_error_us2": per_frame(frames, frame[timed], users["delay_error_us"][timed] ** 2),
        "doppler_error_hz2": per_frame(frames, frame[timed], users["doppler_error_hz"][timed] ** 2),
    }


def _timing_errors(frames: Frames, users: Array, link: Link, delay_us: Array, doppler_hz: Array) -> tuple[Array, Array]:
    """Against each user's strongest path, or the nearest of those that tie."""
    paths, frame = frames.paths[users], link.settings.frame
    doppler_errors = doppler_hz[:, None, None] / frame.doppler_bin_hz - paths.dopplers
    delay_errors = np.broadcast_to(
        (delay_us[:, None] / frame.delay_bin_us - paths.delays)[..., None], doppler_errors.shape
    )
    powers = energy(paths.gains, 3)
    strongest = powers >= 0.9999 * powers.max(axis=(1, 2), keepdims=True)
    distances = np.where(strongest, delay_errors**2 + doppler_errors**2, np.inf).reshape(len(paths), -1)
    nearest = (np.arange(len(paths)), *np.divmod(distances.argmin(axis=1), powers.shape[2]))
    return delay_errors[nearest] * frame.delay_bin_us, doppler_errors[nearest] * frame.doppler_bin_hz
