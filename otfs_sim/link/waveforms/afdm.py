"""Affine frequency division multiplexing (Bemani, Ksairi and Kountouris, IEEE Trans. Wireless Commun., 2023)."""

import math
from typing import Self

import numpy as np
from pydantic import Field

from otfs_sim.link.ramps import phasor
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.waveforms.period import Period, padded_length
from otfs_sim.link.window import Window
from receiver.arrays import Array


class Afdm(Frame):
    """s[n] = L^-½ Σ_i x[i] exp(j2π(c₁n² + in/L + c₂i²)) with x[l + kM] = X[l, k], under one chirp-periodic prefix."""

    waveform: str = "afdm"
    afdm_c1: float | None = Field(default=None, ge=-1, le=1)
    """`afdm`: the chirp rate in time. Unless set it is (2ν + 1)/(2·M·N), ν being the largest Doppler bin."""
    afdm_c2: float = Field(default=0.0, ge=-10, le=10)
    """`afdm`: the chirp rate across symbols."""

    def suited(self, window: Window) -> Self:
        c1 = (2 * math.ceil(round(window.doppler, 9)) + 1) / (2 * self.cells)
        return self.model_copy(update={"afdm_c1": c1}) if self.afdm_c1 is None else self

    def spread(self, grids: Array) -> Array:
        symbols = grids.mT.reshape(*grids.shape[:-2], self.cells)
        return np.fft.ifft(symbols * self._chirp(self.afdm_c2), norm="ortho") * self._chirp(self.afdm_c1 or 0)

    def gather(self, bodies: Array) -> Array:
        symbols = np.fft.fft(bodies * self._chirp(-(self.afdm_c1 or 0)), norm="ortho") * self._chirp(-self.afdm_c2)
        return symbols.reshape(*bodies.shape[:-1], self.doppler_bins, self.delay_bins).mT

    def period(self, delay: float) -> Period:
        c1, samples = self.afdm_c1 or 0, self.samples
        if all(abs(turns - round(turns)) < 1e-6 for turns in (2 * samples * c1, samples**2 * c1)):
            return super().period(delay)  # the prefix is then a cyclic one
        return Period(samples, padded_length(samples, math.ceil(delay)), c1)

    def _chirp(self, rate: float) -> Array:
        return phasor(rate * np.arange(self.cells) ** 2.0)
