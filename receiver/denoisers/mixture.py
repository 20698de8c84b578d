"""The posterior mean of a group that is idle, or Gaussian with a covariance from the prior's tree.

Its power is a rung of a fixed ladder. The rungs' weights are learned from the frame; the first rung is zero, so its
weight is the share of idle groups.
"""

import numpy as np

from receiver.arrays import Array, joined, split
from receiver.denoisers.known import known_offsets
from receiver.denoisers.ladder import design_rung, in_units, noise_units, rung_offsets
from receiver.denoisers.moments import add_moments
from receiver.denoisers.tree import Tree, search
from receiver.model import Denoised


class Mixture:
    separable = False  # the rungs' weights are learned from the whole frame
    separable_score = True
    period = 1

    def __init__(self, tree: Tree, known: Array | None = None) -> None:
        self._tree, self._known = tree, known

    def knowing(self, gains: Array) -> "Mixture":
        """Told the mean gain of each preamble's device."""
        return Mixture(self._tree, gains)

    def __call__(self, r: Array, covariance: Array, iteration: int = 0) -> Denoised:
        frames, groups, size, antennas = r.shape
        if antennas > 1 and frames > 1:  # each has its own temper
            each = (self(r[[frame]], covariance[[frame]]) for frame in range(frames))
            return Denoised(*map(np.concatenate, zip(*each, strict=True)))
        units, temper = noise_units(r, covariance)
        noisy = (r * (1 / units)).reshape(-1, size, antennas)
        white = _rows(noisy)
        visits, logs = search(self._tree.tempered(temper[0]), white)
        by_group = logs.reshape(frames, groups, -1)
        offsets = (rung_offsets(by_group) if self._known is None else known_offsets(by_group, self._known)).reshape(
            logs.shape
        )

        # Moments of the noise r - x, not of x: the covariance is the same, and does not cancel at high SNR.
        plain = np.exp(np.maximum(logs[:, :1] + offsets[:, :1], -40)).astype(np.float32).repeat(3, axis=1)  # if idle
        first, second = np.zeros_like(white), np.zeros((len(white), antennas, antennas), np.complex64)
        add_moments(*self._tree[:3], *visits, white, offsets, plain, first, second)
        weights, once, twice = plain.T[..., None, None]
        first, second = first + once * white, second + twice * (noisy.mT @ noisy.conj())
        mean = joined((first / weights).reshape(-1, 2, size)).reshape(-1, antennas, size).mT
        mean = mean.reshape(frames, -1, antennas)

        # In white noise of unit variance, the Jacobian of a posterior mean is the posterior covariance.
        posterior = (second / weights).reshape(frames, groups, antennas, antennas).sum(axis=1) - mean.mT @ mean.conj()
        jacobian = in_units(posterior, units) / (groups * size)
        return Denoised(r - mean.reshape(r.shape) * units, jacobian)

    def score(self, r: Array, tau: float) -> Array:
        """The log likelihood ratio of the design rung to the idle one. It depends on nothing else in the frame."""
        _, logs = search(self._tree, _rows(r / tau))
        return (logs[:, design_rung(r.shape[3])] - logs[:, 0]).astype(np.float32).reshape(r.shape[:2])


def _rows(r: Array) -> Array:
    """(..., S, p) -> (n, 2p, S)."""
    size, antennas = r.shape[-2:]
    return split(np.ascontiguousarray(r.mT, np.complex64).reshape(-1, size)).reshape(-1, 2 * antennas, size)
