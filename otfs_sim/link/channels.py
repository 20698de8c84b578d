"""Users' multipath channels, and what they do to a waveform."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.fft import ifft

from otfs_sim.link.waveform import delay_ramps, doppler_ramps, phasor
from otfs_sim.scenario import spans
from otfs_sim.scenario.schema import LinkSettings
from receiver.arrays import Array, complex_normal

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

    def __len__(self) -> int:
        return len(self.delays)

    def __getitem__(self, users: Array | slice) -> "Paths":
        return Paths(self.delays[users], self.dopplers[users], self.gains[users])

    @property
    def on_grid(self) -> bool:
        return self.delays.dtype.kind == "i"

    def weights(self, samples: int) -> Array:
        """(users, taps, rays, p): h exp(−j2πνℓ/L), which multiplies a path's two ramps."""
        return self.gains * phasor(self.dopplers * self.delays[..., None] / -samples)[..., None]

    def chunks(self, entries_per_path: int) -> Iterator[slice]:
        """Slices of the users, few enough to work on at once."""
        step = max(1, CHUNK // (entries_per_path * math.prod(self.dopplers.shape[1:])))
        return (slice(start, start + step) for start in range(0, len(self), step))


def draw_paths(rng: np.random.Generator, settings: LinkSettings, powers: Array, antennas: int) -> Paths:
    """A channel for each of `powers`, which is its mean energy at each antenna."""
    paths = (_grid_paths if settings.channel.on_grid else _profile_paths)(rng, settings, len(powers), antennas)
    gains = paths.gains * np.sqrt(powers, dtype=np.float32)[:, None, None, None]
    if correlation := settings.link.antenna_correlation:
        # The Cholesky factor of correlation^|a − b|, in closed form.
        index = np.arange(antennas)
        factor = np.tril(correlation ** np.abs(index[:, None] - index)) * np.sqrt(1 - correlation**2 * (index > 0))
        gains = (gains.reshape(-1, antennas) @ factor.T.astype(np.complex64)).reshape(gains.shape)
    return Paths(paths.delays, paths.dopplers, gains)


def _grid_paths(rng: np.random.Generator, settings: LinkSettings, users: int, antennas: int) -> Paths:
    channel = settings.channel
    bins = np.argsort(rng.random((users, channel.delay_taps * channel.doppler_taps)))[:, : channel.paths]
    delays, columns = np.divmod(bins, channel.doppler_taps)
    shape = (users, channel.paths, 1, antennas)
    gains = complex_normal(rng, *shape) if channel.gains == "rayleigh" else phasor(rng.random(shape))
    return Paths(delays, columns[..., None] - channel.doppler_taps // 2, gains / math.sqrt(channel.paths))


def _profile_paths(rng: np.random.Generator, settings: LinkSettings, users: int, antennas: int) -> Paths:
    channel, profile = settings.channel, spans.profile(settings.channel)
    direct = [] if profile.los is None else [profile.los]
    taps_us = np.array([*profile.delays, *profile.delays[: len(direct)]]) / 1e3
    levels_db = np.array([*profile.powers_db, *direct])
    powers = 10 ** ((levels_db - levels_db.max()) / 10)
    shape = (users, len(taps_us), channel.rays_per_tap)

    area, lag, shift = rng.random((3, users, 1))
    delays_us = taps_us + spans.round_trip_us(channel) * np.sqrt(area) + channel.delay_offset_us * lag
    offsets_hz = channel.doppler_offset_hz * (2 * shift[..., None] - 1)
    dopplers_hz = spans.motion_hz(settings) * np.cos(2 * np.pi * rng.random(shape)) + offsets_hz
    gains = complex_normal(rng, *shape, antennas) / math.sqrt(channel.rays_per_tap)
    if direct:  # the last tap is one ray that does not fade
        gains[:, -1] = 0
        gains[:, -1, 0] = phasor(rng.random((users, antennas)))
    gains *= np.sqrt(powers / powers.sum(), dtype=np.float32)[:, None, None]
    return Paths(delays_us / settings.frame.delay_bin_us, dopplers_hz / settings.frame.doppler_bin_hz, gains)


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
