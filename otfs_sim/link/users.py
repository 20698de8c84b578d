"""Who sends: arrivals, the choice of preamble, and power."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from otfs_sim.link.section import MOST_USERS, Section
from receiver.arrays import Array


class Users(Section):
    """Who transmits in a frame."""

    active: int = Field(default=20, ge=0, le=MOST_USERS)
    """K, or its mean with Poisson arrivals."""
    load: float | None = Field(default=None, ge=0, le=100)
    """Users per sample, in place of `active`, which becomes round(load·M·N)."""
    arrivals: Literal["fixed", "poisson"] = "fixed"
    """The law of the number of users in a frame."""
    choice: Literal["distinct", "random"] = "distinct"
    """`distinct`: assigned preambles. `random`: users may collide, and may outnumber the preambles."""
    power_spread_db: float = Field(default=0.0, ge=0, le=100)
    """Powers are uniform in dB over this width, their mean unchanged."""


@dataclass(frozen=True)
class Senders:
    """The users of a batch of frames, an entry each."""

    frame: Array
    preamble: Array
    power: Array
    """Relative to the power that `link.snr_db` refers to."""


def draw_senders(rng: np.random.Generator, users: Users, groups: int, frames: int) -> Senders:
    counts = rng.poisson(users.active, frames) if users.arrivals == "poisson" else np.full(frames, users.active)
    chosen = [
        rng.permutation(groups)[:count] if users.choice == "distinct" else rng.integers(groups, size=count)
        for count in counts
    ]
    frame = np.repeat(np.arange(frames), [len(preambles) for preambles in chosen])
    return Senders(frame, np.concatenate(chosen), draw_powers(rng, users, len(frame)))


def draw_powers(rng: np.random.Generator, users: Users, count: int) -> Array:
    """Uniform in dB over the spread, with mean 1."""
    width = users.power_spread_db * np.log(10) / 10
    mean = -np.expm1(-width) / width if width else 1.0
    return np.exp(-width * rng.random(count)) / mean


def mean_load(users: Users, groups: int) -> float:
    """The mean number of preambles in use."""
    if users.choice == "distinct":
        return min(users.active, groups)
    idle = np.exp(-users.active / groups) if users.arrivals == "poisson" else (1 - 1 / groups) ** users.active
    return float(groups * (1 - idle))


def draw_sharers(rng: np.random.Generator, users: Users, groups: int, count: int) -> Array:
    """How many users are on each of `count` preambles in use: binomial or Poisson, given at least one."""
    if users.choice == "distinct" or users.active == 0:
        return np.ones(count, int)
    if users.arrivals == "poisson":
        sharers = np.arange(1, 2 * users.active + 20)
        odds = users.active / groups / sharers
    else:
        sharers = np.arange(1, users.active + 1)
        odds = (users.active + 1 - sharers) / sharers / max(groups - 1, 1e-12)
    logs = np.cumsum(np.log(odds))  # each entry of odds is P(m) / P(m − 1)
    return rng.choice(sharers, count, p=np.exp(logs - np.logaddexp.reduce(logs)))


def superpose(values: Array, slots: Array, count: int) -> Array:
    """The sum of the values in each of `count` slots."""
    total = np.zeros((count, *values.shape[1:]), values.dtype)
    if len(np.unique(slots)) == len(slots):
        total[slots] = values  # far quicker, where no one collides
    else:
        np.add.at(total, slots, values)
    return total
