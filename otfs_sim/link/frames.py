"""The link: settings and a seed in, frames and their truth out."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.random import SeedSequence

from otfs_sim.link.converter import distortion, quantise
from otfs_sim.link.fading import draw_paths
from otfs_sim.link.paths import Paths
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.users import Senders, draw_senders, mean_power, superpose
from otfs_sim.link.waveforms.frame import as_sent, codebook
from otfs_sim.link.window import Window
from receiver.arrays import Array, complex_normal

# The first entry of a seed's spawn key, which keeps the frames that score a detector apart from those that prepare it.
SCORING, PREPARATION = range(2)
# The next entries: each part of a frame has its own stream, so points that differ in one part share the others.
USERS, CHANNELS, NOISE, SIGNAL, MATRIX, BITS = range(6)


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
    bits: Array | None = None
    """(senders, bits), with a payload."""
    doppler_unit: float = 1
    """A Doppler bin in units of Δf/N."""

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
        """A complex row for each path at each antenna: frame, preamble, delay, Doppler, gain, antenna.

        Delays are in units of 1/(MΔf) and Dopplers of Δf/N, whatever the waveform. On an array, azimuth and
        elevation in degrees follow.
        """
        user, tap, ray, antenna = index = np.nonzero(self.paths.gains)
        angles: Array | list[Array] = [] if self.paths.angles is None else self.paths.angles[user, tap, ray].T
        return np.column_stack([
            first_frame + self.senders.frame[user], self.senders.preamble[user],
            self.paths.delays[user, tap], self.paths.dopplers[user, tap, ray] * self.doppler_unit,
            self.paths.gains[index], antenna, *angles,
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
        """(G, M, N): the grids that the waveform turns into unit-energy preambles. None with Gaussian sensing.

        Where a user gave samples in place of the guards or the pulses, it is those, (G, L).
        """
        frame, preambles = self.settings.frame, self.settings.preambles
        if not frame.physical:
            return None
        if as_sent(frame, preambles):
            return np.fft.ifft(self.spectra, norm="ortho")
        bodies = frame.sequences(preambles)
        scale = np.linalg.norm(frame.shape(bodies), axis=1)[:, None, None]
        return np.ascontiguousarray(frame.gather(bodies) * frame.usable / scale, np.complex64)

    @property
    def unknowns(self) -> int:
        """G·S on the grid."""
        return self.settings.preambles.count * self.window.bins

    @property
    def block_size(self) -> int:
        """Frames a block: enough to hide Python's overhead, few enough to stay in the cache."""
        if self.settings.payload:
            return 1
        most = 600 / math.sqrt((self.settings.frame.samples + self.unknowns) * self.settings.link.antennas)
        return max((size for size in (2, 5, 10, 20, 50) if size <= most), default=1)

    @property
    def noise_power(self) -> float:
        """σ², where one user's energy over the frame is 1 at each antenna. No users count as one."""
        link, payload, users = self.settings.link, self.settings.payload, max(self.settings.users.active, 1)
        duration = self.settings.frame.sampling.duration  # so that the SNR is that within the nominal band and frame
        signals = {"user": 1 / duration, "total": users / duration, "coefficient": users / self.unknowns}
        signal = 1 / payload.bits if payload and link.snr_per == "bit" else signals[link.snr_per]
        return signal * 10 ** (-link.snr_db / 10)

    @property
    def disturbance(self) -> float:
        """The noise's power with the converter's distortion."""
        settings = self.settings
        if settings.link.adc_bits is None:
            return self.noise_power
        energy = settings.users.active * mean_power(settings.users, settings.channel.cell_radius_m)
        received = self.noise_power + energy / settings.frame.samples
        return self.noise_power + distortion(settings.link.adc_bits) * received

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
            senders = draw_senders(stream(USERS), settings.users, groups, count, settings.channel.cell_radius_m)
        paths = draw_paths(stream(CHANNELS), settings, senders.power, antennas, senders.distance_m)
        active = np.zeros((count, groups), bool)
        active[senders.frame, senders.preamble] = True

        frame, bits = settings.frame, None
        if payload := settings.payload:
            bits = payload.draw(stream(BITS), len(senders.frame))
            signal = payload.receive(frame, self.spectra, senders, paths, bits, count)
        else:
            signal = frame.receive(stream(SIGNAL), settings.preambles, self.window, senders, paths, count)
        y = signal + math.sqrt(self.noise_power) * complex_normal(stream(NOISE), *signal.shape)
        if settings.link.adc_bits:
            y = quantise(y, settings.link.adc_bits)
        return Frames(y, signal, active, senders, paths, seed, bits, frame.doppler_unit)
