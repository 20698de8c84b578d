"""Compare a detector's output with the truth. Every count and sum is per frame."""

import time
from dataclasses import dataclass

import numpy as np

from otfs_sim.link.frames import Frames, Link, scatter
from otfs_sim.reception.bases import Basis, complete_basis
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
    by_preamble: tuple[Array, Array]
    """The same two for each preamble in use."""

    @classmethod
    def of(cls, frames: Frames, link: Link, basis: Basis) -> "Truth":
        inside = frames.channels(basis)
        complete = complete_basis(link.settings)
        whole = inside if basis == complete else frames.channels(complete)
        frame, each = frames.active.nonzero()[0], (energy(inside), energy(whole))
        held, total = (per_frame(frames, frame, energies) for energies in each)
        by_preamble = each[1], np.maximum(each[1] - each[0], 0)
        return cls(scatter(inside, frames.active), total, np.maximum(total - held, 0), by_preamble)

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
        start = time.thread_time()
        self._errors[frames, iteration] = self._truth.error(estimate, frames)
        self.seconds += time.thread_time() - start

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


def per_frame(frames: Frames, frame: Array, values: Array) -> Array:
    """The sum of the values that belong to each frame."""
    return np.bincount(frame, values, len(frames)).astype(float)
