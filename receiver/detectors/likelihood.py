"""Maximum likelihood for the variances in y ~ CN(0, σ² I + A diag(v) Aᴴ).

With one unknown power a group, v_g = γ_g λ for the channel's known variances λ, this is the covariance method
(Haghighatshoar, Jung and Caire, ISIT 2018). With one a coefficient it is sparse Bayesian learning (Tipping and Faul,
AISTATS 2003). Both papers update one unknown at a time. Here all move at once towards the same stationary point, so
that a sweep costs one Cholesky factor of the columns in use.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from receiver.activity.law import calibrated_kind
from receiver.arrays import Array, energy
from receiver.detectors.dictionary import MOST_SCORES, ChannelCovariance, Dictionary, Fit, fit_covariance, fit_frames
from receiver.detectors.lmmse import lmmse
from receiver.model import Detection, Operator, Watch
from receiver.settings import Options

GROUP_PENALTY, COEFFICIENT_PENALTY = 0.8, 1.3  # times log S, unless a penalty is given
NEGLIGIBLE = 0.15  # a coefficient this far below its interference is left to the noise term
FULLEST = 0.97  # the share of the samples that the columns may explain, which keeps σ² above zero
SMALL = 2**25  # in G·S·L²; short columns differ most from their mean, and it is cheap to keep them all in use
STEP = 0.8  # of the way to each unknown's own optimum: two similar columns would overshoot together


class LikelihoodOptions(Options):
    iterations: int = Field(20, ge=1, le=10_000, description="The cap on updates of the variances.")
    tolerance: float = Field(
        0.03, ge=0, lt=1, description="Stop once a step's energy is this share of the interference; 0 never stops."
    )
    penalty: Annotated[float, Field(ge=0)] | Literal["auto"] = Field(
        "auto", description="What adds fewer nats to the log likelihood counts as noise; 0 is the plain method."
    )


class Evidence(NamedTuple):
    """Each coefficient as seen when all the others are taken for Gaussian interference: r = x + CN(0, tau2)."""

    r: Array
    """(G, S, p)."""
    tau2: Array
    """(G, S)."""
    level: float
    """tau2 for a coefficient that is not in use."""

    @classmethod
    def gather(cls, dictionary: Dictionary, y: Array, variances: Array, noise: float) -> "Evidence":
        if variances.size * len(y) ** 2 < SMALL:
            variances = np.maximum(variances, 1e-3 * noise)
        used = variances > 0
        mean, residual, uncertainty, noise = lmmse(dictionary.columns(used), variances[used], noise, y)
        explained = np.maximum(1 - uncertainty, 1e-6)
        freedom = max(len(y) - explained.sum(), 1e-3)
        # For a column that is not in use, aᴴ Σ⁻¹ a is taken at its mean over random columns.
        inflated, assumed = residual * (len(y) / freedom), noise * len(y) / freedom
        r, tau2 = dictionary.adjoint(inflated), np.full(used.shape, assumed)
        r[used], tau2[used] = mean / explained[:, None], variances[used] * uncertainty / explained
        # The residual says how far off the assumed noise is. Uncorrected, every group would make up for that at once.
        return cls(r, tau2, assumed).noisier(max(float(energy(inflated, 0)) / y.size, 1e-10) / assumed)

    def noisier(self, factor: float) -> "Evidence":
        return Evidence(self.r, factor * self.tau2, factor * self.level)

    def likeliest(self, profile: Array | None) -> tuple[Array, Array]:
        """The (G, S) variances that explain r best, and each group's or coefficient's gain in log likelihood.

        A group's variances are a multiple of the (S,) `profile`. Without one they are all free.
        """
        antennas = self.r.shape[2]
        powers = energy(self.r, 2) / antennas
        variances = np.maximum(powers - self.tau2, 0)
        if profile is not None:
            level = variances.sum(axis=1, keepdims=True) / profile.sum()
            for _ in range(8):  # Fisher scoring
                weights = profile / (level * profile + self.tau2) ** 2
                level = np.maximum(np.vecdot(weights, powers - self.tau2) / (weights @ profile), 0)[:, None]
            variances = level * profile
        snr = variances / self.tau2
        gains = antennas * (powers / self.tau2 * snr / (1 + snr) - np.log1p(snr))
        return variances, gains if profile is None else gains.sum(axis=1, keepdims=True)

    def estimate(self, variances: Array, surplus: Array) -> Array:
        """(G, S, p): the posterior mean, faded out where a gain falls short of its penalty by −`surplus`."""
        return self.r * (np.exp(np.minimum(surplus, 0)) * variances / (variances + self.tau2))[..., None]


@dataclass(frozen=True)
class MaximumLikelihood:
    """Scores a group by the log likelihood that it adds. Learns σ² from the frame."""

    covariance: ChannelCovariance | None
    """None for a variance a coefficient."""
    options: LikelihoodOptions

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        return self.detect_among(operator, y, np.ones((len(y), operator.shape[1]), bool))

    def detect_among(self, operator: Operator, y: Array, candidates: Array) -> Detection:
        """Groups outside the (B, G) booleans `candidates` are held at zero."""
        profile, axes = self.covariance or (None, None)
        penalty = self.options.penalty
        if penalty == "auto":
            penalty = (GROUP_PENALTY if self.covariance else COEFFICIENT_PENALTY) * np.log(operator.shape[2])
        penalties = np.where(candidates, penalty, np.inf)[..., None]
        return fit_frames(operator, y, axes, lambda frame, a, y: self._fit(a, y, profile, penalties[frame]))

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
        return Fit(estimate, gains.sum(axis=1), iteration)


COVARIANCE_ML = calibrated_kind(
    LikelihoodOptions,
    lambda cell, options, arrays: MaximumLikelihood(ChannelCovariance.of(arrays), options),
    fit_covariance,
    MOST_SCORES,
    dense=True,
    slow=True,
)
SBL = calibrated_kind(
    LikelihoodOptions,
    lambda cell, options, arrays: MaximumLikelihood(None, options),
    most_scores=MOST_SCORES,
    dense=True,
    slow=True,
)
