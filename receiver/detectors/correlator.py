"""The matched filter of a classic random-access receiver."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import expit, gammainccinv

from receiver.activity.judge import judged_kind
from receiver.activity.law import Statistic
from receiver.arrays import Array, covariance, energy
from receiver.model import Operator, Watch
from receiver.settings import Options
from receiver.solvers.loop import Solution, least_noise


class CorrelatorOptions(Options):
    statistic: Literal["peak", "energy"] = Field(
        "peak", description="Score a preamble by the largest correlation in its window, or by their sum."
    )
    floor: Literal["median", "power"] = Field(
        "median", description="Measure noise and interference by the median correlation, or by the received power."
    )


@dataclass(frozen=True)
class Correlator:
    """Correlates with every shift in the window, adds the antennas' powers, and compares them with the floor."""

    options: CorrelatorOptions
    coherent: bool
    """Whether preambles resemble each other. Only then can users add to the received power and not to the median."""

    @property
    def statistic(self) -> Statistic:
        if self.options.statistic == "peak":
            return Statistic(lambda white: energy(white, 3).max(axis=2), jointly=False)
        return Statistic(lambda white: energy(white, 2))

    def solve(self, operator: Operator, y: Array, watch: Watch | None = None) -> Solution:
        frames, samples, antennas = y.shape
        y = np.asarray(y, np.complex64)
        r, floor = operator.adjoint(y), least_noise(y)
        power = energy(y) / (samples * antennas) + floor[:, 0, 0]
        powers = energy(r, 3) / power[:, None, None]
        median = np.ones((frames, 1, 1), np.float32)
        if self.options.floor == "median":
            median = np.maximum(np.median(powers, axis=(1, 2), keepdims=True) / gammainccinv(antennas, 0.5), 1e-10)
        # The estimate keeps the peaks. It fades out below the level that noise reaches once a frame.
        # Interference that the antennas share has fewer degrees of freedom, and so reaches higher.
        freedom = ((antennas * power) ** 2 / (energy(covariance(y) + floor) + 1e-36)).clip(1, antennas)[:, None, None]
        above = powers / median * (freedom / antennas) - gammainccinv(freedom, 1 / powers[0].size)
        estimate = r * expit(above)[..., None].astype(np.float32)
        if self.coherent:
            r = r / np.sqrt(np.minimum(median * (1 + 3 / powers[0].size ** 0.5), 1), dtype=np.float32)[..., None]
        return Solution(estimate, r, y, floor, np.ones(frames, int), np.zeros(frames, bool), removed=0)


CORRELATOR = judged_kind(
    CorrelatorOptions, lambda cell, options, arrays: Correlator(options, not cell.random_like), basis="grid"
)
