"""The prior of a user's paths: they gather about a centre, by a spread that may be anything from tight to wide.

Each axis has a table of laws, a row for each centre and spread. A user follows one row, so every path that is found
tells the next where to look. Nothing here comes from a channel model.
"""

from typing import NamedTuple

import numpy as np

from receiver.arrays import Array
from receiver.denoisers.paths.mesh import Directions, Mesh

LAGS = 0.35, 2.0
"""Mean delays after the first arrival, in bins."""
FANS = 0.08, 0.3
"""RMS spreads in direction cosine: about 5° and 17°."""
STRAY = 0.03
"""The share of paths that lie anywhere."""
STEADY = 0.15
"""The RMS Doppler spread, in bins, of a user whose paths share one shift."""


class Scatter(NamedTuple):
    """The first three have a law on the mesh's points in each row."""

    dopplers: Array
    delays: Array
    directions: Array
    motion: Array
    """The chance of each row of `dopplers`: half for Jakes's law, and half for one shift shared by all paths."""
    belief: Array
    """The chance of each pair of rows of `delays` and `directions`."""
    opening: Array
    """What that makes of each cell, before any path is known."""

    @classmethod
    def of(cls, mesh: Mesh, directions: Directions) -> "Scatter":
        dopplers, delays = mesh.doppler.points, mesh.delay.points
        gaps = (directions.points[:, None] - directions.points + 1) % 2 - 1
        fans = np.concatenate([np.exp(-np.sum(gaps**2, axis=2) / (2 * fan**2)) for fan in FANS])
        moving, lags = np.ones((1, len(dopplers))), np.ones((1, len(delays)))
        if len(mesh.doppler.fine):
            cosines = _edges(dopplers) / np.abs(dopplers).max()
            shared = np.exp(-(((dopplers[:, None] - dopplers) / STEADY) ** 2) / 2)
            moving = np.vstack([np.diff(np.arcsin(cosines)), shared])
        if len(mesh.delay.fine):
            after = np.maximum(_edges(delays) - delays[:, None] + (delays[1] - delays[0]) / 4, 0)
            lags = np.concatenate([-np.diff(np.exp(-after / lag)) for lag in LAGS])
        motion = np.array([max(len(moving) - 1, 1), *[1] * (len(moving) - 1)], np.float32)
        lags, fans = _laws(lags), _laws(fans)
        belief = np.full((len(lags), len(fans)), 1 / (len(lags) * len(fans)), np.float32)
        return cls(_laws(moving), lags, fans, motion / motion.sum(), belief, (lags.T @ belief @ fans).ravel())


def _edges(points: Array) -> Array:
    """Of the stretch that each point stands for."""
    return np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])


def _laws(rows: Array) -> Array:
    return ((1 - STRAY) * rows / rows.sum(axis=1, keepdims=True) + STRAY / rows.shape[1]).astype(np.float32)
