"""The link as one detector sees it: a basis, an operator, and what it may know beforehand."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from otfs_sim.link.channels.channel import Channel
from otfs_sim.link.fading import draw_paths
from otfs_sim.link.frames import MATRIX, PREPARATION, Frames, Link, substream
from otfs_sim.link.preambles import RANDOM_FAMILIES, Preambles
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.users import fixed_devices, mean_load, mean_power, superpose
from otfs_sim.link.waveforms.frame import Frame, codebook
from otfs_sim.link.window import Window
from otfs_sim.reception import timing
from otfs_sim.reception.bases import (
    SMOOTH_BASES,
    Basis,
    GridBasis,
    ProlateBasis,
    complete_basis,
    grid_basis,
    prolate_basis,
)
from otfs_sim.reception.codebook import random_like
from otfs_sim.reception.complete import CompleteColumns
from otfs_sim.reception.operators import otfs_operator
from otfs_sim.reception.rays import anywhere, disclose, draw_in_use, draw_rays, resolved, steered_channels, window_atoms
from otfs_sim.reception.samples import sampled_channels
from otfs_sim.reception.settings import DetectorSettings, Requirements
from receiver.arrays import Array, energy
from receiver.model import Batch, Cell, Detector, Operator
from receiver.operators.gaussian import GaussianOperator

COVARIANCE_DRAWS = 20_000
LEAKAGE_DRAWS = 1_000
PATHS_AT_ONCE = 2**17


def known_channels(settings: LinkSettings, basis: Basis, rng: np.random.Generator, count: int) -> Array:
    """(count, S): one user's channel at one antenna. A file of samples gives no more than it holds."""
    if settings.channel.samples:
        return rng.permutation(sampled_channels(settings.channel.samples, basis))[:count]
    channels = np.empty((count, math.prod(basis.layout)), np.complex64)
    for part in np.array_split(channels, 1 + count * max(settings.channel.paths_per_user, 8) // PATHS_AT_ONCE):
        part[:] = basis.project(draw_paths(rng, settings, np.ones(len(part)), 1))[..., 0]
    return channels


def untruncated_basis(detector: DetectorSettings, detection: Requirements) -> Basis:
    """The detector's basis as it is without noise. It depends on the frame and the channel's statistics alone."""
    assumed, window = detector.assumed, detection.window(detector.assumed)
    if detector.kind.exact:
        return complete_basis(assumed)
    if detector.basis == "grid":
        return grid_basis(assumed.frame, window)
    if detector.basis == "window":
        return _window_basis(assumed.frame, window)
    return _eigenbasis(detector.basis, assumed.frame, assumed.channel, window)


@lru_cache(maxsize=4)
def _eigenbasis(name: str, frame: Frame, channel: Channel, window: Window) -> ProlateBasis:
    basis, settings = SMOOTH_BASES[name](frame, window), LinkSettings(frame=frame, channel=channel)
    return basis.rotated(known_channels(settings, basis, np.random.default_rng(0), COVARIANCE_DRAWS)).truncated(0)


@lru_cache(maxsize=4)
def _window_basis(frame: Frame, window: Window) -> ProlateBasis:
    basis, paths = prolate_basis(frame, window), anywhere(window, np.random.default_rng(0), COVARIANCE_DRAWS)
    return basis.rotated(basis.project(paths)[..., 0]).truncated(0)


@lru_cache(maxsize=2)
def _shared_operator(frame: Frame, preambles: Preambles, basis: Basis) -> Operator:
    return otfs_operator(frame, codebook(frame, preambles), basis)


@dataclass(frozen=True)
class View:
    link: Link
    assumed: Link
    """The link that the detector is prepared for."""
    basis: Basis
    window: Window
    known_gains: bool = False

    def informed(self, detector: Any, frames: Frames) -> Detector:
        """A yardstick with as much of these frames' truth as it asks for. Any other detector as it is."""
        if hasattr(detector, "shown"):
            return detector.shown(disclose(self.link.settings, self.basis, frames))
        return detector.told(frames.active) if hasattr(detector, "told") else detector

    def operator(self, frames: Frames | None = None) -> Operator:
        """The sensing matrix of these frames."""
        settings = self.link.settings
        if settings.frame.physical:
            return _shared_operator(settings.frame, settings.preambles, self.basis)
        assert frames is not None, "a Gaussian matrix belongs to its frame"
        x = frames.coefficients(self.basis)
        seeds = [substream(frames.seed, MATRIX, frame) for frame in range(len(frames))]
        shape = settings.frame.samples, x.shape[1], x.shape[2]
        return GaussianOperator.draw(seeds, shape, x, frames.signal, self.link.noise_power)

    @property
    def cell(self) -> Cell:
        settings, on_grid = self.assumed.settings, isinstance(self.basis, GridBasis)
        frame, physical = settings.frame, settings.frame.physical
        unlike = _random_like(settings)
        even = unlike and settings.preambles.family in RANDOM_FAMILIES and frame.samples == frame.cells
        return Cell(
            samples=settings.frame.samples,
            groups=settings.preambles.count,
            layout=self.basis.layout,
            antennas=settings.link.antennas,
            load=mean_load(settings.users, settings.preambles.count),
            noise_power=self.assumed.disturbance,
            draw=self._draw,
            channels=self._channels,
            frames=self._frames,
            leakage=self._leakage(),
            random_like=unlike,
            shared=physical,
            operator=self.operator if physical and not even else None,
            columns=CompleteColumns(self.assumed, self.basis) if physical else None,
            delays=np.array(self.window.delays if on_grid else []),
            dopplers=np.array(self.window.dopplers if on_grid else []),
            array=settings.link.geometry,
            dictionary=window_atoms(self.basis, self.window),
            gains=self._gains(),
            rays=partial(draw_rays, settings, self.basis),
        )

    @property
    def predictable(self) -> bool:
        """Whether state evolution describes this link."""
        return self.assumed == self.link and _random_like(self.link.settings)

    @property
    def lattice(self) -> timing.Lattice:
        return timing.lattice(self.window)

    def strongest_path(self, estimates: Array) -> tuple[Array, Array]:
        """(n, S, p) -> delay in µs and Doppler in Hz."""
        frame = self.link.settings.frame
        delays, dopplers = timing.strongest_path(estimates, self.basis, self.lattice)
        return delays * frame.delay_bin_us, dopplers * frame.doppler_bin_hz

    def paths(self, estimates: Array) -> Array:
        """(n, S, p) -> a record for each path that makes up each estimate, strongest first. See `rays.PATH`."""
        settings = self.assumed.settings
        return resolved(estimates, window_atoms(self.basis, self.window), settings.frame, settings.link.geometry)

    def _draw(self, rng: np.random.Generator, count: int) -> Array:
        settings = self.assumed.settings
        paths, slots = draw_in_use(settings, rng, np.arange(count), settings.link.antennas)
        if (file := settings.channel.samples) and (array := settings.link.geometry) and file.array.shape[1] > 6:
            assert paths.powers is not None
            own = rng.choice(steered_channels(file.array, self.basis, array), len(slots))
            return superpose(
                own * np.sqrt(paths.powers.sum(axis=(1, 2)), dtype=np.float32)[:, None, None], slots, count
            )
        return superpose(self.basis.project(paths), slots, count)

    def _gains(self) -> Array | None:
        settings = self.assumed.settings
        devices = fixed_devices(settings.users, settings.preambles.count, settings.channel.cell_radius_m)
        return devices.power if self.known_gains else None

    def _channels(self, rng: np.random.Generator, count: int) -> Array:
        channels = known_channels(self.assumed.settings, self.basis, rng, count)
        return np.resize(channels, (count, math.prod(self.basis.layout)))

    def _frames(self, rng: np.random.Generator) -> Batch:
        seed = np.random.SeedSequence(rng.integers(2**63), spawn_key=(PREPARATION,))
        link, groups = self.assumed, self.assumed.settings.preambles.count
        if mean_load(link.settings.users, groups) > groups - 0.1:  # a threshold needs some idle preambles
            link = Link(link.settings.replace({"users.active": groups - max(1, groups // 10)}))
        frames = link.draw(seed, link.block_size)
        operator = replace(self, link=link).operator(frames)
        return Batch(operator, frames.y, frames.coefficients(self.basis), frames.active)

    def _leakage(self) -> float:
        settings, complete = self.assumed.settings, complete_basis(self.assumed.settings)
        if self.basis == complete:
            return 0.0
        paths = draw_paths(np.random.default_rng(0), settings, np.ones(LEAKAGE_DRAWS), 1)
        lost = 1 - energy(self.basis.project(paths)).sum() / energy(complete.project(paths)).sum()
        sharers = (
            settings.users.active / mean_load(settings.users, settings.preambles.count) if settings.users.active else 1
        )
        return max(float(lost), 0.0) * sharers * settings.link.antennas * _mean_power(settings)


def _random_like(settings: LinkSettings) -> bool:
    frame = settings.frame
    return not frame.physical or random_like(frame, settings.preambles, grid_basis(frame, settings.window))


def _mean_power(settings: LinkSettings) -> float:
    return mean_power(settings.users, settings.channel.cell_radius_m)


def view(link: Link, detector: DetectorSettings, detection: Requirements, full_basis: Basis | None = None) -> View:
    """`full_basis` is the untruncated basis that a prior was learned in."""
    assumed, basis = Link(detector.assumed.without_payload()), full_basis or untruncated_basis(detector, detection)
    if isinstance(basis, ProlateBasis) and not detector.kind.exact:
        noise = assumed.noise_power * detector.assumed.frame.samples / _mean_power(detector.assumed)
        # Paths are fitted in few dimensions however many there are, so a cut costs more than it saves.
        basis = basis.truncated(noise / 4 if detector.basis == "window" else noise)
    return View(link, assumed, basis, detection.window(detector.assumed), detection.known_gains)
