"""A frame inside a longer period, over which its channel is cyclic and so takes only FFTs."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.fft import fft, ifft, next_fast_len

from otfs_sim.link.ramps import phasor
from receiver.arrays import Array
from receiver.compiled import njit

INTERPOLATION_ERROR = 2e-5
"""The most energy by which a fractional delay over a period differs from sinc interpolation, as a share."""


@dataclass(frozen=True)
class Period:
    """The frame's samples, then silence. The period's end is the time before the frame."""

    samples: int
    length: int
    chirp: float | None = None
    """If set, the frame has a prefix: s[n] = s[n + L] exp(−j2π·chirp·(L² + 2Ln)) for n < 0."""

    def extend(self, spectra: Array) -> Array:
        """(..., L) -> (..., length), both unitary DFTs."""
        if self.length == self.samples:
            return spectra
        samples = ifft(spectra, norm="ortho")
        whole = np.zeros((*samples.shape[:-1], self.length), np.complex64)
        whole[..., : self.samples] = samples
        before, phases = self._prefix()
        whole[..., before] = samples[..., before] * phases
        return fft(whole, norm="ortho", overwrite_x=True)

    def restrict(self, spectra: Array) -> Array:
        """The adjoint of `extend`."""
        if self.length == self.samples:
            return spectra
        whole = ifft(spectra, norm="ortho")
        samples = whole[..., : self.samples]
        before, phases = self._prefix()
        samples[..., before] += whole[..., before] * phases.conj()
        return fft(samples, norm="ortho")

    def _prefix(self) -> tuple[Array, Array]:
        count = 0 if self.chirp is None else min((self.length - self.samples) // 2, self.samples)
        before = np.arange(-count, 0)
        return before, phasor(-(self.chirp or 0) * self.samples * (self.samples + 2.0 * before))


@lru_cache(maxsize=64)
def padded_length(samples: int, delay: int) -> int:
    """A period in which delays of up to `delay` samples act as they do with endless silence on both sides.

    Over an odd period P the interpolating kernel exceeds the sinc by up to πn/6P² at distance n, which leaves an error
    of π²L³/216P⁴ in a white frame. Twice that allows for the series' later terms. An even period adds L/P².
    """
    accurate = (2 * np.pi**2 / 216 * samples**3 / INTERPOLATION_ERROR) ** 0.25
    length = next_fast_len(math.ceil(max(accurate, 1.25 * samples) + max(2 * delay - samples / 8, 0)))
    while length % 2 == 0:
        length = next_fast_len(length + 1)
    return length


def folded(values: Array, sources: Array, size: int) -> Array:
    """The adjoint of `x[..., sources]`, for x with `size` entries on its last axis."""
    rows = np.ascontiguousarray(values, np.complex64).reshape(-1, len(sources))
    return _added(rows, sources, size).reshape(*values.shape[:-1], size)


@njit(cache=True)
def _added(rows: Array, places: Array, size: int) -> Array:
    sums = np.zeros((len(rows), size), np.complex64)
    for row in range(len(rows)):
        for n in range(len(places)):
            sums[row, places[n]] += rows[row, n]
    return sums
