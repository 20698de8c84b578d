"""The matched filter of a classic random-access receiver."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import expit, gammainccinv

from receiver.activity.judge import judged_kind
from receiver.activity.law import Statistic
from receiver.arrays import Array, covariance, energy
from receiver.geometry import AntennaArray
from receiver.model import Operator, Watch
from receiver.settings import Options
from receiver.solvers.loop import Solution, least_noise

DENSITY = 3
"""Directions tried to a beam: a path between two loses at most 0.4 dB."""


class CorrelatorOptions(Options):
    statistic: Literal["peak", "energy"] = Field(
        "peak", description="Score a preamble by the largest correlation in its window, or by their sum."
    )
    floor: Literal["median", "power"] = Field(
        "median", description="Measure noise and interference by the median correlation, or by the received power."
    )


@dataclass(frozen=True)
class Correlator:
    """Correlates with every shift in the window, and compares the powers with the floor.

    Those of separate antennas are added. An array is steered in every direction, and its best beam counts.
    """

    options: CorrelatorOptions
    coherent: bool
    """Whether preambles resemble each other. Only then can users add to the received power and not to the median."""
    array: AntennaArray | None = None

    @property
    def statistic(self) -> Statistic:
        if self.options.statistic == "peak":
            return Statistic(lambda white: self._powers(white, DENSITY).max(axis=(2, 3)), jointly=False)
        return Statistic(lambda white: self._powers(white, DENSITY).sum(axis=2).max(axis=2))

    def _powers(self, r: Array, density: int) -> Array:
        """(B, G, S, beams). Separate antennas make one."""
        if self.array is None:
            return energy(r, 3)[..., None]
        return np.abs(np.tensordot(r, self.array.beams(density).conj(), (3, 1))) ** 2

    def solve(self, operator: Operator, y: Array, watch: Watch | None = None) -> Solution:
        frames, samples, antennas = y.shape
        y = np.asarray(y, np.complex64)
        r, floor = operator.adjoint(y), least_noise(y)
        power = energy(y) / (samples * antennas) + floor[:, 0, 0]
        powers, pooled = self._powers(r, 1) / power[:, None, None, None], 1 if self.array else antennas
        median = np.ones((frames, 1, 1, 1), np.float32)
        if self.options.floor == "median":
            median = np.maximum(np.median(powers, axis=(1, 2), keepdims=True) / gammainccinv(pooled, 0.5), 1e-10)
        # The estimate keeps the peaks. It fades out below the level that noise reaches once a frame.
        # Interference that the antennas share has fewer degrees of freedom, and so reaches higher.
        freedom = ((antennas * power) ** 2 / (energy(covariance(y) + floor) + 1e-36)).clip(1, pooled)
        freedom = freedom[:, None, None, None]
        kept = expit(powers / median * (freedom / pooled) - gammainccinv(freedom, 1 / powers[0].size)).astype(
            np.float32
        )
        estimate = (r @ (beams := self.array.beams()).conj().T * kept) @ beams if self.array else r * kept
        if self.coherent:
            level = median.mean(axis=3, keepdims=True) * (1 + 3 / powers[0].size ** 0.5)
            r = r / np.sqrt(np.minimum(level, 1), dtype=np.float32)
        return Solution(estimate, r, y, floor, np.ones(frames, int), np.zeros(frames, bool), removed=0)


CORRELATOR = judged_kind(
    CorrelatorOptions, lambda cell, options, arrays: Correlator(options, not cell.random_like, cell.array), basis="grid"
)
