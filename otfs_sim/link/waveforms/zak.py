"""Zak-OTFS: the OTFS samples continued periodically, under a time window and then a frequency filter.

Those are the transforms of the Doppler and the delay pulse. The receiver samples all that arrives, fast and long
enough to lose nothing, so the usual receive pulse is a linear function of a frame.
"""

import math
from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.fft import fft, ifft, next_fast_len

from otfs_sim.link.sampling import Sampling
from otfs_sim.link.waveforms.otfs import Otfs
from otfs_sim.link.waveforms.period import Period, folded
from otfs_sim.link.window import Window
from receiver.arrays import Array

GAUSSIAN_RATE = 1.584
"""a in exp(−aB²τ²)·exp(−aT²ν²), which keeps 99% of the energy in 1.03 times B and T."""
GAUSSIAN_EXTENT = 1.75
"""Times B or T. All but 10⁻⁵ of the energy lies within it."""
LEAST_EXTENT = 1.125
"""Leaves a sinc pulse room for its tails, and for the channel's shifts."""
MARGIN = 12
"""Delay bins more on each side, for the delay pulse and the channel's delay."""
LEAST_PERIOD = 1024
"""Delay bins over which the filter acts, so that a sinc's tails hardly wrap around."""


class ZakOtfs(Otfs):
    waveform: str = "zak-otfs"
    pulse: Literal["sinc", "rrc", "gaussian"] = "sinc"
    """`zak-otfs`: in both delay and Doppler. `rrc` is the root raised cosine."""
    roll_off: float = Field(default=0.25, ge=0, le=1)
    """`rrc`: the bandwidth and the duration each grow by this share."""

    @property
    def samples(self) -> int:
        return self._symbol * self.doppler_bins + 2 * self._lead

    @property
    def sampling(self) -> Sampling:
        oversampling = self._symbol / self.delay_bins
        return Sampling(self.cells, oversampling, self._lead / oversampling)

    def prefix(self, window: Window) -> float:
        return 0

    def airtime(self, window: Window) -> float:
        return self.cells * self._extent

    def idle_keys(self) -> dict[str, str]:
        return {} if self.pulse == "rrc" else {"roll_off": 'needs frame.pulse = "rrc"'}

    def shape(self, bodies: Array) -> Array:
        window, bins, response, kept = _steps(self)
        spectra = fft(np.tile(bodies, len(window) // self.cells) * window, norm="ortho")
        return ifft(spectra[..., bins] * response, norm="ortho", overwrite_x=True)[..., kept]

    def match(self, samples: Array) -> Array:
        window, bins, response, kept = _steps(self)
        whole = np.zeros((*samples.shape[:-1], len(bins)), np.complex64)
        whole[..., kept] = samples
        tiles = ifft(folded(fft(whole, norm="ortho") * response, bins, len(window)), norm="ortho") * window
        return tiles.reshape(*samples.shape[:-1], len(window) // self.cells, self.cells).sum(axis=-2)

    def pulse_power(self, position: Array) -> Array:
        return self._transform(position) ** 2

    def period(self, delay: float) -> Period:
        # No energy lies near half the sample rate, so interpolation reaches only a few samples.
        reach = (math.ceil(delay / MARGIN) + 1) * MARGIN * self.sampling.oversampling
        return Period(self.samples, next_fast_len(self.samples + math.ceil(reach)))

    @property
    def _extent(self) -> float:
        """Of the signal, as a multiple of B or T."""
        return {"sinc": 1, "rrc": 1 + self.roll_off, "gaussian": GAUSSIAN_EXTENT}[self.pulse]

    @property
    def _symbol(self) -> int:
        """Samples in 1/Δf."""
        return math.ceil(round(self.delay_bins * max(self._extent, LEAST_EXTENT), 9))

    @property
    def _lead(self) -> int:
        """Samples before the nominal frame, and after it."""
        bins = self.cells * (max(self._extent, LEAST_EXTENT) - 1) / 2 + MARGIN
        return math.ceil(round(bins * self._symbol / self.delay_bins, 9))

    def _transform(self, x: Array) -> Array:
        """The pulse's Fourier transform, of unit energy, with the nominal band or frame at |x| < ½."""
        if self.pulse == "gaussian":
            return (2 * np.pi / GAUSSIAN_RATE) ** 0.25 * np.exp(-((np.pi * x) ** 2) / GAUSSIAN_RATE)
        if self._extent == 1:
            return np.heaviside(0.5 - np.abs(x), 0.5)
        return np.cos(np.pi / 2 * np.clip((np.abs(x) - 0.5) / self.roll_off + 0.5, 0, 1))


@lru_cache(maxsize=4)
def _steps(frame: ZakOtfs) -> tuple[Array, Array, Array, Array]:
    """Over several periods of the body, in FFT order: the window, each output frequency's source and gain, and
    the samples that are kept.
    """
    tiles = max(3, math.ceil(LEAST_PERIOD / frame.cells))
    inputs, outputs = tiles * frame.cells, tiles * frame._symbol * frame.doppler_bins
    middle = (frame.cells - 1) / 2
    times = (np.arange(inputs) - middle + inputs / 2) % inputs - inputs / 2
    bins = np.fft.ifftshift(np.arange(outputs) - outputs // 2)
    window, response = (frame._transform(x).astype(np.float32) for x in (times / frame.cells, bins / inputs))
    return window, bins % inputs, response, np.arange(frame.samples) - frame._lead
