"""OTFS with rectangular pulses, under one cyclic prefix."""

import numpy as np

from otfs_sim.link.waveforms.frame import Frame
from receiver.arrays import Array


class Otfs(Frame):
    def spread(self, grids: Array) -> Array:
        return modulate(grids)

    def gather(self, bodies: Array) -> Array:
        return demodulate(bodies, self.delay_bins)


def modulate(grid: Array) -> Array:
    """(..., M, N) -> (..., L): s[l + mM] = N^-1/2 Σ_k X[l, k] exp(+j2πkm/N)."""
    return np.fft.ifft(grid, norm="ortho").mT.reshape(*grid.shape[:-2], grid.shape[-2] * grid.shape[-1])


def demodulate(samples: Array, delay_bins: int) -> Array:
    """(..., L) -> (..., M, N), the inverse of `modulate`."""
    return np.fft.fft(samples.reshape(*samples.shape[:-1], -1, delay_bins).mT, norm="ortho")
