"""Users' channels as the receiver's antennas meet them."""

import numpy as np

from otfs_sim.link.paths import Paths
from otfs_sim.link.settings import LinkSettings
from receiver.arrays import Array


def draw_paths(rng: np.random.Generator, settings: LinkSettings, powers: Array, antennas: int) -> Paths:
    """A channel for each of `powers`, which is its mean energy at each antenna."""
    paths = settings.channel.draw(rng, settings.frame, len(powers), antennas)
    gains = paths.gains * np.sqrt(powers, dtype=np.float32)[:, None, None, None]
    if correlation := settings.link.antenna_correlation:
        # The Cholesky factor of correlation^|a − b|, in closed form.
        index = np.arange(antennas)
        factor = np.tril(correlation ** np.abs(index[:, None] - index)) * np.sqrt(1 - correlation**2 * (index > 0))
        gains = (gains.reshape(-1, antennas) @ factor.T.astype(np.complex64)).reshape(gains.shape)
    return Paths(paths.delays, paths.dopplers, gains)
