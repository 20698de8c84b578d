"""The complex sparse group LASSO denoiser, with LASSO and group LASSO as its special cases."""

from dataclasses import dataclass

import numpy as np

from receiver.arrays import Array, deviation, energy
from receiver.compiled import njit
from receiver.model import Denoised


@njit(cache=True, fastmath=True, error_model="numpy")
def _shrink(r: Array, tau: Array, element: np.float32, group: np.float32) -> tuple[Array, Array, Array]:
    """Soft-threshold each bin of u = r/τ across antennas, then each group. r is complex64 or float32.

    A bin leaves as gain·r, with Wirtinger derivative gain·I + bend·u uᴴ in u. Returns the estimate, each frame's mean
    derivative in r, and each group's norm between the two steps.
    """
    frames, groups, size, antennas = r.shape
    bins = groups * size
    zero, one = np.float32(0), np.float32(1)
    share = np.float32(4 / r.itemsize)  # of a change that lies along u: all of a real one, half of a complex one
    estimate = np.empty_like(r)
    jacobians = np.zeros((frames, antennas, antennas), np.complex64)
    norms = np.empty((frames, groups), np.float32)
    power, gain, bend = np.empty(bins, np.float32), np.empty(bins, np.float32), np.empty(bins, np.float32)
    slope = np.empty(antennas, np.complex64)
    for b in range(frames):
        source, target, scale = r[b].reshape(-1), estimate[b].reshape(-1), one / tau[b]
        if antennas == 1:  # an inner loop of one would keep this from being vectorised
            for n in range(bins):
                power[n] = (source[n].real * scale[0]) ** 2 + (source[n].imag * scale[0]) ** 2
        else:
            for n in range(bins):
                row, total = source[n * antennas : (n + 1) * antennas], zero
                for a in range(antennas):
                    total += (row[a].real * scale[a]) ** 2 + (row[a].imag * scale[a]) ** 2
                power[n] = total
        for n in range(bins):
            inverse = one / np.sqrt(max(power[n], np.float32(1e-20)))
            gain[n] = max(one - element * inverse, zero)
            bend[n] = share * element * inverse**3 if gain[n] > 0 else zero
        for g in range(groups):
            own = slice(g * size, (g + 1) * size)
            own_power, own_gain, own_bend, total = power[own], gain[own], bend[own], zero
            for s in range(size):
                total += own_gain[s] ** 2 * own_power[s]
            norms[b, g] = norm = np.sqrt(total)
            if group > 0:
                keep, curve = (one - group / norm, share * group / norm**3) if norm > group else (zero, zero)
                for s in range(size):
                    own_bend[s] = keep * own_bend[s] + curve * own_gain[s] ** 2
                    own_gain[s] *= keep
        kept = bent = zero
        for n in range(bins):
            kept += gain[n]
            bent += bend[n] * power[n]
        if antennas == 1:
            jacobians[b, 0, 0] = (kept + bent) / bins
            for n in range(bins):
                target[n] = gain[n] * source[n]
            continue
        for a in range(antennas):
            jacobians[b, a, a] = kept / bins
        for n in range(bins):
            for a in range(antennas):
                target[n * antennas + a] = gain[n] * source[n * antennas + a]
            if bend[n] > 0:
                for a in range(antennas):
                    slope[a] = source[n * antennas + a] * scale[a] ** 2
                for a in range(antennas):
                    weighted, row = bend[n] / np.float32(bins) * source[n * antennas + a], jacobians[b, a]
                    for c in range(antennas):
                        row[c] += weighted * np.conj(slope[c])
    return estimate, jacobians, norms


@dataclass(frozen=True)
class SparseGroupLasso:
    """Equation (24), with λ_e = α_e·τ·√p on a bin's norm across p antennas and λ_g = α_g·τ·√(S·p) on a group's.

    Each antenna is measured in its own τ, raised where they share their noise. The group step runs on iteration 0
    and every `period`-th after it. `real` treats a group as 2S real numbers.
    """

    alpha_element: float = 0.0
    alpha_group: float = 0.0
    period: int = 1
    real: bool = False
    separable = True

    def __call__(self, r: Array, covariance: Array, iteration: int = 0) -> Denoised:
        _, groups, size, antennas = r.shape
        tau = np.maximum(deviation(covariance), 1e-18, dtype=np.float32)
        if antennas > 1:
            tau = tau * _heavier(covariance / tau[:, None] / tau[..., None], 1 if self.alpha_element else size)
        alpha_group = self.alpha_group if iteration % self.period == 0 else 0.0
        estimate, jacobian, _ = self._shrink(self._parts(r), tau, alpha_group)
        if self.real:
            pairs = estimate.reshape(-1, groups, size, 2, antennas).mT
            estimate = np.ascontiguousarray(pairs).view(np.complex64)[..., 0]
        return Denoised(estimate, jacobian)

    def score(self, r: Array, tau: float) -> Array:
        """‖soft(r_g)‖/τ. A group with no survivor scores by how far its peak falls short, so there are no ties."""
        parts = self._parts(r)
        *_, norms = self._shrink(parts, np.full((len(r), r.shape[-1]), tau, np.float32), 0.0)
        empty = norms == 0
        peaks = np.sqrt(energy(parts[empty], keep=2).max(axis=1) * (2 if self.real else 1)) / tau
        norms[empty] = peaks - self.alpha_element * np.sqrt(r.shape[-1])
        return norms

    def _parts(self, r: Array) -> Array:
        """What is thresholded: r, or its real and imaginary parts in turn, (B, G, 2S, p)."""
        r = np.ascontiguousarray(r, np.complex64)
        if not self.real:
            return r
        return np.ascontiguousarray(r[..., None].view(np.float32).mT).reshape(*r.shape[:2], -1, r.shape[3])

    def _shrink(self, parts: Array, tau: Array, alpha_group: float) -> tuple[Array, Array, Array]:
        _, _, size, antennas = parts.shape
        element, group = self.alpha_element * antennas**0.5, alpha_group * (size * antennas) ** 0.5
        return _shrink(parts, tau * 0.5**0.5 if self.real else tau, np.float32(element), np.float32(group))


def _heavier(correlation: Array, bins: int) -> Array:
    """(B, 1): how much further than white noise this noise reaches, in the norm of so many bins at all antennas.

    It is the ratio of two Gamma laws' quantiles, 2.5 deviations up. A threshold just above white noise's narrow
    peak would otherwise pass a few strong users' interference, and AMP would diverge.
    """
    antennas = correlation.shape[-1]
    freedom = antennas**2 / np.clip(energy(correlation), antennas, antennas**2)
    shared, white = ((1 - 1 / (9 * n) + 2.5 / (3 * n**0.5)) ** 1.5 for n in (bins * freedom, bins * antennas))
    return (shared / white).astype(np.float32)[:, None]
