"""Users' channels as the receiver's antennas meet them."""

import numpy as np

from otfs_sim.link.paths import Paths
from otfs_sim.link.settings import LinkSettings
from receiver.arrays import Array


def draw_paths(
    rng: np.random.Generator, settings: LinkSettings, powers: Array, antennas: int, distances_m: Array | None = None
) -> Paths:
    """A channel for each of `powers`, which is its mean energy at each of the first `antennas`."""
    channel, array = settings.channel, settings.link.geometry
    paths = channel.draw(rng, settings.frame, len(powers), 1 if array else antennas, distances_m)
    gains, angles = paths.gains * np.sqrt(powers, dtype=np.float32)[:, None, None, None], None
    if array:
        angles = channel.directions(rng, gains.shape[:3], array.rows > 1)
        angles[..., 0] += channel.sector_deg * (rng.random((len(powers), 1, 1)) - 0.5)
        angles[..., 0] = (angles[..., 0] + 180) % 360 - 180
        if antennas > 1:
            gains = gains * array.steering(angles[..., 0], angles[..., 1])[..., :antennas]
    elif correlation := settings.link.antenna_correlation:
        direct, gains = gains[:, channel.steady_taps], _mixed(gains, correlation)
        gains[:, channel.steady_taps] = _turned(direct, correlation)
    return Paths(paths.delays, paths.dopplers, gains, paths.powers * powers[:, None, None], angles)


def _mixed(gains: Array, correlation: float) -> Array:
    """Independent Gaussian gains, times the Cholesky factor of correlation^|a − b|."""
    index = np.arange(gains.shape[-1])
    factor = np.tril(correlation ** np.abs(index[:, None] - index)) * np.sqrt(1 - correlation**2 * (index > 0))
    return (gains.reshape(-1, len(index)) @ factor.T.astype(np.complex64)).reshape(gains.shape)


def _turned(gains: Array, correlation: float) -> Array:
    """The same correlation for gains that must keep their modulus: the phase takes a step from antenna to antenna.

    For u uniform on the unit circle, (u + ρ)/(1 + ρu) lies on it too, and has mean ρ.
    """
    u = np.sign(gains[..., 1:])
    steps = (u + correlation) / (1 + correlation * u)
    return np.cumprod(np.concatenate([gains[..., :1], steps], axis=-1), axis=-1)
