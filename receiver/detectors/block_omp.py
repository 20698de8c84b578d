"""Block orthogonal matching pursuit (Eldar, Kuppinger and Bölcskei, IEEE Trans. Signal Processing, 2010)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import Field

from receiver.activity.judge import judged_kind
from receiver.activity.law import Statistic
from receiver.arrays import Array, energy
from receiver.detectors.dictionary import ChannelCovariance, Dictionary, Fit, fit_covariance, solve_frames
from receiver.detectors.evidence import Evidence, likeliest_gain, weighed
from receiver.model import Operator, Watch
from receiver.settings import Options
from receiver.solvers.loop import Solution

FULLEST = 0.9  # the share of the samples that the blocks may use up
WORTHWHILE = 2.0  # nats that the next block must add to the log likelihood


class BlockOmpOptions(Options):
    cutoff: float = Field(
        0.05, ge=0, le=1, description="A block leaves out the channel's directions below this share of the strongest."
    )


@dataclass(frozen=True)
class BlockOmp:
    """Picks the block that fits the residual best, projects it out, and repeats.

    It ends with LMMSE on the blocks picked, since least squares amplifies the noise when they nearly fill the frame.
    """

    covariance: ChannelCovariance
    cutoff: float

    @property
    def statistic(self) -> Statistic:
        return Statistic(partial(likeliest_gain, covariance=self.covariance))

    def solve(self, operator: Operator, y: Array, watch: Watch | None = None) -> Solution:
        return solve_frames(operator, y, self.covariance.axes, lambda frame, a, y: self._fit(a, y))

    def _fit(self, dictionary: Dictionary, y: Array) -> Fit:
        profile = self.covariance.variances
        variances, noise = self._pursue(dictionary, y)
        evidence = Evidence.gather(dictionary, y, variances, noise)
        best, gains = evidence.likeliest(profile)
        estimate, picked = evidence.estimate(best, gains - WORTHWHILE), int(np.count_nonzero(variances[:, 0]))
        return Fit(estimate, *weighed(dictionary, y, profile, variances, noise), picked)

    def _pursue(self, dictionary: Dictionary, y: Array) -> tuple[Array, float]:
        """The (G, S) variances of the blocks as each was picked, and the noise that is left."""
        samples, groups, size = dictionary.matrix.shape
        profile = self.covariance.variances
        rank = np.count_nonzero(profile >= self.cutoff * profile[0])
        variances, residual, span = np.zeros((groups, size)), y, np.empty((samples, 0), np.complex64)
        while True:
            freedom = samples - span.shape[1]
            noise = max(float(energy(residual, 0)) / (y.shape[1] * freedom), 1e-10)
            r, level = dictionary.adjoint(residual * (samples / freedom)), noise * samples / freedom
            best, gains = Evidence(r, np.full(r.shape[:2], level), level, residual).likeliest(profile)
            gains[variances[:, 0] > 0] = 0
            group = gains.argmax()
            if gains[group] < WORTHWHILE or span.shape[1] + rank > FULLEST * samples:
                return variances, noise
            variances[group] = best[group]
            block = dictionary.matrix[:, group] @ self.covariance.axes[:, :rank]
            block = np.linalg.qr(block - span @ (block.conj().T @ span).conj().T)[0]
            span, residual = np.hstack([span, block]), residual - block @ (block.conj().T @ residual)


BLOCK_OMP = judged_kind(
    BlockOmpOptions,
    lambda cell, options, arrays: BlockOmp(ChannelCovariance.of(arrays), options.cutoff),
    fit_covariance,
    dense=True,
)
