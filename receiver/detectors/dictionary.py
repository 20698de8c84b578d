"""The sensing matrix entry by entry, for the detectors that solve linear systems one frame at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from receiver.arrays import Array, Arrays, energy, prefixed, unprefixed
from receiver.model import Cell, Operator
from receiver.solvers.loop import Solution, least_noise

DRAWS = 20_000


class ChannelCovariance(NamedTuple):
    """The covariance of a channel of unit mean power, strongest direction first."""

    variances: Array
    """(S,)."""
    axes: Array
    """(S, S), a direction a column."""

    @classmethod
    def of(cls, arrays: Arrays) -> "ChannelCovariance":
        return cls(**unprefixed("covariance", arrays))


def fit_covariance(cell: Cell) -> Arrays:
    draws = cell.channels(np.random.default_rng(0), DRAWS).astype(np.complex128)
    variances, axes = np.linalg.eigh(draws.T @ draws.conj() / len(draws))
    fitted = ChannelCovariance(np.maximum(variances, 1e-12 * variances[-1])[::-1], axes[:, ::-1].astype(np.complex64))
    return prefixed("covariance", fitted._asdict())


@dataclass(frozen=True)
class Dictionary:
    """One frame's matrix, with every group's coefficients turned to `axes` if there are any."""

    operator: Operator
    matrix: Array
    """(L, G, S), not turned."""
    axes: Array | None

    def columns(self, chosen: Array) -> Array:
        """(G, S) booleans -> (L, n)."""
        if self.axes is None:
            return self.matrix.reshape(len(self.matrix), -1).compress(chosen.ravel(), axis=1)
        groups, directions = chosen.any(axis=1), chosen.any(axis=0)
        turned = self.matrix.compress(groups, axis=1).reshape(-1, len(self.axes)) @ self.axes[:, directions]
        return turned.reshape(len(self.matrix), -1).compress(chosen[groups][:, directions].ravel(), axis=1)

    def adjoint(self, z: Array) -> Array:
        """(L, p) -> (G, S, p)."""
        z = z.astype(np.complex64)
        if not self.operator.shared:
            r = np.tensordot(z.conj(), self.matrix, (0, 0)).conj().transpose(1, 2, 0)
        else:
            r = self.operator.adjoint(z[None])[0]  # its structure is quicker than its entries
        return r if self.axes is None else self.axes.conj().T @ r


class Fit(NamedTuple):
    """What a detector makes of one frame."""

    estimate: Array
    """(G, S, p), along the dictionary's axes."""
    r: Array
    """(G, S, p), along them too: the evidence for each coefficient."""
    z: Array
    """(L, p): the residual behind r."""
    removed: Array
    """(G,) booleans: the groups that z no longer holds."""
    iterations: int


def solve_frames(
    operator: Operator, y: Array, axes: Array | None, fit: Callable[[int, Dictionary, Array], Fit]
) -> Solution:
    """Call `fit(frame, dictionary, samples)` with each frame's samples scaled to unit power. Silence gives zeros."""
    frames, samples, antennas = y.shape
    x = np.zeros((frames, *operator.shape[1:], antennas), np.complex64)
    r, z, iterations = np.zeros_like(x), np.zeros(y.shape, np.complex64), np.zeros(frames, int)
    removed = np.zeros((frames, operator.shape[1], 1, 1), np.float32)
    levels = np.sqrt(energy(y.astype(np.complex128)) / (samples * antennas))
    dictionary = None
    for frame in np.flatnonzero(levels).tolist():
        if dictionary is None or not operator.shared:
            own = operator.take(np.array([frame]))
            dictionary = Dictionary(own, own.dense(0).reshape(operator.shape), axes)
        found = fit(frame, dictionary, (y[frame] / levels[frame]).astype(np.complex64))
        x[frame], r[frame] = (levels[frame] * (part if axes is None else axes @ part) for part in found[:2])
        z[frame], removed[frame, :, 0, 0], iterations[frame] = levels[frame] * found.z, *found[3:]
    return Solution(x, r, z, least_noise(y), iterations, np.zeros(frames, bool), removed=removed)


def dense_bytes(samples: int, groups: int, size: int, antennas: int) -> int:
    """A frame's memory: the matrix, a double-precision copy of it, and a Cholesky factor with its inverse."""
    columns = groups * size
    return 64 * (columns + samples) * antennas + 32 * samples * columns + 32 * min(samples, columns) ** 2
