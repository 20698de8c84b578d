"""A chance that varies smoothly with a few quantities, fitted to yes-or-no outcomes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.special import expit

from receiver.arrays import Array
from receiver.compiled import njit

_PENALTIES = {0: 1e-5, 1: 0.02, 2: 1.0}
"""Weights on the squared logits, and on their first and second differences along each axis.

The last lets thinly sampled knots borrow from their neighbours. The others only keep the fit finite where nothing
or everything happens.
"""


@dataclass(frozen=True)
class Surface:
    """Logits on a regular grid: linear between the knots, and constant beyond the outer ones."""

    grid: Array
    """(3, d): each axis's first knot, spacing and number of knots."""
    logits: Array
    """Flat."""

    @classmethod
    def fit(cls, points: Array, spacings: Sequence[float], events: Array, chances: Array) -> "Surface":
        """Penalised logistic regression. At each of the (n, d) points there were `events` out of `chances`."""
        low, high = points.min(axis=0), points.max(axis=0)
        shape = tuple(np.maximum(np.ceil((high - low) / spacings) + 1, 2).astype(int))
        grid = np.array([low, spacings, shape])
        corners, weights = _cells(points, grid)
        starts = np.arange(len(points) + 1) * corners.shape[1]
        design = sparse.csr_array((weights.ravel(), corners.ravel(), starts), shape=(len(points), math.prod(shape)))
        penalty = _penalty(shape)
        logits = np.zeros(math.prod(shape))
        for _ in range(100):
            chance = expit(design @ logits)
            gradient = design.T @ (events - chances * chance) - penalty @ logits
            curvature = design.T @ sparse.diags_array(chances * chance * (1 - chance)) @ design + penalty
            step = sparse.linalg.spsolve(curvature.tocsc(), gradient)
            logits += step / max(1, np.abs(step).max() / 4)  # a full Newton step overshoots on a flat likelihood
            if np.abs(step).max() < 1e-2:
                break
        return cls(grid, logits)

    def __call__(self, points: Array) -> Array:
        """(n, d) -> (n,) chances."""
        corners, weights = _cells(points, self.grid)
        return expit(np.vecdot(self.logits[corners], weights))


@njit(cache=True)
def _cells(points: Array, grid: Array) -> tuple[Array, Array]:
    """The corners of each point's cell, and their interpolation weights: both (n, 2ᵈ)."""
    shape = len(points), 2 ** points.shape[1]
    corners, weights = np.zeros(shape, np.int64), np.ones(shape)
    for axis in range(points.shape[1]):
        first, spacing, knots, known = grid[0, axis], grid[1, axis], int(grid[2, axis]), 2**axis
        for n in range(len(points)):
            place = min(max((points[n, axis] - first) / spacing, 0), knots - 1)
            below = min(int(place), knots - 2)
            for c in range(known):
                corners[n, c] = corners[n, c] * knots + below
                corners[n, c + known], weights[n, c + known] = corners[n, c] + 1, weights[n, c] * (place - below)
                weights[n, c] *= below + 1 - place
    return corners, weights


def _penalty(shape: tuple[int, ...]) -> sparse.csr_array:
    terms = []
    for axis, size in enumerate(shape):
        differences = {order: np.diff(np.eye(size), order, axis=0) for order in _PENALTIES}
        factors = [sparse.eye_array(other) for other in shape]
        factors[axis] = sparse.csr_array(sum(_PENALTIES[order] * d.T @ d for order, d in differences.items()))
        terms.append(reduce(sparse.kron, factors))
    return sparse.csr_array(sum(terms))
