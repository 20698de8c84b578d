"""What every waveform has: a grid of M×N values, and the samples that carry it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import ClassVar

import numpy as np
from pydantic import Field

from otfs_sim.link.paths import Paths, propagate
from otfs_sim.link.preambles import Preambles
from otfs_sim.link.section import MOST_BINS, Conflict, Section
from otfs_sim.link.users import Senders
from otfs_sim.link.window import Window
from receiver.arrays import Array


class Frame(Section):
    """The delay-Doppler grid of one frame."""

    delay_bins: int = Field(default=64, ge=1, le=MOST_BINS)
    """M, which is also the number of subcarriers."""
    doppler_bins: int = Field(default=16, ge=1, le=MOST_BINS)
    """N, which is also the number of symbols."""
    subcarrier_spacing_khz: float = Field(default=15.0, ge=0.001, le=1e6)
    """Δf. The sample rate is M·Δf, and a Doppler bin is Δf/N."""
    carrier_ghz: float = Field(default=4.0, gt=0, le=1e4)
    """Turns speed into Doppler."""

    physical: ClassVar[bool] = True
    """Whether there is a signal to describe, time and export."""

    @property
    def samples(self) -> int:
        """L."""
        return self.delay_bins * self.doppler_bins

    @property
    def sample_rate_hz(self) -> float:
        return self.delay_bins * self.subcarrier_spacing_khz * 1e3

    @property
    def delay_bin_us(self) -> float:
        return 1e6 / self.sample_rate_hz

    @property
    def doppler_bin_hz(self) -> float:
        return self.subcarrier_spacing_khz * 1e3 / self.doppler_bins

    def misfits(self, window: Window, delay_keys: tuple[str, ...], doppler_keys: tuple[str, ...]) -> Iterator[Conflict]:
        """A window that the frame cannot hold, and the keys that make it so long or so wide."""
        if len(window.delays) > self.delay_bins:
            yield Conflict(
                ("frame.delay_bins", "frame.subcarrier_spacing_khz", "channel.model", *delay_keys),
                f"delays reach {window.delay * self.delay_bin_us:.4g} µs, which takes {len(window.delays)} delay bins, "
                f"but frame.delay_bins = {self.delay_bins} span {self.delay_bins * self.delay_bin_us:.4g} µs; "
                f"lower frame.subcarrier_spacing_khz, or {' or '.join(delay_keys)}",
            )
        if len(window.dopplers) > self.doppler_bins:
            yield Conflict(
                ("frame", "channel.model", *doppler_keys),
                f"Doppler shifts reach ±{window.doppler * self.doppler_bin_hz:.0f} Hz, which takes "
                f"{len(window.dopplers)} Doppler bins, but frame.doppler_bins = {self.doppler_bins} span "
                f"±{500 * self.subcarrier_spacing_khz:g} Hz; raise frame.subcarrier_spacing_khz, or lower "
                + " or ".join(doppler_keys),
            )

    def modulate(self, grids: Array) -> Array:
        """(..., M, N) -> (..., L)."""
        raise NotImplementedError

    def receive(
        self, rng: np.random.Generator, preambles: Preambles, window: Window, senders: Senders, paths: Paths, count: int
    ) -> Array:
        """(count, L, p): what the senders' preambles add up to, without noise."""
        spectra, in_frame = codebook(self, preambles), (senders.frame == frame for frame in range(count))
        return np.stack([propagate(spectra[senders.preamble[users]], paths[users]) for users in in_frame])


@lru_cache(maxsize=2)
def codebook(frame: Frame, preambles: Preambles) -> Array:
    """(G, L): the unitary DFT of each preamble's waveform, at unit energy."""
    grids = preambles.grids(frame.delay_bins, frame.doppler_bins)
    return unit_spectra(
        frame.modulate(grids) if preambles.domain == "delay-doppler" else grids.mT.reshape(len(grids), -1)
    )


def unit_spectra(waveforms: Array) -> Array:
    """(G, L) samples at any scale -> their unitary DFTs at unit energy."""
    scaled = (waveforms / np.abs(waveforms).max(axis=1, keepdims=True)).astype(np.complex64)
    return np.fft.fft(scaled / np.linalg.norm(scaled, axis=1, keepdims=True), norm="ortho")
