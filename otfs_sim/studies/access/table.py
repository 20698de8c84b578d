"""The fast table: a detector's miss and false-alarm rates against a slot's load and power."""

from dataclasses import dataclass

import numpy as np

from otfs_sim.studies.access.slots import Slot
from otfs_sim.studies.access.surface import Surface
from receiver.arrays import Array
from receiver.compiled import njit

_OCTAVES_APART, _DB_APART = 0.5, 5.0


def observation(preambles: int) -> np.dtype[np.void]:
    """What is kept of a frame, for each preamble: its senders, their summed power, and the detector's decision."""
    each = (preambles,)
    return np.dtype([("senders", np.uint16, each), ("power", np.float32, each), ("heard", bool, each)])


@dataclass(frozen=True)
class RateTable:
    """Decides each preamble by a coin, weighted as the detector's decisions were in slots like this one."""

    miss: Surface
    """Over log2 senders, their mean power in dB, collided or not, and the preamble's power over that mean in dB."""
    false_alarm: Surface
    """Over the first two of those."""

    @classmethod
    def fit(cls, observed: Array) -> "RateTable":
        """`observed` has an `observation` for each frame."""
        senders, power, heard = observed["senders"].astype(int), observed["power"].astype(float), observed["heard"]
        points = [_points(*frame) for frame in zip(senders, power, strict=True)]
        crowds, used = np.array([each[0, :2] for each in points]), senders > 0
        spacings = _OCTAVES_APART, _DB_APART, 1, _DB_APART
        return cls(
            Surface.fit(np.concatenate(points), spacings, ~heard[used], np.ones(used.sum())),
            Surface.fit(crowds, spacings[:2], (heard & ~used).sum(1), (~used).sum(1)),
        )

    def __call__(self, slot: Slot, rng: np.random.Generator) -> Array:
        points = _points(slot.senders, np.bincount(slot.preamble, slot.power, len(slot.senders)))
        chance = self.false_alarm(points[:1, :2]).repeat(len(slot.senders))
        chance[slot.senders > 0] = 1 - self.miss(points)
        return rng.random(len(chance)) < chance


@njit(cache=True)
def _points(senders: Array, power: Array) -> Array:
    """From each preamble's senders and their summed power, the `miss` axes of those in use.

    The mean is of power to the ¾. A correlator feels every sender in full, but AMP cancels the loudest.
    """
    used, load, felt = np.flatnonzero(senders), senders.sum(), 0.0
    for g in used:
        felt += np.sqrt(power[g] * np.sqrt(senders[g] * power[g]))
    octave, mean_db = np.log2(load), 10 * np.log10(felt / load) / 0.75
    points = np.empty((len(used), 4))
    for n, g in enumerate(used):
        points[n] = octave, mean_db, 1.0 * (senders[g] > 1), 10 * np.log10(power[g]) - mean_db
    return points
