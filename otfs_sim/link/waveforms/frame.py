"""What every waveform has: a grid of M×N values, the samples that carry it, and what a channel does to them.

A waveform `spread`s the grid over M·N samples, its body, and then `shape`s those with guards or pulses.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from otfs_sim.link.paths import Paths, propagate
from otfs_sim.link.preambles import Preambles
from otfs_sim.link.sampling import Sampling
from otfs_sim.link.section import MOST_BINS, Conflict, Section, UserArray
from otfs_sim.link.users import Senders
from otfs_sim.link.waveforms.period import Period
from otfs_sim.link.window import Window
from receiver.arrays import Array


class Frame(Section):
    """The delay-Doppler grid of one frame, and the [waveform](waveforms.md) that carries it."""

    waveform: str = "otfs"
    """`otfs` under one prefix, `cp-otfs`, `zp-otfs`, `ofdm`, `afdm` or `zak-otfs`."""
    delay_bins: int = Field(default=64, ge=1, le=MOST_BINS)
    """M, which is also the number of subcarriers."""
    doppler_bins: int = Field(default=16, ge=1, le=MOST_BINS)
    """N, which is also the number of symbols."""
    subcarrier_spacing_khz: float = Field(default=15.0, ge=0.001, le=1e6)
    """Δf. The bandwidth is M·Δf, and a Doppler bin is Δf/N without guards."""
    carrier_ghz: float = Field(default=4.0, gt=0, le=1e4)
    """Turns speed into Doppler."""

    physical: ClassVar[bool] = True
    """Whether there is a signal to describe, time and export."""
    fades_by_bin: ClassVar[bool] = False
    """Whether a bin lies at one time and frequency, and so fades apart from the others."""

    # Its sizes.

    @property
    def cells(self) -> int:
        """M·N."""
        return self.delay_bins * self.doppler_bins

    @property
    def samples(self) -> int:
        """L: how many the receiver takes."""
        return self.cells

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.samples)

    @property
    def bandwidth_hz(self) -> float:
        """The nominal one, M·Δf."""
        return self.delay_bins * self.subcarrier_spacing_khz * 1e3

    @property
    def sample_rate_hz(self) -> float:
        return self.bandwidth_hz * self.sampling.oversampling

    @property
    def delay_bin_us(self) -> float:
        return 1e6 / self.bandwidth_hz

    @property
    def doppler_bin_hz(self) -> float:
        return self.subcarrier_spacing_khz * 1e3 / (self.sampling.duration / self.delay_bins)

    @property
    def doppler_unit(self) -> float:
        """A Doppler bin in units of Δf/N, which are those of files."""
        return self.cells / self.sampling.duration

    @property
    def usable(self) -> Array:
        """(M, N) booleans: the bins that are sent."""
        return np.ones((self.delay_bins, self.doppler_bins), bool)

    @property
    def in_prefix(self) -> Array:
        """(L,) booleans: the samples that only repeat the end of their symbol."""
        return np.zeros(self.samples, bool)

    @property
    def energy(self) -> float:
        """The mean energy that is sent for a grid of independent values of unit power."""
        return self.cells

    def prefix(self, window: Window) -> float:
        """The length of one guard, in delay bins."""
        return math.ceil(window.delay)

    def airtime(self, window: Window) -> float:
        """All that is sent, in delay bins."""
        return self.samples + self.prefix(window)

    # Its keys, beside a channel.

    def own_keys(self) -> dict[str, Any]:
        """The dotted keys that only this waveform has, with their values."""
        own = (name for name in type(self).model_fields if name not in Frame.model_fields)
        return {f"frame.{name}": getattr(self, name) for name in own if name not in self.idle_keys()}

    def idle_keys(self) -> dict[str, str]:
        """Its keys that do nothing beside the others, each with the reason."""
        return {}

    def suited(self, window: Window) -> Self:
        """With the defaults that follow from the channel's window."""
        return self

    def searched(self, window: Window) -> Window:
        """Where a receiver looks for a channel that has this window."""
        return window

    def remarks(self, window: Window) -> Iterator[str]:
        """What a user should know about a channel that it does not suit."""
        return iter(())

    def misfits(self, window: Window, delay_keys: tuple[str, ...], doppler_keys: tuple[str, ...]) -> Iterator[Conflict]:
        """A window that the frame cannot hold, and the keys that make it so long or so wide."""
        if len(window.delays) > self.cells:
            yield Conflict(
                ("frame", "prach", "channel.model", *delay_keys),
                f"delays reach {window.delay * self.delay_bin_us:.4g} µs, which takes {len(window.delays)} delay bins, "
                f"but the whole frame has {self.cells}; lengthen it with frame.doppler_bins, or lower "
                + " or ".join(delay_keys),
            )
        if len(window.dopplers) > self.cells:
            yield Conflict(
                ("frame", "prach", "channel.model", *doppler_keys),
                f"Doppler shifts reach ±{window.doppler * self.doppler_bin_hz:.0f} Hz, which takes "
                f"{len(window.dopplers)} Doppler bins, but the whole band has {self.cells}; widen it with "
                f"frame.delay_bins, or lower {' or '.join(doppler_keys)}",
            )

    # From a grid to samples.

    def spread(self, grids: Array) -> Array:
        """(..., M, N) -> (..., M·N), unitary."""
        raise NotImplementedError

    def gather(self, bodies: Array) -> Array:
        """The inverse of `spread`."""
        raise NotImplementedError

    def shape(self, bodies: Array) -> Array:
        """(..., M·N) -> (..., L), linear."""
        return bodies

    def match(self, samples: Array) -> Array:
        """The adjoint of `shape`."""
        return samples

    def modulate(self, grids: Array) -> Array:
        """(..., M, N) -> (..., L)."""
        return self.shape(self.spread(grids))

    def correlate(self, samples: Array) -> Array:
        """The adjoint of `modulate`."""
        return self.gather(self.match(samples))

    def pulse_power(self, position: Array) -> Array:
        """The signal's mean power against time or frequency, from the middle, as a share of the nominal extent."""
        return np.ones_like(position)

    def sequences(self, preambles: Preambles) -> Array:
        """At any scale: the preambles' (G, M·N) bodies, or the (G, L) samples themselves if a user gave those."""
        if isinstance(preambles.family, UserArray) and preambles.family.array.ndim == 2:
            return preambles.family.array[: preambles.count]
        grids = preambles.grids(self.delay_bins, self.doppler_bins)
        return self.spread(grids) if preambles.domain == "delay-doppler" else grids.mT.reshape(len(grids), -1)

    # Through the channel.

    def period(self, delay: float) -> Period:
        """Over which delays of up to so many bins act cyclically."""
        return Period(self.samples, self.samples)

    def propagate(self, spectra: Array, paths: Paths) -> Array:
        """(users, L) unitary DFTs of what is sent -> (L, p): their sum after the users' channels."""
        period = self.period(paths.delays.max(initial=0))
        return propagate(period.extend(spectra), self.sampling.in_samples(paths, period.length))[: self.samples]

    def receive(
        self, rng: np.random.Generator, preambles: Preambles, window: Window, senders: Senders, paths: Paths, count: int
    ) -> Array:
        """(count, L, p): what the senders' preambles add up to, without noise."""
        spectra, in_frame = codebook(self, preambles), (senders.frame == frame for frame in range(count))
        return np.stack([self.propagate(spectra[senders.preamble[users]], paths[users]) for users in in_frame])


@lru_cache(maxsize=2)
def codebook(frame: Frame, preambles: Preambles) -> Array:
    """(G, L): the unitary DFT of each preamble's waveform, at unit energy."""
    sequences = frame.sequences(preambles)
    return unit_spectra(sequences if as_sent(frame, preambles) else frame.shape(sequences))


def as_sent(frame: Frame, preambles: Preambles) -> bool:
    """Whether a user gave the very samples, which the waveform then leaves as they are."""
    return isinstance(preambles.family, UserArray) and preambles.family.array.shape[1:] == (frame.samples,)


def unit_spectra(waveforms: Array) -> Array:
    """(G, L) samples at any scale -> their unitary DFTs at unit energy."""
    scaled = (waveforms / np.abs(waveforms).max(axis=1, keepdims=True)).astype(np.complex64)
    return np.fft.fft(scaled / np.linalg.norm(scaled, axis=1, keepdims=True), norm="ortho")
