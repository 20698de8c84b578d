"""Equal-power paths in distinct bins of a delay-Doppler window."""

import math
from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from otfs_sim.link.channels.channel import Channel
from otfs_sim.link.paths import Paths
from otfs_sim.link.ramps import phasor
from otfs_sim.link.section import MOST_BINS, Conflict
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.window import Window
from receiver.arrays import Array, complex_normal


class GridChannel(Channel):
    delay_taps: int = Field(default=8, ge=1, le=MOST_BINS)
    """Grid: the window's length in delay bins."""
    doppler_taps: int = Field(default=5, ge=1, le=MOST_BINS)
    """Grid: the window's width in Doppler bins."""
    paths: int = Field(default=4, ge=1)
    """Grid: how many of the window's bins hold a path."""
    gains: Literal["rayleigh", "unit-modulus"] = "rayleigh"
    """Grid: the law of each path's gain."""

    on_grid: ClassVar[bool] = True

    @property
    def paths_per_user(self) -> int:
        return self.paths

    @property
    def steady_taps(self) -> slice:
        return slice(None if self.gains == "unit-modulus" else 0)

    def window(self, frame: Frame) -> Window:
        half = self.doppler_taps // 2
        return Window(self.delay_taps - 1, half, range(self.delay_taps), range(-half, self.doppler_taps - half), True)

    def draw(
        self, rng: np.random.Generator, frame: Frame, users: int, antennas: int, distances_m: Array | None = None
    ) -> Paths:
        bins = np.argsort(rng.random((users, self.delay_taps * self.doppler_taps)))[:, : self.paths]
        delays, columns = np.divmod(bins, self.doppler_taps)
        shape = (users, self.paths, 1, antennas)
        gains = complex_normal(rng, *shape) if self.gains == "rayleigh" else phasor(rng.random(shape))
        dopplers, powers = columns[..., None] - self.doppler_taps // 2, np.full(shape[:3], 1 / self.paths)
        return Paths(delays, dopplers, gains / math.sqrt(self.paths), powers)

    def misfits(self, frame: Frame) -> Iterator[Conflict]:
        yield from frame.misfits(self.window(frame), ("channel.delay_taps",), ("channel.doppler_taps",))
        if self.paths > (window := self.delay_taps * self.doppler_taps):
            yield Conflict(
                ("channel.paths", "channel.delay_taps", "channel.doppler_taps", "channel.model"),
                f"channel.paths = {self.paths} is more than the window's {window} bins "
                f"(channel.delay_taps = {self.delay_taps} × channel.doppler_taps = {self.doppler_taps})",
            )
