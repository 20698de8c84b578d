"""What lets a Bayesian denoiser do without the load, the noise level and the users' powers.

In units of the noise, a group's mean energy over all antennas is one rung of a fixed ladder, times √p: that is how
the energy that p antennas can just detect grows. The rungs' weights are learned from each frame. The first rung is
zero, so its weight is the share of idle groups.
"""

import math

import numpy as np

from receiver.arrays import Array, deviation, energy
from receiver.compiled import njit

LADDER = np.array([0, 4, 8, 16, 32, 64, 128, 256, 512, 2e3, 8e3, 32e3, 128e3, 512e3, 2e6, 8e6])
DESIGN_RUNG = 5
"""About the weakest that one antenna can detect reliably."""
EM_STEPS = 20
f32 = np.float32


def antenna_snr(antennas: int) -> Array:
    """(J,): a group's mean energy at one antenna, on each rung."""
    return LADDER / antennas**0.5


def design_rung(antennas: int) -> int:
    """The rung that scores assume. Many antennas average the fading out, so the weakest users matter less."""
    return max(DESIGN_RUNG - round(math.log2(antennas) / 4), 1)


def noise_units(r: Array, covariance: Array) -> tuple[Array, Array]:
    """The (B, 1, 1, p) units in which r (B, G, S, p) is weighed, and each frame's temper.

    Each antenna is measured in its own noise. Their correlation is not undone: the signal is white before that, and
    a prior that took it to be white after would feed the noisiest direction. Correlated noise has only
    ν = p²/‖correlation‖² degrees of freedom, and raising the likelihood to the power ν/p, the temper, allows for that.
    The units hold the exponent's part of it. They are raised where a group would otherwise lie above the ladder.
    """
    antennas, powers = r.shape[-1], deviation(covariance) ** 2
    floor = energy(r, 2).max(axis=1, keepdims=True) / float(LADDER[-1] * antennas**0.5) + 1e-30
    levels = np.sqrt(np.maximum(powers, floor))
    correlation = covariance / levels[:, None] / levels[..., None]
    temper = 1 / (1 + energy(correlation * (1 - np.eye(antennas, dtype=f32))) / antennas)
    return (levels / np.sqrt(temper)[:, None])[:, None, None].astype(f32), temper


def in_units(jacobian: Array, units: Array) -> Array:
    """A (B, p, p) Jacobian in the units of r, from one in these."""
    return jacobian * units[:, 0].mT / units[:, 0]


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
