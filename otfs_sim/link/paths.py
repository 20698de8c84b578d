"""Users' multipath channels, and what they do to a waveform."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.fft import ifft

from otfs_sim.link.ramps import delay_ramps, doppler_ramps, phasor
from receiver.arrays import Array

CHUNK = 2**18
"""Entries of the largest temporary array, so that it stays in the cache."""


@dataclass(frozen=True)
class Paths:
    """A path is one ray of one tap. Delays and Dopplers are integers on the grid."""

    delays: Array
    """(users, taps), in samples."""
    dopplers: Array
    """(users, taps, rays), in bins."""
    gains: Array
    """(users, taps, rays, p)."""
    powers: Array | None = None
    """(users, taps, rays): the mean of |gain|² at an antenna, where the paths come from a model."""
    angles: Array | None = None
    """(users, taps, rays, 2): azimuth and elevation in degrees, where they meet an array."""

    def __len__(self) -> int:
        return len(self.delays)

    def __getitem__(self, users: Array | slice) -> "Paths":
        return Paths(**{name: values[users] for name, values in vars(self).items() if values is not None})

    @property
    def on_grid(self) -> bool:
        return self.delays.dtype.kind == "i"

    def weights(self, samples: int) -> Array:
        """(users, taps, rays, p): h exp(−j2πνℓ/L), which multiplies a path's two ramps."""
        return self.gains * phasor(self.dopplers * self.delays[..., None] / -samples)[..., None]

    def binned(self, delays: range, dopplers: range) -> Array:
        """(users, delays · Dopplers, p): the gain in each bin, for paths on the grid."""
        row, column = self.delays - delays.start, self.dopplers[..., 0] - dopplers.start
        inside = (row >= 0) & (row < len(delays)) & (column >= 0) & (column < len(dopplers))
        x = np.zeros((len(self), len(delays) * len(dopplers), self.gains.shape[-1]), np.complex64)
        x[inside.nonzero()[0], (row * len(dopplers) + column)[inside]] = self.gains[:, :, 0][inside]
        return x

    def chunks(self, entries_per_path: int) -> Iterator[slice]:
        """Slices of the users, few enough to work on at once."""
        step = max(1, CHUNK // (entries_per_path * math.prod(self.dopplers.shape[1:])))
        return (slice(start, start + step) for start in range(0, len(self), step))


def propagate(spectra: Array, paths: Paths) -> Array:
    """y[q] = Σ_i h_i exp(j2πν_i(q − ℓ_i)/L) s(q − ℓ_i), summed over users. (users, L) unitary DFTs of s -> (L, p)."""
    samples, antennas = spectra.shape[1], paths.gains.shape[-1]
    weights = paths.weights(samples)
    y = np.zeros((samples, antennas), np.complex64)
    for users in paths.chunks(samples):
        delayed = ifft(delay_ramps(paths.delays[users], samples, spectra[users]), norm="ortho", overwrite_x=True)
        rays = doppler_ramps(paths.dopplers[users], samples, delayed)
        y += rays.reshape(-1, samples).T @ weights[users].reshape(-1, antennas)
    return y
