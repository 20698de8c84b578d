"""Where paths are looked for: a coarse mesh of Dopplers, delays and directions, and fine tables between its points."""

from typing import NamedTuple

import numpy as np

from receiver.arrays import Array
from receiver.geometry import AntennaArray, Atoms

DENSITY = 3
"""Coarse points to a bin or a beam. A sum over them stands for the integral while a path is faint."""
FINE = 32
"""Table rows to a bin. Straight lines between them hold a path to −65 dB."""


class Ruler(NamedTuple):
    """Delay or Doppler."""

    points: Array
    """(N,): the coarse ones, in bins."""
    coarse: Array
    """(N, n): their unit atoms."""
    fine: Array
    """The same from the first point to the last in small steps. Empty where paths stay on the points."""

    @classmethod
    def of(cls, points: Array, fine: Array, on_grid: bool) -> "Ruler":
        rows = _unit(fine)
        # Turn each row to its neighbour's phase, so that a line between them is an atom too.
        rows[1:] *= np.exp(-1j * np.cumsum(np.angle(np.vecdot(rows[:-1], rows[1:]))))[:, None]
        coarse = rows[:: max(1, (len(rows) - 1) // max(len(points) - 1, 1))].copy()
        return cls(points, coarse, rows[: 0 if on_grid or len(points) == 1 else None])


class Directions(NamedTuple):
    """The antennas' axis, for one frame's noise."""

    points: Array
    """(N, 2): direction cosines. Without an array there is one point, and a path has a gain for each antenna."""
    coarse: Array
    """(N, p): their whitened unit steering vectors. Empty without an array."""
    positions: Array
    """(p, 2), in half wavelengths."""
    whitener: Array
    """(p, p)."""
    gains: float
    """How many independent ones a path has against this noise: 1 on an array, and otherwise up to p."""

    @classmethod
    def of(cls, array: AntennaArray | None, whitener: Array, temper: float = 1.0) -> "Directions":
        whitener = np.ascontiguousarray(whitener, np.complex64)
        if array is None:
            return cls(np.zeros((1, 2)), whitener[:0], np.zeros((len(whitener), 2)), whitener, temper * len(whitener))
        points = array.mesh(DENSITY).reshape(-1, 2)
        return cls(points, _unit(array.towards(points) @ whitener.T), array.positions.astype(float), whitener, 1.0)


class Mesh(NamedTuple):
    """A group's S coefficients as a (J, I) table, in which a path is the outer product of two atoms."""

    doppler: Ruler
    delay: Ruler
    unmixing: Array
    """(J·I, S)."""

    @classmethod
    def of(cls, atoms: Atoms) -> "Mesh":
        (delays, dopplers), steps = atoms.mesh(DENSITY), 1 if atoms.on_grid else -(-FINE // DENSITY)
        fine_delays, fine_dopplers = (
            along(np.linspace(points[0], points[-1], 1 + steps * (len(points) - 1)))
            for along, points in ((atoms.along_delay, delays), (atoms.along_doppler, dopplers))
        )
        mixing = atoms.mixing().reshape(fine_delays.shape[1], fine_dopplers.shape[1], -1)
        u, v = _held(mixing), _held(mixing.swapaxes(0, 1))
        core = np.einsum("ia,jb,ijs->bas", u.conj(), v.conj(), mixing, optimize=True)
        return cls(
            Ruler.of(dopplers, fine_dopplers @ v, atoms.on_grid),
            Ruler.of(delays, fine_delays @ u, atoms.on_grid),
            core.reshape(-1, core.shape[2]).conj().astype(np.complex64, order="C"),
        )

    def tables(self, x: Array) -> Array:
        """(n, S, p) -> (n, J, I, p)."""
        shape = len(x), self.doppler.coarse.shape[1], self.delay.coarse.shape[1], x.shape[2]
        return _along_rows(self.unmixing, x).reshape(shape)

    def coefficients(self, tables: Array) -> Array:
        """The way back."""
        return _along_rows(self.unmixing.conj().T, tables.reshape(len(tables), len(self.unmixing), tables.shape[3]))


def _along_rows(matrix: Array, values: Array) -> Array:
    """matrix @ values, as one product rather than n small ones."""
    return np.ascontiguousarray(np.tensordot(values, matrix, (1, 1)).mT, np.complex64)


def _held(mixing: Array) -> Array:
    """The directions of the first axis that the coefficients hold some of."""
    flat = mixing.reshape(len(mixing), -1).astype(complex)
    shares, vectors = np.linalg.eigh(flat @ flat.conj().T)
    return vectors[:, shares > 0.01]


def _unit(rows: Array) -> Array:
    return (rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)).astype(np.complex64, order="C")
