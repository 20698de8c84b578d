"""The fast table: a detector's miss and false-alarm rates against a slot's load and power."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from otfs_sim.access import traffic
from otfs_sim.access.slots import Slot
from otfs_sim.access.surface import Surface
from otfs_sim.link.users import draw_powers
from otfs_sim.scenario.access import Access
from otfs_sim.scenario.schema import Users
from receiver.arrays import Array

_OCTAVES_APART, _DB_APART = 0.5, 5.0
_UNSTEADY = 0.07
"""A load at which the senders heard vary by this share from frame to frame gets `table_frames` frames."""


def octaves(access: Access, preambles: int) -> range:
    """Each k for which the table needs frames of 2ᵏ to 2ᵏ⁺¹ senders."""
    busiest = min(traffic.peak_arrivals(access) * access.attempts, access.devices)
    # Beyond eight senders a preamble, 1 in 3,000 is alone, whatever the detector does.
    return range(math.ceil(math.log2(min(busiest + 4 * math.sqrt(busiest) + 4, 8 * preambles))))


def first_frames(access: Access) -> int:
    """How many frames of each octave show whether it needs more."""
    return max(access.table_frames // 10, 5)


def frames_needed(access: Access, firsts: Iterable[Array]) -> Iterator[int]:
    """For each octave in turn, given its first frames.

    The protocol feels how many lone senders are heard, so frames go where that number is least predictable.
    """
    best = 0.1  # the most that are heard in a frame, at this load or a lighter one
    for first in firsts:
        lone = first["senders"] == 1
        alone, heard = lone.sum(axis=1), (lone & first["heard"]).sum(axis=1)
        best = max(best, heard.mean())
        spread = np.std(heard - alone * heard.sum() / max(alone.sum(), 1)) / best
        room = 0.65 / first["senders"].mean()  # a crowded frame costs more, and lets fewer in
        share = min((spread / _UNSTEADY) ** 2, room, room**2, 3)
        yield len(first) * max(round(share * access.table_frames / len(first)), 1)


def ramp_levels(access: Access) -> Array:
    """The distinct powers that attempts are sent at, in order."""
    steps = min(access.attempts - 1, access.power_headroom_db / access.power_ramp_db) if access.power_ramp_db else 0
    return traffic.ramp(access, 1 + np.linspace(0, math.ceil(steps), min(math.ceil(steps), 60) + 1))


def draw_senders(octave: int, levels: Array, users: Users, rng: np.random.Generator) -> Array:
    """The powers in one slot of the kind that the protocol makes.

    A steady failure rate leaves the attempts geometrically distributed. While the load rises, hardly any have got
    beyond a front, which is mostly drawn early: those slots decide when the detector is overwhelmed.
    """
    count, slope, front = int(2 ** (octave + rng.random())), rng.normal(-0.2, 0.4), 14 * rng.random() ** 2 - 1
    retries = np.linspace(0, min(len(levels) - 1, 9), len(levels))
    weights = np.exp(slope * retries) / (1 + np.exp(1.4 * (retries - front)))
    return rng.choice(levels, count, p=weights / weights.sum()) * draw_powers(rng, users, count)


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
