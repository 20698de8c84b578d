"""The fast table: a detector's miss and false-alarm rates against a slot's load and power."""

from dataclasses import dataclass

import numpy as np

from otfs_sim.access.slots import Slot
from otfs_sim.access.surface import Surface
from receiver.arrays import Array

_OCTAVES_APART, _DB_APART = 0.5, 5.0


def observation(preambles: int) -> np.dtype[np.void]:
    """What is kept of a frame, for each preamble: its senders, their summed power, and the detector's decision."""
    each = (preambles,)
    return np.dtype([("senders", np.uint16, each), ("power", np.float32, each), ("heard", bool, each)])


@dataclass(frozen=True)
class Table:
    """Decides each preamble by a coin, weighted as the detector's decisions were in slots like this one."""

    miss: Surface
    """Over log2 senders, their mean power in dB, collided or not, and the preamble's power over that mean in dB."""
    false_alarm: Surface
    """Over the first two of those."""

    @classmethod
    def fit(cls, observed: Array) -> "Table":
        """`observed` has an `observation` for each frame."""
        senders, power, heard = observed["senders"], observed["power"].astype(float), observed["heard"]
        octave, mean_db = _crowd(senders, power)
        used = senders > 0
        frame = used.nonzero()[0]
        axes = octave[frame], mean_db[frame], (senders[used] > 1) * 1.0, _db(power[used]) - mean_db[frame]
        return cls(
            Surface.fit(axes, (_OCTAVES_APART, _DB_APART, 1, _DB_APART), ~heard[used], np.ones(len(frame))),
            Surface.fit((octave, mean_db), (_OCTAVES_APART, _DB_APART), (heard & ~used).sum(1), (~used).sum(1)),
        )

    def __call__(self, slot: Slot, rng: np.random.Generator) -> Array:
        power = np.bincount(slot.preamble, slot.power, len(slot.senders))
        octave, mean_db = map(float, _crowd(slot.senders, power))
        miss = self.miss.at(octave).at(mean_db)
        own_db = _db(power[slot.preamble]) - mean_db
        missed = np.where(slot.senders[slot.preamble] > 1, miss.at(1)(own_db), miss.at(0)(own_db))
        chance = np.full(len(slot.senders), self.false_alarm.at(octave)(mean_db))
        chance[slot.preamble] = 1 - missed
        return rng.random(len(chance)) < chance


def _crowd(senders: Array, power: Array) -> tuple[Array, Array]:
    """From each preamble's senders and their summed power: log2 of the load, and a mean power in dB.

    The mean is of power to the ¾. A correlator feels every sender in full, but AMP cancels the loudest.
    """
    load = senders.sum(axis=-1)
    return np.log2(load), _db((senders**0.25 * power**0.75).sum(axis=-1) / load) / 0.75


def _db(power: Array) -> Array:
    return 10 * np.log10(power)
