"""One frame's band, taken out of a wider stream at any rate."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.fft import fft, ifft, next_fast_len
from scipy.special import ndtr

from receiver.arrays import Array

EDGE = 1.5
"""The standard deviation of the filter's Gaussian edge, in the frame's own frequency bins."""
REACH = 4
"""Standard deviations from an edge's middle to where it has settled to −90 dB."""
NEIGHBOURS, STANDS_OUT = 64, 3
"""A DC offset has this many times the power of the strongest of so many bins on each side. Noise does so about
once in 400,000 frames."""


def without_offset(stretch: Array) -> Array:
    """(n, p) samples less a receiver's DC offset, at the antennas that show one."""
    reach, magnitudes = min(NEIGHBOURS, len(stretch) // 2), np.abs(fft(stretch, axis=0))
    others = magnitudes[np.r_[1 : reach + 1, -reach:0]].max(axis=0, initial=0)
    return stretch - stretch.mean(axis=0) * (magnitudes[0] > STANDS_OUT**0.5 * others)


@dataclass(frozen=True)
class Resampler:
    """It filters across the frame's ends, so that a strong neighbour cannot leak in through them. It then keeps the
    frame's own DFT bins, as an OFDM receiver does, so that nothing in the filter's edge aliases."""

    samples: int
    """L, at the frame's rate."""
    ratio: float
    """The stream's rate over the frame's."""
    centre: float
    """Of the frame's band, in cycles per sample of the stream."""

    @property
    def margin(self) -> int:
        """The stream's samples that it needs before a frame, for its impulse response to die away."""
        return math.ceil(self.samples * self.ratio * REACH / (2 * np.pi * EDGE))

    @property
    def length(self) -> int:
        """All that it needs, the frame included."""
        return int(next_fast_len(math.ceil(self.samples * self.ratio) + 2 * self.margin + 1))

    def __call__(self, stretch: Array, fraction: float) -> Array:
        """(length, p) -> (L, p), for a frame that starts `fraction` of a sample after the margin."""
        bins, response, interpolate = self._plan
        advance = np.exp(2j * np.pi * bins * ((self.margin + fraction) / self.length))
        spectrum = fft(stretch.T.astype(complex), norm="forward")[:, bins % self.length] * (response * advance)
        # The chirp z-transform counts frequencies from its first bin, so that one is put back in its place.
        times = np.arange(interpolate.m) * (self.samples * self.ratio / interpolate.m)
        fine = interpolate(spectrum) * np.exp(2j * np.pi * (bins[0] / self.length - self.centre) * times)
        own = np.fft.ifftshift(np.arange(self.samples) - self.samples // 2)
        return np.asarray(ifft(fft(fine, norm="forward")[:, own], norm="forward").T)

    @cached_property
    def _plan(self) -> tuple[Array, Array, Any]:
        """The stream's bins that pass, their gains, and the transform that takes them to a finer grid of times."""
        from scipy.signal import CZT  # which is slow to import

        duration, edge = self.samples * self.ratio, self.samples / 2 + REACH * EDGE
        half = min(math.ceil((edge + REACH * EDGE) * self.length / duration), self.length // 2)
        bins = round(self.centre * self.length) + np.arange(-half, half + 1)[: self.length]
        response = ndtr((edge - np.abs(bins / self.length - self.centre) * duration) / EDGE)
        points = next_fast_len(math.ceil(2 * (edge + REACH * EDGE)) + self.samples)
        return bins, response, CZT(len(bins), points, np.exp(2j * np.pi * duration / (points * self.length)))
