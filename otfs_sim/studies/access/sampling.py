"""Which slots to simulate for a fast table, and how many of each."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from otfs_sim.link.users import Users, draw_powers
from otfs_sim.scenario.access import Access
from otfs_sim.studies.access import traffic
from receiver.arrays import Array

_UNSTEADY = 0.07
"""A load at which the senders heard vary by this share from frame to frame gets `table_frames` frames."""


class Stratum(NamedTuple):
    """Slots of `least` up to `most` senders, with a mix of attempts that the protocol makes."""

    least: int
    most: int
    front: int = 13
    """Few of a slot's devices have made more retries than this."""

    def draw(self, levels: Array, users: Users, rng: np.random.Generator) -> Array:
        """The powers in one slot.

        A steady failure rate leaves the attempts geometrically distributed. While the load rises, hardly any have got
        beyond a front.
        """
        count = int(self.least * (self.most / self.least) ** rng.random())
        slope, front = rng.normal(-0.2, 0.4), (self.front + 1) * rng.random() ** 2 - 1
        retries = np.linspace(0, min(len(levels) - 1, 9), len(levels))
        weights = np.exp(slope * retries) / (1 + np.exp(1.4 * (retries - front)))
        return rng.choice(levels, count, p=weights / weights.sum()) * draw_powers(rng, users, count)


def ramp_levels(access: Access) -> Array:
    """The distinct powers that attempts are sent at, in order."""
    steps = min(access.attempts - 1, access.power_headroom_db / access.power_ramp_db) if access.power_ramp_db else 0
    return traffic.ramp(access, 1 + np.linspace(0, math.ceil(steps), min(math.ceil(steps), 60) + 1))


def first_frames(access: Access, preambles: int) -> dict[Stratum, int]:
    """A few for each doubling of the load, to show where more are needed."""
    busiest = min(traffic.peak_arrivals(access) * access.attempts, access.devices)
    # Beyond eight senders a preamble, 1 in 3,000 is alone, whatever the detector does.
    octaves = math.ceil(math.log2(min(busiest + 4 * math.sqrt(busiest) + 4, 8 * preambles)))
    return {Stratum(2**octave, 2 ** (octave + 1)): _step(access) for octave in range(octaves)}


def all_frames(access: Access, slow: bool, firsts: dict[Stratum, Array]) -> dict[Stratum, int]:
    """Given the first frames. A `slow` detector gets fewer.

    The protocol feels how many lone senders are heard, so frames go where that number is least predictable, and to
    the load at which it peaks.
    """

    def whole(frames: float) -> int:
        step = _step(access)
        return step * max(round(frames / step), 1)

    counts, best, most = {}, 0.1, 0.5 if slow else 3
    for stratum, first in firsts.items():
        best = max(best, _heard(first).mean())  # at this load or a lighter one
        room = 0.65 / first["senders"].mean()  # a crowded frame costs more, and lets fewer in
        counts[stratum] = whole(access.table_frames * min(_need(first, best), room, room**2, most))
    knee, near = _knee([*firsts.values()])
    return counts | {knee: whole(access.table_frames * min(2 * _need(near, best), most))}


def _step(access: Access) -> int:
    """A stratum's frames come in multiples of this, starting with one."""
    return max(access.table_frames // 10, 5)


def _knee(firsts: Sequence[Array]) -> tuple[Stratum, Array]:
    """The slots in which a rising load overwhelms the detector, and the first frames of such loads."""
    frames = np.concatenate(firsts)
    loads = frames["senders"].sum(axis=1)
    peak = statistics.median_low(loads[np.argsort(-_heard(frames), kind="stable")[: len(firsts[0]) // 2]])
    knee = Stratum(math.ceil(0.85 * peak), math.ceil(1.45 * peak), front=4)
    return knee, frames[(loads >= knee.least) & (loads <= knee.most)]


def _heard(frames: Array) -> Array:
    return ((frames["senders"] == 1) & frames["heard"]).sum(axis=1)


def _need(frames: Array, best: float) -> float:
    """In units of `table_frames`. `best` is the number heard that errors are measured against."""
    alone, heard = (frames["senders"] == 1).sum(axis=1), _heard(frames)
    return float(np.var(heard - alone * heard.sum() / max(alone.sum(), 1))) / (best * _UNSTEADY) ** 2
