"""Compare a detector's output with the truth. Every count and sum is per frame."""

import time
from dataclasses import dataclass

import numpy as np

from otfs_sim.link.frames import Frames, Link, scatter
from otfs_sim.reception.bases import Basis, complete_basis
from otfs_sim.reception.view import View
from otfs_sim.scoring.records import THRESHOLDS
from receiver.arrays import Array, energy


@dataclass(frozen=True)
class Truth:
    """The channels of a batch, in a detector's basis."""

    x: Array
    """(B, G, S, p)."""
    energy: Array
    """(B,): of the whole channels."""
    outside: Array
    """(B,): the part of `energy` that the basis cannot represent."""

    @classmethod
    def of(cls, frames: Frames, link: Link, basis: Basis) -> "Truth":
        inside = frames.channels(basis)
        complete = complete_basis(link.settings)
        whole = inside if basis == complete else frames.channels(complete)
        frame = frames.active.nonzero()[0]
        held, total = (_per_frame(frames, frame, energy(channels)) for channels in (inside, whole))
        return cls(scatter(inside, frames.active), total, np.maximum(total - held, 0))

    def error(self, estimate: Array, frames: Array) -> Array:
        """Σ_g ‖Ĥ_g − H_g‖²_F / L for the estimates of these frames."""
        x = self.x if len(frames) == len(self.x) else self.x[frames]
        return energy(estimate - x) + self.outside[frames]


class Trace:
    """Watches a solver, and keeps each frame's error after each iteration."""

    def __init__(self, truth: Truth, cap: int) -> None:
        self._truth, self._errors = truth, np.full((len(truth.x), cap), np.nan, np.float32)
        self.seconds = 0.0
        """Spent here, which is not the detector's time."""

    def __call__(self, iteration: int, frames: Array, estimate: Array) -> None:
        start = time.perf_counter()
        self._errors[frames, iteration] = self._truth.error(estimate, frames)
        self.seconds += time.perf_counter() - start

    def completed(self, iterations: Array, diverged: Array, period: int) -> Array:
        """(B, cap). A frame that stopped repeats its last period, and one that diverged estimates nothing."""
        steps, ran = np.arange(self._errors.shape[1]), iterations[:, None]
        source = np.where(steps < ran, steps, np.maximum(ran - period + (steps - ran) % period, 0))
        errors = np.take_along_axis(self._errors, source, axis=1)
        errors[diverged] = self._truth.energy[diverged, None]
        return errors


def count_decisions(frames: Frames, score: Array, detected: Array) -> dict[str, Array]:
    active = frames.active
    passed = np.searchsorted(THRESHOLDS, score)  # how many of the thresholds each score exceeds

    def at_most(preambles: Array) -> Array:
        counts = [
            np.bincount(row[own], minlength=len(THRESHOLDS) + 1) for row, own in zip(passed, preambles, strict=True)
        ]
        return np.cumsum(counts, axis=1, dtype=np.int32)[:, :-1]

    idle: Array = (~active).sum(axis=1).astype(np.int32)
    return {
        "users": np.bincount(frames.senders.frame, minlength=len(frames)),
        "used": active.sum(axis=1),
        "idle": idle,
        "misses": np.sum(active & ~detected, axis=1),
        "false_alarms": np.sum(~active & detected, axis=1),
        "roc_misses": at_most(active),
        "roc_false_alarms": idle[:, None] - at_most(~active),
    }


def score_users(frames: Frames, view: View, estimate: Array, detected: Array, tolerance_us: float) -> dict[str, Array]:
    """A user fails if missed, in a collision, or timed outside the tolerance. Only a waveform has timing."""
    senders = frames.senders
    served = detected[senders.frame, senders.preamble] & (np.bincount(frames.slots)[frames.slots] == 1)
    timed = served & view.link.settings.frame.physical
    delay_error = doppler_error = np.empty(0)
    if timed.any():
        found = view.strongest_path(estimate[senders.frame[timed], senders.preamble[timed]])
        delay_error, doppler_error = _timing_errors(frames, timed, view.link, *found)
        served[timed] = np.abs(delay_error) <= tolerance_us
    return {
        "failures": np.bincount(senders.frame[~served], minlength=len(frames)),
        "timed": np.bincount(senders.frame[timed], minlength=len(frames)),
        "delay_error_us2": _per_frame(frames, senders.frame[timed], delay_error**2),
        "doppler_error_hz2": _per_frame(frames, senders.frame[timed], doppler_error**2),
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


def _per_frame(frames: Frames, frame: Array, values: Array) -> Array:
    return np.bincount(frame, values, len(frames)).astype(float)
