"""A PRACH frame: the repetitions of one symbol, without their prefix, and with the subcarriers centred on zero."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.fft import ifft

from otfs_sim.link.paths import Paths
from otfs_sim.link.preambles import Preambles
from otfs_sim.link.ramps import delay_ramps, phasor
from otfs_sim.link.section import UserArray
from otfs_sim.link.waveforms.otfs import Otfs
from otfs_sim.link.waveforms.prach.sequences import cell, zadoff_chu
from otfs_sim.link.waveforms.prach.settings import Prach
from otfs_sim.link.window import Window
from receiver.arrays import Array

DOPPLER_REACH = {"none": 0, "A": 1, "B": 2}
"""The whole subcarriers of Doppler at which each set's preambles stay apart."""


class PrachFrame(Otfs):
    """M is the sequence's length, and N its repetitions."""

    waveform: str = "prach"
    prach: Prach

    @classmethod
    def of(cls, prach: Prach, carrier_ghz: float) -> Self:
        return cls(
            prach=prach,
            delay_bins=prach.layout.length,
            doppler_bins=prach.layout.repetitions,
            subcarrier_spacing_khz=prach.subcarrier_khz,
            carrier_ghz=carrier_ghz,
        )

    def prefix(self, window: Window) -> float:
        return self.prach.prefix

    def own_keys(self) -> dict[str, Any]:
        return {f"prach.{name}": value for name, value in self.prach if name != "spacing_khz" or not self.prach.long}

    def searched(self, window: Window) -> Window:
        """The whole zone of a cyclic shift, and no more: beyond it a path is another preamble's."""
        zone, reach = self.prach.cyclic_shift or math.ceil(self.prach.prefix), DOPPLER_REACH[self.prach.restricted_set]
        bins = min(math.ceil(window.doppler), reach * self.doppler_bins + (self.doppler_bins - 1) // 2)
        doppler = min(window.doppler, (reach + 0.5) * self.doppler_bins)
        return Window(zone - 1.5, doppler, range(-1, zone - 1), range(-bins, bins + 1), False)

    def remarks(self, window: Window) -> Iterator[str]:
        searched, delay_us = self.searched(window), window.delay * self.delay_bin_us
        if window.delay > self.prach.prefix:
            yield (
                f"Delays reach {delay_us:.3g} µs, past the {self.prach.prefix * self.delay_bin_us:.3g} µs prefix of "
                f"format {self.prach.format}. Late paths lose their start, and that is simulated."
            )
        if not window.on_grid and window.delay > searched.delay + 0.5:
            yield (
                f"Delays reach {delay_us:.3g} µs, past the {searched.delay * self.delay_bin_us:.3g} µs that "
                f"prach.cyclic_shift = {self.prach.cyclic_shift} covers. A late user looks like another preamble."
            )
        if not window.on_grid and window.doppler > searched.doppler:
            yield (
                f"Doppler reaches {window.doppler * self.doppler_bin_hz:.0f} Hz, past the "
                f"{searched.doppler * self.doppler_bin_hz:.0f} Hz that prach.restricted_set = "
                f'"{self.prach.restricted_set}" covers. '
                "A fast user can look like another preamble, which no threshold prevents."
            )

    def sequences(self, preambles: Preambles) -> Array:
        if isinstance(preambles.family, UserArray):
            return super().sequences(preambles)
        prach, length = self.prach, self.delay_bins
        chosen = cell(length, prach.root_index, prach.cyclic_shift, prach.restricted_set)
        symbols = zadoff_chu(length, *np.array(list(itertools.islice(chosen, preambles.count))).T)
        return np.tile(symbols * phasor(np.arange(length) * (length // 2) / -length), self.doppler_bins)

    def propagate(self, spectra: Array, paths: Paths) -> Array:
        """A path later than the prefix has not yet arrived in the first samples."""
        y = super().propagate(spectra, paths)
        for user, tap in zip(*np.nonzero(paths.delays > self.prach.prefix), strict=True):
            delay = paths.delays[user, tap]
            early = np.arange(min(math.ceil(delay - self.prach.prefix), self.samples))
            sent = ifft(delay_ramps(np.array([delay]), self.samples, spectra[user])[0], norm="ortho")[early]
            ramps = phasor(np.outer(early - delay, paths.dopplers[user, tap]) / self.samples)
            y[early] -= sent[:, None] * (ramps @ paths.gains[user, tap])
        return y
