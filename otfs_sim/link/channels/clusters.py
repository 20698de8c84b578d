"""The clustered delay lines of 3GPP TR 38.901, 7.7.1: taps of 20 rays, each with its own directions at both ends."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from otfs_sim.link.channels.profile import Profile, ProfileChannel
from otfs_sim.link.ramps import phasor
from receiver.arrays import Array

RAY_OFFSETS = np.outer(
    [0.0447, 0.1413, 0.2492, 0.3715, 0.5129, 0.6797, 0.8844, 1.1481, 1.5195, 2.1551], [1, -1]
).ravel()
"""From a cluster's centre, in units of its spread (Table 7.5-3)."""


@dataclass(frozen=True)
class Clusters:
    """As tabulated, for the downlink: rays depart from the base station and arrive at the user."""

    source: str
    los: bool
    """Whether the first entry is the line of sight."""
    delays: Sequence[float]
    powers_db: Sequence[float]
    angles_deg: Sequence[Sequence[float]]
    """Four rows: the azimuth and zenith of departure, and of arrival."""
    spreads_deg: Sequence[float]
    """Of those four, within a cluster."""

    @property
    def profile(self) -> Profile:
        direct = self.powers_db[0] if self.los else None
        return Profile(self.source, True, self.delays[self.los :], self.powers_db[self.los :], direct)

    @property
    def rays_deg(self) -> Array:
        """(4, taps, rays), with the line of sight last."""
        offsets = np.outer(np.arange(len(self.delays)) >= self.los, RAY_OFFSETS)
        rays = np.array(self.angles_deg)[..., None] + np.multiply.outer(self.spreads_deg, offsets)
        return np.roll(rays, -self.los, axis=1)


CLUSTERS = {
    name: Clusters(**table) for name, table in json.loads((files(__package__) / "clusters.json").read_bytes()).items()
}


class ClusterChannel(ProfileChannel):
    """Rays have constant modulus and uniform phase. A ray's four angles are coupled at random within its cluster."""

    @property
    def clusters(self) -> Clusters:
        return CLUSTERS[self.name]

    @property
    def profile(self) -> Profile:
        return self.clusters.profile

    @property
    def rays(self) -> int:
        return len(RAY_OFFSETS)

    @property
    def steady_taps(self) -> slice:
        return slice(None)

    def cosines(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Of the angle at the user between a ray and its travel, which is level and in a uniform direction."""
        azimuths, zeniths = np.radians(self.clusters.rays_deg[2:], dtype=np.float32)
        heading = 2 * np.pi * rng.random((shape[0], 1, 1), np.float32)
        return (_coupled(rng, np.sin(zeniths), shape) * np.cos(azimuths - heading)).astype(float)

    def fading(self, rng: np.random.Generator, shape: tuple[int, ...], antennas: int) -> Array:
        return phasor(rng.random((*shape, antennas), np.float32)) * np.sqrt(self.shares, dtype=np.float32)[..., None]

    def directions(self, rng: np.random.Generator, shape: tuple[int, ...], upright: bool) -> Array:
        """Azimuths are scaled about their mean to an RMS spread of exactly `angle_spread_deg`."""
        (azimuths, zeniths), shares = self.clusters.rays_deg[:2], self.shares
        turns = np.exp(1j * np.radians(azimuths))
        offsets = np.angle(turns / np.sum(shares * turns))
        offsets -= np.sum(shares * offsets)
        scaled = offsets * self.angle_spread_deg / np.sqrt(np.sum(shares * offsets**2))
        return np.stack([_coupled(rng, scaled, shape), _coupled(rng, 90 - zeniths, shape)], axis=-1)

    def idle_keys(self) -> dict[str, str]:
        return {
            "rays_per_tap": f"does nothing on a CDL, whose clusters have {self.rays} rays",
            "elevation_spread_deg": "does nothing on a CDL, which has its own elevations",
        }


def _coupled(rng: np.random.Generator, values: Array, shape: tuple[int, ...]) -> Array:
    """(taps, rays) -> (users, taps, rays), shuffled within each tap."""
    return rng.permuted(np.broadcast_to(values, shape), axis=-1)
