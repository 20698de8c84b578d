"""Waveforms with a guard on each symbol. There is silence before and after the frame, and the guards are received."""

import math
from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from otfs_sim.link.section import MOST_BINS, Conflict
from otfs_sim.link.waveforms.otfs import Otfs
from otfs_sim.link.waveforms.period import Period, folded, padded_length
from otfs_sim.link.window import Window
from receiver.arrays import Array


class Guarded(Otfs):
    guard_samples: int | None = Field(default=None, ge=0, le=MOST_BINS)
    """`cp-otfs`, `zp-otfs`, `ofdm`: the guard of each symbol. It is the channel's longest delay unless set."""

    @property
    def guard(self) -> int:
        return self.guard_samples or 0

    def prefix(self, window: Window) -> float:
        return self.guard

    def airtime(self, window: Window) -> float:
        return self.samples

    def suited(self, window: Window) -> Self:
        return self.model_copy(update={"guard_samples": _covering(window)}) if self.guard_samples is None else self

    def remarks(self, window: Window) -> Iterator[str]:
        if self.guard < _covering(window):
            yield (
                f"frame.guard_samples = {self.guard} is shorter than the channel, whose delays reach "
                f"{window.delay:.3g} samples. Symbols interfere with one another, and that is simulated."
            )

    def period(self, delay: float) -> Period:
        return Period(self.samples, padded_length(self.samples, math.ceil(delay)))


def _covering(window: Window) -> int:
    return math.ceil(round(window.delay, 9))


class PrefixedOtfs(Guarded):
    """Each symbol follows a copy of its own end."""

    waveform: str = "cp-otfs"

    @property
    def samples(self) -> int:
        return (self.delay_bins + self.guard) * self.doppler_bins

    @property
    def in_prefix(self) -> Array:
        return np.arange(self.samples) % (self.delay_bins + self.guard) < self.guard

    @property
    def energy(self) -> float:
        return self.samples

    def shape(self, bodies: Array) -> Array:
        return bodies[..., self._sources]

    def match(self, samples: Array) -> Array:
        return folded(samples, self._sources, self.cells)

    @property
    def _sources(self) -> Array:
        symbol, place = np.divmod(np.arange(self.samples), self.delay_bins + self.guard)
        return symbol * self.delay_bins + (place - self.guard) % self.delay_bins


class Ofdm(PrefixedOtfs):
    """The grid's rows are subcarriers, and its columns symbols."""

    waveform: str = "ofdm"

    fades_by_bin: ClassVar[bool] = True

    def spread(self, grids: Array) -> Array:
        return np.fft.ifft(grids.mT, norm="ortho").reshape(*grids.shape[:-2], self.cells)

    def gather(self, bodies: Array) -> Array:
        return np.fft.fft(bodies.reshape(*bodies.shape[:-1], self.doppler_bins, self.delay_bins), norm="ortho").mT


class PaddedOtfs(Guarded):
    """The grid's last rows are zero, and so is the end of each symbol."""

    waveform: str = "zp-otfs"

    @property
    def usable(self) -> Array:
        return super().usable & (np.arange(self.delay_bins) < self.delay_bins - self.guard)[:, None]

    @property
    def energy(self) -> float:
        return int(self.usable.sum())

    def shape(self, bodies: Array) -> Array:
        return bodies * self.usable.T.ravel()

    def match(self, samples: Array) -> Array:
        return self.shape(samples)

    def misfits(self, window: Window, delay_keys: tuple[str, ...], doppler_keys: tuple[str, ...]) -> Iterator[Conflict]:
        if self.guard >= self.delay_bins:
            yield Conflict(
                ("frame", "channel"),
                f"a guard of {self.guard} samples leaves zp-otfs none of frame.delay_bins = {self.delay_bins} to send; "
                "set a shorter frame.guard_samples, which is the channel's longest delay unless set",
            )
        yield from super().misfits(window, delay_keys, doppler_keys)
