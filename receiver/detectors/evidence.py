"""What a frame says about each coefficient, given Gaussian variances for all the others."""

from typing import NamedTuple

import numpy as np

from receiver.arrays import Array, energy
from receiver.detectors.dictionary import ChannelCovariance, Dictionary
from receiver.detectors.lmmse import lmmse

SMALL = 2**25  # in G·S·L²; short columns differ most from their mean, and it is cheap to keep them all in use
NEGLIGIBLE = 0.15  # a coefficient this far below its interference is left to the noise term
FULLEST = 0.97  # the share of the samples that the columns may explain, which keeps σ² above zero
STEP = 0.8  # of the way to each unknown's own optimum: two similar columns would overshoot together
PRUNINGS, LEAST_GAIN = 8, 4.0
CHANCE = 0.003  # keeps what chance fits take from the noise to about 2%


class Evidence(NamedTuple):
    """Each coefficient as seen when all the others are taken for Gaussian interference: r = x + CN(0, tau2)."""

    r: Array
    """(G, S, p)."""
    tau2: Array
    """(G, S)."""
    level: float
    """tau2 for a coefficient that is not in use."""
    z: Array
    """(L, p): the residual whose Aᴴz is r for those."""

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
        return cls(r, tau2, assumed, inflated).noisier(max(float(energy(inflated, 0)) / y.size, 1e-10) / assumed)

    def noisier(self, factor: float) -> "Evidence":
        return Evidence(self.r, factor * self.tau2, factor * self.level, self.z)

    def likeliest(self, profile: Array | None) -> tuple[Array, Array]:
        """The (G, S) variances that explain r best, and each group's or coefficient's gain in log likelihood.

        A group's variances are a multiple of the (S,) or (G, S) `profile`. Without one they are all free.
        """
        antennas = self.r.shape[2]
        powers = energy(self.r, 2) / antennas
        variances = np.maximum(powers - self.tau2, 0)
        if profile is not None:
            level = variances.sum(axis=1, keepdims=True) / profile.sum(axis=-1, keepdims=True)
            for _ in range(8):  # Fisher scoring
                weights = profile / (level * profile + self.tau2) ** 2
                level = np.maximum(np.vecdot(weights, powers - self.tau2) / np.vecdot(weights, profile), 0)[:, None]
            variances = level * profile
        snr = variances / self.tau2
        gains = antennas * (powers / self.tau2 * snr / (1 + snr) - np.log1p(snr))
        return variances, gains if profile is None else gains.sum(axis=1, keepdims=True)

    def estimate(self, variances: Array, surplus: Array) -> Array:
        """(G, S, p): the posterior mean, faded out where a gain falls short of its penalty by −`surplus`."""
        return self.r * (np.exp(np.minimum(surplus, 0)) * variances / (variances + self.tau2))[..., None]


def clear_gain(choices: int, left: float, antennas: int = 1) -> float:
    """The nats that one of so many choices must add to be clearly there.

    Of n idle ones about n·exp(−g) add g nats, and each takes g/p of the degrees of freedom that are `left`.
    """
    return max(np.log(choices / (CHANCE * max(left, 1) * antennas)), LEAST_GAIN)


def weighed(
    dictionary: Dictionary, y: Array, profile: Array | None, variances: Array, noise: float
) -> tuple[Array, Array, Array]:
    """The r, z and groups removed of a `Fit`. Each r is scaled to the noise of a coefficient that is not in use.

    Only what is clearly there is cancelled. Idle groups that fit by chance would make the noise seem less than it is.
    """
    for _ in range(PRUNINGS):
        evidence = Evidence.gather(dictionary, y, variances, noise)
        gains = evidence.likeliest(profile)[1]
        left = len(y) - np.sum(variances / (variances + evidence.tau2))
        bar = clear_gain(gains.size, left, y.shape[1])
        doubtful = (variances > 0) & (gains < bar)
        removed = variances.sum(axis=1) > 0
        if not doubtful.any():
            break
        variances, noise = variances * ~doubtful, noise + variances[doubtful].sum() / len(y)
    return evidence.r * np.sqrt(evidence.level / evidence.tau2)[..., None], evidence.z, removed


def likeliest_gain(white: Array, covariance: ChannelCovariance | None) -> Array:
    """(B, G): the log likelihood that each group adds at its likeliest power, in white noise of unit variance."""
    profile, axes = covariance or (None, None)
    r = white.reshape(-1, *white.shape[2:])
    r = r if axes is None else (r.mT.reshape(-1, len(axes)) @ axes.conj()).reshape(len(r), -1, len(axes)).mT
    evidence = Evidence(r, np.ones(r.shape[:2], np.float32), 1.0, white)
    return (
        evidence.likeliest(None if profile is None else profile.astype(np.float32))[1]
        .sum(axis=1)
        .reshape(white.shape[:2])
    )
