"""The posterior mean for sparse groups of sparse Gaussian taps.

In a group on rung j of the ladder, tap s is present with probability ρ_s, on all antennas at once, and then has
variance a = rung_j · v_s / √p in units of the noise. For a tap whose whitened energy is t, the odds of presence are
exp(z), with z = log(ρ / (1 − ρ)) − p log(1 + a) + t a / (1 + a).
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from receiver.arrays import Array, energy
from receiver.compiled import njit
from receiver.denoisers.known import known_offsets
from receiver.denoisers.ladder import antenna_snr, decay, design_rung, in_units, noise_units, rung_offsets
from receiver.model import Cell, Denoised

DRAWS = 50_000
NEGLIGIBLE = 1e-5  # a rung's posterior probability that adds nothing to the estimate
f32 = np.float32


@dataclass(frozen=True)
class Bayes:
    densities: Array
    """(S,): ρ."""
    variances: Array
    """(S,): v, for a channel of unit mean energy."""
    known: Array | None = None
    """(G,): each device's mean gain."""

    separable: ClassVar[bool] = False  # the rungs' weights are learned from the whole frame
    separable_score: ClassVar[bool] = True
    period: ClassVar[int] = 1

    @classmethod
    def fit(cls, cell: Cell) -> "Bayes":
        """ρ is the share of draws in which a tap is not zero, or less if its fourth moment says so."""
        powers = np.abs(cell.channels(np.random.default_rng(0), DRAWS)).astype(float) ** 2
        means, squares = powers.mean(axis=0), (powers**2).mean(axis=0) + 1e-300
        densities = np.minimum((powers > 0).mean(axis=0), 2 * means**2 / squares).clip(1e-6, 1 - 1e-6)
        return cls(densities, means / densities / means.sum())

    def knowing(self, gains: Array) -> "Bayes":
        return replace(self, known=gains)

    def __call__(self, r: Array, covariance: Array, iteration: int) -> Denoised:
        frames, groups, size, antennas = r.shape
        units, temper = noise_units(r, covariance)
        white = r * (1 / units)
        energies, tables = energy(white, 3), self._tables(antenna_snr(antennas), antennas * temper)
        logs = _log_likelihoods(energies, *tables)
        offsets = rung_offsets(logs) if self.known is None else known_offsets(logs, self.known)
        gains, spreads = _gains(energies, *tables, np.exp(logs + offsets))
        # In white noise of unit variance, the Jacobian of a posterior mean is the posterior covariance.
        rows = white.reshape(frames, -1, antennas)
        posterior = (rows * spreads.reshape(frames, -1, 1)).mT @ rows.conj() / (groups * size)
        posterior += gains.mean(axis=(1, 2))[:, None, None] * np.eye(antennas, dtype=f32)
        return Denoised(r * gains[..., None], in_units(posterior, units))

    def score(self, r: Array, tau: float) -> Array:
        """The log likelihood ratio of the design rung to the idle one."""
        antennas = r.shape[3]
        tables = self._tables(antenna_snr(antennas)[[0, design_rung(antennas)]], np.full(len(r), antennas))
        logs = _log_likelihoods(energy(r, 3) / f32(tau**2), *tables)
        return logs[..., 1] - logs[..., 0]

    def _tables(self, rungs: Array, freedom: Array) -> tuple[Array, Array, Array]:
        """(B, J, S): z at t = 0, with each frame's `freedom` for p. (J, S): the loss 1 / (1 + a). (S,): log(1 − ρ)."""
        a = np.outer(rungs, self.variances)
        absent = np.log1p(-self.densities)
        odds = np.log(self.densities) - absent - freedom[:, None, None] * np.log1p(a)
        return odds.astype(f32), (1 / (1 + a)).astype(f32), absent.astype(f32)


@njit(cache=True, fastmath=True, error_model="numpy")
def _log_likelihoods(energies: Array, odds: Array, losses: Array, absent: Array) -> Array:
    """(B, G, J): the log density of each group on each rung, which unlike a ratio to idle stays small at high SNR."""
    frames, groups, size = energies.shape
    logs = np.full((frames, len(losses), groups), np.float64(absent.sum()))
    total, product = np.empty(groups, np.float32), np.empty(groups, np.float32)
    for b in range(frames):
        taps = energies[b].T.copy()  # the groups make a longer inner loop
        for j in range(len(losses)):
            for start in range(0, size, 100):  # a product of this many factors up to 2 fits in a float32
                total[:], product[:] = 0, 1
                for s in range(start, min(start + 100, size)):
                    t, base, loss = taps[s], odds[b, j, s], losses[j, s]
                    for g in range(groups):
                        present = base - t[g] * loss
                        total[g] += max(present, -t[g])
                        product[g] *= f32(1) + decay(present + t[g])
                logs[b, j] += total + np.log(product)
    return logs.transpose(0, 2, 1).copy()


@njit(cache=True, fastmath=True, error_model="numpy")
def _gains(energies: Array, odds: Array, losses: Array, absent: Array, weights: Array) -> tuple[Array, Array]:
    """(B, G, S): the posterior mean and variance of each tap's Wiener gain."""
    frames, groups, size = energies.shape
    gains, spreads = np.empty_like(energies), np.empty_like(energies)
    first, second = np.empty(size, np.float32), np.empty(size, np.float32)
    for b in range(frames):
        for g in range(groups):
            # Moments of the loss, one minus the gain: the variance is the same, and does not cancel at high SNR.
            t, mass = energies[b, g], f32(0)
            first[:] = second[:] = 0
            for j in range(len(losses)):
                weight = f32(weights[b, g, j])
                if weight > NEGLIGIBLE:
                    mass += weight
                    for s in range(size):
                        loss = losses[j, s]
                        z = odds[b, j, s] + t[s] * (f32(1) - loss)
                        e = decay(z)
                        missing = f32(1) / (f32(1) + e)
                        if z > 0:
                            missing *= e
                        first[s] += weight * (loss + missing * (f32(1) - loss))
                        second[s] += weight * (loss * loss + missing * (f32(1) - loss * loss))
            for s in range(size):
                gains[b, g, s] = f32(1) - first[s] / mass
                spreads[b, g, s] = second[s] / mass - (first[s] / mass) ** 2
    return gains, spreads
