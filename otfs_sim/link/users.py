"""Who sends: arrivals, the choice of preamble, place and power."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import exprel, ndtri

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
    path_loss_exponent: float = Field(default=0.0, ge=0, le=8)
    """Power falls as distance to this power, within `channel.cell_radius_m`. `link.snr_db` is then that of the edge."""
    min_distance_m: float = Field(default=35.0, gt=0, le=1e8)
    """With path loss, no user is nearer than this."""
    shadowing_db: float = Field(default=0.0, ge=0, le=20)
    """The standard deviation of a further loss that is Gaussian in dB, with mean 0."""
    power_control: float = Field(default=0.0, ge=0, le=1)
    """The share of its path loss and shadowing, in dB against the cell's edge, that a user makes up."""
    devices: Literal["fresh", "fixed"] = "fresh"
    """`fixed`: each preamble has its own device, which keeps its place and power. The default with `known_gains`."""


@dataclass(frozen=True)
class Senders:
    """The users of a batch of frames, an entry each."""

    frame: Array
    preamble: Array
    power: Array
    """Received, and relative to the power that `link.snr_db` refers to."""
    distance_m: Array | None = None
    """None without path loss, when a user's place is its channel's affair."""


class Devices(NamedTuple):
    """The last two fields of `Senders`."""

    power: Array
    distance_m: Array | None


def draw_senders(rng: np.random.Generator, users: Users, groups: int, frames: int, radius_m: float = 0) -> Senders:
    counts = rng.poisson(users.active, frames) if users.arrivals == "poisson" else np.full(frames, users.active)
    chosen = [
        rng.permutation(groups)[:count] if users.choice == "distinct" else rng.integers(groups, size=count)
        for count in counts
    ]
    frame, preamble = np.repeat(np.arange(frames), [len(preambles) for preambles in chosen]), np.concatenate(chosen)
    return Senders(frame, preamble, *devices_on(preamble, rng, users, groups, radius_m))


def devices_on(preambles: Array, rng: np.random.Generator, users: Users, groups: int, radius_m: float) -> Devices:
    """A device for each of these preambles: its own, or a fresh one."""
    if users.devices == "fresh":
        return _devices(users, radius_m, rng.random((3, len(preambles))))
    power, distance = fixed_devices(users, groups, radius_m)
    return Devices(power[preambles], None if distance is None else distance[preambles])


def fixed_devices(users: Users, groups: int, radius_m: float) -> Devices:
    """Each preamble's device. They take evenly spaced quantiles of each law, so that a few stand for the whole cell."""
    quantiles = np.tile((np.arange(groups) + 0.5) / groups, (3, 1))
    return _devices(users, radius_m, np.random.default_rng(0xCE11).permuted(quantiles, axis=1))


def _devices(users: Users, radius_m: float, quantiles: Array) -> Devices:
    """From (3, n) quantiles: of the power spread, the area within a user's distance, and its shadowing."""
    spread, area, shadow = quantiles
    gain_db, distance = users.shadowing_db * ndtri(np.maximum(shadow, 1e-16)), None
    if users.path_loss_exponent:
        distance = np.sqrt(users.min_distance_m**2 + area * (radius_m**2 - users.min_distance_m**2))
        gain_db += 10 * users.path_loss_exponent * np.log10(radius_m / distance)
    return Devices(_spread(users, spread) * 10 ** ((1 - users.power_control) * gain_db / 10), distance)


def mean_power(users: Users, radius_m: float) -> float:
    """Received, over users anywhere in the cell."""
    left = 1 - users.power_control
    mean = np.exp((left * users.shadowing_db * np.log(10) / 10) ** 2 / 2)
    if users.path_loss_exponent:  # the mean of area^(−exponent/2), for an area uniform from `least` to 1
        least = 2 * np.log(users.min_distance_m / radius_m)
        mean *= exprel((1 - left * users.path_loss_exponent / 2) * least) / exprel(least)
    return float(mean)


def draw_powers(rng: np.random.Generator, users: Users, count: int) -> Array:
    """Of users without a place in the cell."""
    return _spread(users, rng.random(count))


def _spread(users: Users, quantiles: Array) -> Array:
    """Uniform in dB over the spread, with mean 1."""
    width = users.power_spread_db * np.log(10) / 10
    mean = -np.expm1(-width) / width if width else 1.0
    return np.exp(-width * quantiles) / mean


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
