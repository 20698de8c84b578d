"""A channel's delay-Doppler map, and the strongest path in it."""

import math
from typing import NamedTuple

import numpy as np

from otfs_sim.link.paths import CHUNK
from otfs_sim.link.window import Window
from otfs_sim.reception.bases import Basis
from receiver.arrays import Array, energy

STEPS_PER_BIN = 8


class Lattice(NamedTuple):
    """Where paths are looked for: delays and Dopplers in bins."""

    delays: Array
    dopplers: Array


def lattice(window: Window) -> Lattice:
    """The window's bins, or off the grid a finer mesh that reaches half a bin further."""
    if window.on_grid:
        return Lattice(np.array(window.delays), np.array(window.dopplers))

    def axis(low: float, high: float) -> Array:
        if low == high:
            return np.zeros(1)
        return np.arange(round((low - 0.5) * STEPS_PER_BIN), round((high + 0.5) * STEPS_PER_BIN) + 1) / STEPS_PER_BIN

    return Lattice(axis(0, window.delay), axis(-window.doppler, window.doppler))


def power_maps(x: Array, basis: Basis, mesh: Lattice) -> Array:
    """(n, S, p) -> (n, delays, Dopplers): each channel's power along one path at each point, averaged over antennas."""

    def matched(atoms: Array) -> Array:
        # Unit norm, or the peak would lean towards the shifts that the basis holds best.
        return atoms.conj() / np.sqrt(np.maximum(energy(atoms), 1e-3))[:, None]

    along_u = matched(basis.along_delay(mesh.delays))
    along_v = matched(basis.along_doppler(mesh.dopplers))
    maps = np.empty((len(x), len(along_u), len(along_v)), np.float32)
    step = math.ceil(CHUNK / (len(along_u) * len(along_v) * x.shape[2]))
    for start in range(0, len(x), step):
        response = along_u @ (basis.unmix(x[start : start + step].mT) @ along_v.T)
        maps[start : start + step] = np.mean(np.abs(response) ** 2, axis=1)
    return maps


def strongest_path(x: Array, basis: Basis, mesh: Lattice) -> tuple[Array, Array]:
    """(n, S, p) -> the delay and the Doppler, in bins, of each map's peak."""
    maps = power_maps(x, basis, mesh)
    each = np.arange(len(x))
    row, column = np.divmod(maps.reshape(len(x), math.prod(maps.shape[1:])).argmax(axis=1), maps.shape[2])
    return _vertex(mesh.delays, maps[each, :, column], row), _vertex(mesh.dopplers, maps[each, row], column)


def _vertex(axis: Array, cuts: Array, peak: Array) -> Array:
    """Of the parabola through each cut's peak and its neighbours. Whole bins and the mesh's ends stay as they are."""
    inner = (peak > 0) & (peak < len(axis) - 1) & (axis.dtype.kind == "f")
    before, at, after = (cuts[np.arange(len(cuts)), peak + inner * step] for step in (-1, 0, 1))
    return axis[peak] + (after - before) / np.maximum(4 * at - 2 * (before + after), 1e-30) / STEPS_PER_BIN
