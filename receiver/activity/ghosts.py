"""Test each candidate with the other users left in, which no likeness between preambles can fool.

What a detector's model misses of a strong user lands on related preambles, and grows with that user's power. Here the
frame is explained in a complete basis, and a candidate is judged on what the others cannot explain.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.fft import fft
from scipy.ndimage import uniform_filter1d

from receiver.activity.explanation import Gains, explain, lead
from receiver.activity.interference import OUTLYING
from receiver.activity.law import IdleLaw, Statistic, against_decoys
from receiver.activity.posterior import Explanation
from receiver.activity.whitening import coloured_decoys, inverse_root, restored
from receiver.antennas import Whitening
from receiver.arrays import Array, covariance, deviation, energy, mix_antennas
from receiver.model import Columns, Detection, Operator
from receiver.solvers.loop import Solution

CLEARLY = 1.25
"""The ratio of two residuals' powers beyond which one fit is taken to be the better."""
CROWDED = 0.75
"""A frame is crowded if its users leave less than this share of its degrees of freedom."""
PLAINLY = 10
"""A likelihood ratio of this many times the decades that the bar asks for needs no finer test."""


@dataclass(frozen=True)
class GhostTest:
    statistic: Statistic
    law: IdleLaw
    """Of the statistic on white noise."""
    columns: Callable[[Operator, int], Columns]
    bar: float
    """Groups that score more than this are tested."""
    posterior: bool = False
    """Whether the detector aims at the posterior mean, and so gives way to the exact one where that fits better."""
    whole: bool = True
    """Whether the detector's basis holds nearly all of a channel. If not, it ghosts however well it fits."""

    def __call__(self, operator: Operator, y: Array, solution: Solution, white: Array, score: Array) -> Detection:
        """`white` is the detector's whitened input, and `score` the rarities that it gave."""
        detection = Detection(solution.x.copy(), score.copy(), solution.iterations, solution.diverged.copy())
        fitted = solution.x * solution.removed
        for frame in np.flatnonzero((score > self.bar).any(axis=1) | (self.posterior & solution.diverged)):
            own = operator if operator.shared else operator.take(np.array([frame]))
            parts = Detection(*(values[frame : frame + 1] for values in vars(detection).values()))
            self._test(own, y[frame], solution.z[frame], fitted[frame], white[frame : frame + 1].copy(), parts)
        return detection

    def _test(self, operator: Operator, y: Array, z: Array, fitted: Array, white: Array, frame: Detection) -> None:
        """Amends the detection of one frame in place."""
        samples, (score,), (estimate,) = len(y), frame.score, frame.estimate
        candidates = score > self.bar
        found, residual, exact = Explanation.of({}, {}, samples), z, False

        def complete(group: int) -> Array:
            return self.columns(operator, group).complete

        if self.posterior or candidates.sum() > 1:  # a ghost needs a host
            explanation, gains = explain(operator, y, complete)
            left = explanation.remainder(y)
            ours = energy(left, 0) * (samples / explanation.freedom) ** 2
            theirs = np.inf if frame.diverged[0] else energy(z, 0)
            # In a crowded frame a detector that knows channels to be sparse leaves less, and is then believed.
            crowded = explanation.freedom < CROWDED * samples and ours > explanation.least_noise * y.size
            if exact := not (crowded and self.whole and fitted.any() and ours > CLEARLY * theirs):
                found, residual = explanation, left
            if self.posterior and exact:
                means, variance = self._posterior(operator, gains, estimate.shape)
                # A better prior may move the mean, but by no more than its variance. More than that is a stall.
                members = list(gains)
                if CLEARLY * ours < theirs or energy(means[members] - estimate[members], 0) > 2 * variance:
                    estimate[:], frame.diverged[0] = means, False
                    score[members], candidates[members] = np.inf, True

        freedom = found.freedom
        least = max(found.least_noise, 1e-9 * float(energy(y, 0)) / y.size)
        noise = covariance(residual[None]) * (samples / freedom) + least * np.eye(y.shape[1])
        across = Whitening.of(noise.astype(np.complex64), freedom)
        weights = _profiles(residual @ across.matrix[0].T)
        if exact:  # most ghosts are plainly gone, and need no more work
            r = operator.adjoint((residual * (samples / freedom) ** 0.5).astype(np.complex64)[None])
            white[0, candidates] = across.evened(mix_antennas(r[:, candidates], across.matrix))[0]
            others = candidates & ~np.isin(np.arange(len(score)), list(found.members))
            score[others] = np.minimum(score[others], self._rarity(white, others))
            candidates &= score > self.bar / 2
            for group in set(found.members) & set(np.flatnonzero(candidates).tolist()):
                # If its rival sent instead, one of G preambles gets a false alarm, and each member runs that risk.
                odds = np.logaddexp(0, lead(operator, found, y, residual, group, complete))
                score[group] = min(score[group], (odds + np.log(len(score) / len(found.members))) / np.log(10))
                if (rarity := found.adds(y, group, residual) / np.log(10) / weights.max() ** 2) > PLAINLY * self.bar:
                    score[group], candidates[group] = min(score[group], rarity), False  # plainly there
        for group in np.flatnonzero(candidates).tolist():
            columns, _, directions = self.columns(operator, group)
            left = found.remainder(columns, group) if exact else columns
            gram = columns.conj().T @ left
            u = left.conj().T @ y if exact else left.conj().T @ z + gram @ fitted[group]
            if (weights != 1).any():  # an idle u has the covariance `gram` only in white noise
                spectra = fft(left * weights[0], axis=0, norm="ortho") * weights[1]
                gram = gram - left.conj().T @ left + spectra.conj().T @ spectra
            u = (_within_group(gram, directions, self.statistic.jointly) @ u @ across.matrix[0].T).astype(np.complex64)
            if group in found.members if exact else fitted[group].any():  # its own fit has lowered the residual
                u = restored(u, energy(u, 0) / across.trace[0] / freedom - len(u) / freedom)
            white[0, group] = across.evened(u[None, None])[0, 0]
        rarity = self._rarity(white, candidates)
        if len(rarity) and (decoys := coloured_decoys(across, white.shape[2])) is not None:
            rarity = against_decoys(rarity[None], self.law(self.statistic.of_any(decoys, len(score))))[0]
        score[candidates] = np.minimum(score[candidates], rarity)

    def _posterior(self, operator: Operator, gains: dict[int, Gains], shape: tuple[int, ...]) -> tuple[Array, float]:
        """The (G, S, p) mean in the detector's own coefficients, and the variance of them all."""
        means, variance = np.zeros(shape, np.complex64), 0.0
        for group, (mean, variances) in gains.items():
            to_own = self.columns(operator, group).to_own[:, : len(mean)]
            means[group], variance = to_own @ mean, variance + shape[-1] * energy(to_own.T) @ variances
        return means, variance

    def _rarity(self, white: Array, groups: Array) -> Array:
        if not groups.any():
            return np.empty(0)
        score = self.statistic.score
        return self.law(score(white[:, groups])[0] if self.statistic.separable else score(white)[0, groups])


