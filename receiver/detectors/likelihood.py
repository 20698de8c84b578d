"""Maximum likelihood for the variances in y ~ CN(0, σ² I + A diag(v) Aᴴ).

With one unknown power a group, v_g = γ_g λ for the channel's known variances λ, this is the covariance method
(Haghighatshoar, Jung and Caire, ISIT 2018). With one a coefficient it is sparse Bayesian learning (Tipping and Faul,
AISTATS 2003). Both papers update one unknown at a time. Here all move at once towards the same stationary point, so
that a sweep costs one Cholesky factor of the columns in use.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from receiver.activity.calibration import trued
from receiver.activity.judge import Estimator, judged_kind
from receiver.activity.law import Statistic
from receiver.arrays import Array, Arrays, energy
from receiver.detectors.beams import BeamLikelihood, fit_beams
from receiver.detectors.dictionary import ChannelCovariance, Dictionary, Fit, fit_covariance, solve_frames
from receiver.detectors.evidence import FULLEST, NEGLIGIBLE, STEP, Evidence, likeliest_gain, weighed
from receiver.model import Cell, Kind, Operator, Watch
from receiver.settings import Options
from receiver.solvers.loop import Solution

GROUP_PENALTY, COEFFICIENT_PENALTY = 0.8, 1.3  # times log S, unless a penalty is given


class LikelihoodOptions(Options):
    iterations: int = Field(20, ge=1, le=10_000, description="The cap on updates of the variances.")
    tolerance: float = Field(
        0.03, ge=0, lt=1, description="Stop once a step's energy is this share of the interference; 0 never stops."
    )
    penalty: Annotated[float, Field(ge=0)] | Literal["auto"] = Field(
        "auto", description="What adds fewer nats to the log likelihood counts as noise; 0 is the plain method."
    )


@dataclass(frozen=True)
class MaximumLikelihood:
    """Scores a group by the log likelihood that it adds. Learns σ² from the frame."""

    covariance: ChannelCovariance | None
    """None for a variance a coefficient."""
    options: LikelihoodOptions

    @property
    def statistic(self) -> Statistic:
        return Statistic(partial(likeliest_gain, covariance=self.covariance))

    def solve(self, operator: Operator, y: Array, watch: Watch | None = None) -> Solution:
        return self.solve_among(operator, y, np.ones((len(y), operator.shape[1]), bool))

    def solve_among(self, operator: Operator, y: Array, candidates: Array) -> Solution:
        """Groups outside the (B, G) booleans `candidates` are held at zero."""
        profile, axes = self.covariance or (None, None)
        penalty = self.options.penalty
        if penalty == "auto":
            penalty = (GROUP_PENALTY if self.covariance else COEFFICIENT_PENALTY) * np.log(operator.shape[2])
        penalties = np.where(candidates, penalty, np.inf)[..., None]
        return solve_frames(operator, y, axes, lambda frame, a, y: self._fit(a, y, profile, penalties[frame]))

    def _fit(self, dictionary: Dictionary, y: Array, profile: Array | None, penalties: Array) -> Fit:
        variances, noise, estimate = np.zeros(dictionary.matrix.shape[1:]), 1.0, np.zeros(1)
        for iteration in range(1, self.options.iterations + 1):  # noqa: B007
            evidence = Evidence.gather(dictionary, y, variances, noise)
            while True:
                best, gains = evidence.likeliest(profile)
                worthwhile = (gains > penalties) & (best * y.shape[1] ** 0.5 > NEGLIGIBLE * evidence.tau2)
                moved = worthwhile * (variances + STEP * (best - variances))
                filled = np.sum(moved / (moved + evidence.tau2)) / len(y)
                if filled < FULLEST:
                    break
                evidence = evidence.noisier(1.05)
            variances, noise = moved, evidence.level * (1 - filled)
            before, estimate = estimate, evidence.estimate(best, gains - penalties)
            if energy(estimate - before, 0) < self.options.tolerance * y.size * evidence.level:
                break
        return Fit(estimate, *weighed(dictionary, y, profile, variances, noise), iteration)


def _covariance_method(cell: Cell, options: LikelihoodOptions, arrays: Arrays) -> Estimator:
    covariance = ChannelCovariance.of(arrays)
    if "beams" not in arrays:
        return MaximumLikelihood(covariance, options)
    choices = cell.size * cell.antennas * len(arrays["spreads"])
    penalty = GROUP_PENALTY * np.log(choices) if options.penalty == "auto" else options.penalty
    return BeamLikelihood(
        covariance, arrays["beams"], arrays["spreads"], options.iterations, options.tolerance, penalty
    )


def _crowded(cell: Cell) -> bool:
    """The residual then spans few directions, and says little about the antennas that its users do not."""
    return cell.antennas > 2 and cell.load < cell.groups and cell.load * min(cell.size, 4) > cell.samples / 2


def _kind(make: Callable[[Cell, LikelihoodOptions, Arrays], Estimator], fit: Callable[[Cell], Arrays]) -> Kind:
    return trued(judged_kind(LikelihoodOptions, make, fit, dense=True, slow=True), _crowded)


COVARIANCE_ML = _kind(_covariance_method, lambda cell: fit_covariance(cell) | fit_beams(cell))
SBL = _kind(lambda cell, options, arrays: MaximumLikelihood(None, options), lambda cell: {})
