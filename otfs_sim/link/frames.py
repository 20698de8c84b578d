"""The link: settings and a seed in, frames and their truth out."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.random import SeedSequence

from otfs_sim.link.fading import draw_paths
from otfs_sim.link.paths import Paths
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.users import Senders, draw_senders, superpose
from otfs_sim.link.waveforms.frame import codebook
from otfs_sim.link.waveforms.otfs import demodulate
from otfs_sim.link.window import Window
from receiver.arrays import Array, complex_normal

# The first entry of a seed's spawn key, which keeps the frames that score a detector apart from those that prepare it.
SCORING, PREPARATION = range(2)
# The next entries: each part of a frame has its own stream, so points that differ in one part share the others.
USERS, CHANNELS, NOISE, SIGNAL, MATRIX = range(5)


def substream(seed: SeedSequence, *key: int) -> SeedSequence:
    """Unlike `spawn`, the same every time."""
    return SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, *key))


class Projection(Protocol):
    def project(self, paths: Paths) -> Array:
        """(users, S, p): the coefficients nearest to each user's channel."""


@dataclass(frozen=True)
class Frames:
    """A batch of received frames, with all that made them."""

    y: Array
    """(B, L, p)."""
    signal: Array
    """(B, L, p): y without the noise."""
    active: Array
    """(B, G) booleans."""
    senders: Senders
    paths: Paths
    """Of each sender, its power included."""
    seed: SeedSequence

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def slots(self) -> Array:
        """Each sender's place among the preambles in use, which are in the order of `active.nonzero()`."""
        return np.unique(self.senders.frame * self.active.shape[1] + self.senders.preamble, return_inverse=True)[1]

    def channels(self, basis: Projection) -> Array:
        """(preambles in use, S, p). Users who collide add up."""
        return superpose(basis.project(self.paths), self.slots, int(self.active.sum()))

    def coefficients(self, basis: Projection) -> Array:
        """(B, G, S, p): the true x."""
        return scatter(self.channels(basis), self.active)

    def table(self, first_frame: int = 0) -> Array:
        """A complex row for each path at each antenna: frame, preamble, delay, Doppler, gain, antenna."""
        user, tap, ray, antenna = index = np.nonzero(self.paths.gains)
        return np.column_stack([
            first_frame + self.senders.frame[user], self.senders.preamble[user],
            self.paths.delays[user, tap], self.paths.dopplers[user, tap, ray], self.paths.gains[index], antenna,
        ])  # fmt: skip


def scatter(channels: Array, active: Array) -> Array:
    """(preambles in use, S, p) -> (B, G, S, p)."""
    x = np.zeros((*active.shape, *channels.shape[1:]), np.complex64)
    x[active] = channels
    return x


@dataclass(frozen=True)
class Link:
    settings: LinkSettings

    @cached_property
    def window(self) -> Window:
        return self.settings.window

    @property
    def spectra(self) -> Array:
        """(G, L)."""
        return codebook(self.settings.frame, self.settings.preambles)

    @property
    def preambles(self) -> Array | None:
        """(G, M, N) on the delay-Doppler grid. None with Gaussian sensing."""
        if not self.settings.frame.physical:
            return None
        return demodulate(np.fft.ifft(self.spectra, norm="ortho"), self.settings.frame.delay_bins)

    @property
    def unknowns(self) -> int:
        """G·S on the grid."""
        return self.settings.preambles.count * self.window.bins

    @property
    def block_size(self) -> int:
        """Frames a block: enough to hide Python's overhead, few enough to stay in the cache."""
        most = 600 / math.sqrt((self.settings.frame.samples + self.unknowns) * self.settings.link.antennas)
        return max((size for size in (2, 5, 10, 20, 50) if size <= most), default=1)

    @property
    def noise_power(self) -> float:
        """σ², where one user's energy over the frame is 1 at each antenna. No users count as one."""
        link, samples, users = self.settings.link, self.settings.frame.samples, max(self.settings.users.active, 1)
        signal = {"user": 1 / samples, "total": users / samples, "coefficient": users / self.unknowns}[link.snr_per]
        return signal * 10 ** (-link.snr_db / 10)

    def block(self, seed: int, index: int) -> Frames:
        """One block of a run's frames."""
        return self.draw(SeedSequence(seed, spawn_key=(SCORING, index)), self.block_size)

    def draw(self, seed: SeedSequence, count: int, senders: Senders | None = None) -> Frames:
        """`count` frames. `senders`, if given, replace the scenario's arrivals, choice and powers."""

        def stream(part: int) -> np.random.Generator:
            return np.random.default_rng(substream(seed, part))

        settings = self.settings
        groups, antennas = settings.preambles.count, settings.link.antennas
        if senders is None:
            senders = draw_senders(stream(USERS), settings.users, groups, count)
        paths = draw_paths(stream(CHANNELS), settings, senders.power, antennas)
        active = np.zeros((count, groups), bool)
        active[senders.frame, senders.preamble] = True

        signal = settings.frame.receive(stream(SIGNAL), settings.preambles, self.window, senders, paths, count)
        y = signal + math.sqrt(self.noise_power) * complex_normal(stream(NOISE), *signal.shape)
        return Frames(y, signal, active, senders, paths, seed)