def _within_group(covariance: Array, directions: Array, jointly: bool) -> Array:
    """What whitens entries of this covariance. A statistic that takes their peak needs only each one's level."""
    if not jointly:
        levels = deviation(covariance)
        return np.diag(1 / (levels + 1e-3 * levels.max() + 1e-15))
    # Of all whiteners, the one that leaves a channel along these directions most like itself (Procrustes).
    root = inverse_root(covariance, least=1e-3)
    turn, _, back = np.linalg.svd(directions @ (root @ covariance @ directions).conj().T)
    return turn @ back @ root


def _profiles(residual: Array) -> Array:
    """(2, L, 1): the noise's level over time and over frequency, as far as it is more uneven than chance."""
    samples, antennas = residual.shape
    powers = np.stack([energy(residual), energy(fft(residual, axis=0))]) + 1e-30
    width = max(samples // 32, 8)
    powers /= powers.mean(axis=1, keepdims=True)
    uneven = uniform_filter1d(powers, width, mode="wrap") - 1
    trust = np.maximum(1 - 1.5 / (width * antennas) / (np.mean(uneven**2, axis=1, keepdims=True) + 1e-30), 0)
    tones = powers * (powers > OUTLYING / antennas**0.5 + 1)  # which smoothing would hide
    return np.sqrt(np.maximum(1 + trust * uneven, tones), dtype=np.float32)[..., None]
