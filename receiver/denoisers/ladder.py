"""What lets a Bayesian denoiser do without the load, the noise level and the users' powers.

In units of the noise, a group's mean energy over all antennas is one rung of a fixed ladder. The rungs' weights are
learned from each frame. The first rung is zero, so its weight is the share of idle groups.
"""

import numpy as np

from receiver.arrays import Array, energy
from receiver.compiled import njit

LADDER = np.array([0, 4, 8, 16, 32, 64, 128, 256, 512, 2e3, 8e3, 32e3, 128e3, 512e3, 2e6, 8e6])
DESIGN_RUNG = 5
"""Scores assume this rung, which is about the weakest that can be detected reliably."""
EM_STEPS = 20
f32 = np.float32


def whitening(r: Array, covariance: Array) -> tuple[Array, Array]:
    """The (B, p, p) matrix that makes the noise of r (B, G, S, p) CN(0, I) under `mix_antennas`, and its inverse.

    The noise is overstated where a group would otherwise lie above the ladder.
    """
    variances, axes = np.linalg.eigh(covariance)
    floor = energy(r, 2).max(axis=1, keepdims=True) / float(LADDER[-1]) + 1e-30
    deviations = np.sqrt(np.maximum(variances, floor))[:, None]
    return (axes / deviations).conj().mT, axes * deviations


def rung_offsets(logs: Array) -> Array:
    """From log likelihoods (B, G, J), the offsets that make exp(logs + offsets) each rung's posterior probability."""
    frames, groups, rungs = logs.shape
    peaks = logs.max(axis=2, keepdims=True)
    likelihoods = np.exp(np.maximum(logs - peaks, -40))
    weights = np.full((frames, rungs, 1), 0.5 / (rungs - 1), logs.dtype)
    weights[:, 0] = 0.5
    for _ in range(EM_STEPS):
        weights = weights * (likelihoods.mT @ (1 / (likelihoods @ weights))) / groups + 1e-6
    return np.log(weights.mT / (likelihoods @ weights)) - peaks


@njit(fastmath=True, error_model="numpy")
def decay(z: np.float32) -> np.float32:
    """exp(−|z|) to four digits where it matters, in arithmetic that vectorises. `np.exp` slows `bayes` by 55%."""
    u = min(abs(z) * f32(1 / 32), f32(1.25))
    e = f32(1) / (f32(1) + u * (f32(1) + u * (f32(1 / 2) + u * (f32(1 / 6) + u * f32(1 / 24)))))
    for _ in range(5):
        e *= e
    return e
