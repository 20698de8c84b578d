"""Paths one by one, in a detector's basis: the window's dictionary, and the rays that `bound` is told."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from otfs_sim.link.fading import draw_paths
from otfs_sim.link.frames import MATRIX, Frames, substream
from otfs_sim.link.paths import Paths
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.users import devices_on, draw_sharers, superpose
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.window import Window
from otfs_sim.reception.bases import Basis
from receiver.arrays import Array, energy
from receiver.denoisers.paths.denoiser import FewPaths
from receiver.denoisers.paths.mesh import Mesh
from receiver.detectors.bound import Disclosure
from receiver.geometry import AntennaArray, Atoms, Rays

RAYS_AT_ONCE = 2**14
PATH = np.dtype(
    [
        ("estimate", int),
        *((name, float) for name in ("delay_us", "doppler_hz", "azimuth_deg", "elevation_deg", "power")),
    ]
)
"""Which estimate a path is of, and its energy at an antenna. An angle that the antennas cannot tell is NaN."""


def window_atoms(basis: Basis, window: Window) -> Atoms:
    delays, dopplers = (0, window.delay), (-window.doppler, window.doppler)
    if window.on_grid:
        delays, dopplers = ((axis[0], axis[-1]) for axis in (window.delays, window.dopplers))
    return Atoms(delays, dopplers, window.on_grid, basis.along_delay, basis.along_doppler, partial(_mixing, basis))


def _mixing(basis: Basis) -> Array:
    delays, dopplers = basis.u.shape[1], basis.v.shape[1]
    return basis.mix(np.eye(delays * dopplers, dtype=np.complex64).reshape(-1, delays, dopplers))


def resolved(estimates: Array, atoms: Atoms, frame: Frame, array: AntennaArray | None) -> Array:
    """(n, S, p) -> `PATH` records."""
    denoiser = FewPaths(Mesh.of(atoms), array, estimates.shape[2])
    each = [denoiser.resolve(estimate) for estimate in estimates]
    rows = np.concatenate([np.empty((0, 5)), *each])
    paths = np.empty(len(rows), PATH)
    paths["estimate"], paths["power"] = np.repeat(np.arange(len(each)), [len(own) for own in each]), rows[:, 4]
    paths["delay_us"], paths["doppler_hz"] = rows[:, 1] * frame.delay_bin_us, rows[:, 0] * frame.doppler_bin_hz
    azimuths, elevations = AntennaArray.angles(rows[:, 2:4])
    paths["azimuth_deg"] = azimuths if array and array.columns > 1 else np.nan
    paths["elevation_deg"] = elevations if array and array.rows > 1 else np.nan
    return paths


def steered_channels(table: Array, basis: Basis, array: AntennaArray) -> Array:
    """(n, S, p) at unit mean energy an antenna, from the first antenna's rows of a `paths` table that has angles."""
    table = table[table[:, 5] == table[:, 5].real.min()]
    owners = np.unique(table[:, :2].real, axis=0, return_inverse=True)[1].ravel()
    gains = table[:, 4, None] / np.abs(table[:, 4]).max() * array.steering(*table[:, 6:8].real.T)
    paths = Paths(table[:, 2, None].real.astype(float), table[:, 3, None, None].real, gains[:, None, None])
    channels = superpose(basis.project(paths), owners, owners.max() + 1)
    return channels / np.sqrt(energy(channels).mean() / channels.shape[2])


def anywhere(window: Window, rng: np.random.Generator, count: int) -> Paths:
    """Single paths, uniform over the window."""
    delays, dopplers = window.delay * rng.random((count, 1)), window.doppler * rng.uniform(-1, 1, (count, 1, 1))
    return Paths(delays, dopplers, np.ones((count, 1, 1, 1), np.complex64))


def draw_in_use(
    settings: LinkSettings, rng: np.random.Generator, preambles: Array, antennas: int
) -> tuple[Paths, Array]:
    """The channels of users who might be on these preambles, and each one's place among them."""
    users, groups = settings.users, settings.preambles.count
    slots = np.repeat(np.arange(len(preambles)), draw_sharers(rng, users, groups, len(preambles)))
    power, distance = devices_on(preambles[slots] % groups, rng, users, groups, settings.channel.cell_radius_m)
    return draw_paths(rng, settings, power, antennas, distance), slots


def draw_rays(settings: LinkSettings, basis: Basis, rng: np.random.Generator, count: int) -> list[Rays]:
    return list(_rays(settings, basis, *draw_in_use(settings, rng, np.arange(count), 1)))


def disclose(settings: LinkSettings, basis: Basis, frames: Frames) -> Disclosure:
    def rays(frame: int) -> Iterator[Rays]:
        senders, active = frames.senders, frames.active[frame]
        order = np.flatnonzero(senders.frame == frame)
        order = order[np.argsort(senders.preamble[order], kind="stable")]
        sent = _rays(settings, basis, frames.paths[order], senders.preamble[order])
        rng = np.random.default_rng(substream(frames.seed, MATRIX, frame, 0))
        unsent = _rays(settings, basis, *draw_in_use(settings, rng, np.flatnonzero(~active), 1))
        return (next(sent if used else unsent) for used in active)

    return Disclosure(frames.active, frames.coefficients(basis), frames.y - frames.signal, rays)


def _rays(settings: LinkSettings, basis: Basis, paths: Paths, slots: Array) -> Iterator[Rays]:
    """Of each of the users' sorted slots in turn. Users who collide pool their rays."""
    array, count = settings.link.geometry, settings.channel.paths_per_user
    groups = np.split(np.arange(len(slots)), np.flatnonzero(np.diff(slots)) + 1)
    step = max(1, RAYS_AT_ONCE // count)
    for start in range(0, len(groups), step):
        some = paths[np.concatenate(groups[start : start + step])]
        assert some.powers is not None
        singly = Paths(
            np.broadcast_to(some.delays[..., None], some.dopplers.shape).reshape(-1, 1),
            some.dopplers.reshape(-1, 1, 1),
            np.sqrt(some.powers).astype(np.complex64).reshape(-1, 1, 1, 1),
        )
        ends = np.cumsum([count * len(users) for users in groups[start : start + step]])[:-1]
        atoms = np.split(basis.project(singly)[..., 0], ends)
        rays = [Rays(each, None, settings.link.antenna_correlation) for each in atoms]
        if array and some.angles is not None:
            steering = np.split(array.steering(*some.angles.reshape(-1, 2).T), ends)
            rays = [Rays(*pair) for pair in zip(atoms, steering, strict=True)]
        yield from rays
