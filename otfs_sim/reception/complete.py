"""One preamble's columns in a basis that holds all of its channel, for the exact test of candidates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from otfs_sim.link.fading import draw_paths
from otfs_sim.link.frames import Link
from otfs_sim.reception.bases import Basis, complete_basis
from otfs_sim.reception.operators import otfs_operator
from receiver.arrays import Array
from receiver.model import Columns

DRAWS = 4000
LEAST = 1e-8
"""Directions with less than this share of a channel's energy are left out."""


@dataclass(frozen=True)
class CompleteColumns:
    link: Link
    basis: Basis
    """The detector's own."""

    def __call__(self, group: int) -> Columns:
        complete, spread, to_own = self._directions
        own, whole = (
            otfs_operator(self.link.settings.frame, self.link.spectra[[group]], each).dense(0)
            for each in (self.basis, complete)
        )
        return Columns(own, whole @ spread, to_own)

    @cached_property
    def _directions(self) -> tuple[Basis, Array, Array]:
        """The complete basis, the channel's scaled directions in it, and the same in the detector's."""
        complete = complete_basis(self.link.settings)
        paths = draw_paths(np.random.default_rng(0), self.link.settings, np.ones(DRAWS), 1)
        whole, own = (each.project(paths)[..., 0].astype(complex) for each in (complete, self.basis))
        variances, axes = (part[..., ::-1] for part in np.linalg.eigh(whole.T @ whole.conj() / DRAWS))
        kept = variances > LEAST * variances.sum()
        axes, deviations = axes[:, kept], np.sqrt(variances[kept])
        gains = whole @ axes.conj() / deviations
        return complete, (axes * deviations).astype(np.complex64), own.T @ gains.conj() / DRAWS
