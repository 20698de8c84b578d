"""A user's own channel samples: a table with a row for each path, as `export` writes it."""

import math

import numpy as np

from otfs_sim.link.paths import Paths
from otfs_sim.link.section import UserArray
from otfs_sim.link.users import superpose
from otfs_sim.link.window import Window
from otfs_sim.reception.bases import Basis
from receiver.arrays import Array, energy
from receiver.errors import InputError

CHANNELS_PER_COEFFICIENT = 2
"""Fewer leave even one covariance matrix close to singular."""


def sampled_channels(file: UserArray, basis: Basis) -> Array:
    """(n, S) at unit mean energy: a channel for each frame, preamble and antenna in the table."""
    table, owners = file.array, _owners(file.array)
    gains = table[:, 4] / np.abs(table[:, 4]).max()
    paths = Paths(table[:, 2, None].real.astype(float), table[:, 3, None, None].real, gains[:, None, None, None])
    channels = superpose(basis.project(paths)[..., 0], owners, owners.max() + 1)
    return channels / np.sqrt(energy(channels).mean())


def _owners(table: Array) -> Array:
    """Which channel each row belongs to."""
    return np.unique(np.delete(table.real[:, :6], [2, 3, 4], axis=1), axis=0, return_inverse=True)[1].ravel()


def check_samples(file: UserArray, window: Window) -> None:
    table, name = file.array, f"channel.samples: {file.path}"
    if np.delete(table, 4, axis=1).imag.any() or not table[:, 4].any():
        raise InputError(f"{name} needs its gains in the fifth column, not all zero, and real numbers in the others")
    delays, dopplers = table[:, 2].real, np.abs(table[:, 3].real)
    if delays.min() < -0.5 or delays.max() > window.delay + 0.5 or dopplers.max() > window.doppler + 0.5:
        raise InputError(
            f"{name} has delays from {delays.min():.3g} to {delays.max():.3g} samples and Dopplers up to"
            f" {dopplers.max():.3g} bins, but the window ends at {window.delay:.3g} and {window.doppler:.3g};"
            " check the units, or set detection.window_delay_us and detection.window_doppler_hz"
        )
    count, needed = _owners(table).max() + 1, CHANNELS_PER_COEFFICIENT * math.prod(window.prolate_shape)
    if count < needed:
        raise InputError(
            f"{name} holds {count} channels (one for each frame, preamble and antenna), but a fit needs {needed}"
        )
