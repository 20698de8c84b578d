"""What no detector can beat: a receiver that is told each ray's delay, Doppler, direction and mean power.

Only the rays' gains are left, and they are Gaussian. The estimate is their joint posterior mean, so its error is the
least possible. The score is a preamble's likelihood ratio with all other users removed, so by the lemma of Neyman and
Pearson no test misses less at the same false alarms. An idle preamble is judged on rays that it might have had.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular, toeplitz
from scipy.special import logsumexp

from receiver.arrays import Array, Arrays, energy
from receiver.detectors.lmmse import lmmse
from receiver.errors import InputError
from receiver.geometry import Rays
from receiver.model import Cell, Detection, Kind, Operator, Prepared, Watch
from receiver.settings import Options

LEAST_NOISE = 1e-9
"""Of a frame's energy: the basis and single precision hold a channel no better."""
NEGLIGIBLE = 1e-3
"""A direction with less than this SNR is left out."""
TILTS = np.array([0, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9])
"""Idle scores are drawn these shares of the way to active ones, and weighted back, which reaches far into the tail."""


class Disclosure(NamedTuple):
    """The truth of a batch of frames."""

    active: Array
    """(B, G) booleans."""
    x: Array
    """(B, G, S, p)."""
    noise: Array
    """(B, L, p)."""
    rays: Callable[[int], Iterator[Rays]]
    """A frame's, for each preamble in turn."""


@dataclass(frozen=True)
class Bound:
    noise_power: float
    variances: Array
    """Of the fading along `axes`, the (p, p) eigenvectors of its covariance across antennas. One on an array."""
    axes: Array
    scores: Array
    rarity: Array
    """−log10 of the chance that an idle preamble passes each of `scores`."""
    truth: Disclosure | None = None

    def shown(self, truth: Disclosure) -> "Bound":
        return replace(self, truth=truth)

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        if (truth := self.truth) is None:
            raise InputError("the bound must be told the rays, so it runs on simulated frames only")
        estimate, ratios = np.zeros_like(truth.x), np.empty(truth.active.shape)
        for frame, active in enumerate(truth.active):
            columns, grams = _columns(operator, frame), _grams(operator, 0 if operator.shared else frame)
            echo = operator.take(np.array([frame])).adjoint(truth.noise[frame][None])[0]
            alone = (grams @ truth.x[frame] + echo) @ self.axes.conj()
            known = {}
            for group, rays in enumerate(truth.rays(frame)):
                ratios[frame, group] = self._log_ratio(rays, grams[group], alone[group])
                if active[group]:
                    known[group] = _modes(rays, grams[group], self.noise_power)
            if known:
                found = self._posterior_mean(known, columns, y[frame] @ self.axes.conj())
                estimate[frame, active] = found @ self.axes.T
        score = np.interp(ratios, self.scores, self.rarity)
        return Detection(estimate, score, np.ones(len(y), int), np.zeros(len(y), bool))

    def _log_ratio(self, rays: Rays, gram: Array, alone: Array) -> float:
        """bᴴ(I + Γ)⁻¹b − log det(I + Γ), for the rays' matched filters b and their Gram matrix Γ, in units of noise."""
        matched = rays.atoms.conj() @ alone
        if rays.steering is not None:
            matched = np.vecdot(rays.steering, matched)[:, None]
        overlaps, total = _overlaps(rays, gram), 0.0
        for variance in np.unique(self.variances):
            b, snr = matched[:, self.variances == variance], variance / self.noise_power
            factor = cholesky(np.eye(len(b)) + snr * overlaps, lower=True, check_finite=False)
            white = solve_triangular(factor, b, lower=True, check_finite=False)
            total += snr / self.noise_power * energy(white, 0) - 2 * b.shape[1] * np.log(factor.diagonal().real).sum()
        return total

    def _posterior_mean(self, known: dict[int, Array], columns: Array, y: Array) -> Array:
        """(active, S, p). An array counts as one antenna with L·p samples."""
        images = [np.tensordot(columns[:, group], modes, 1) for group, modes in known.items()]
        matrix = np.concatenate(images, axis=2).reshape(y.size // len(self.variances), -1)
        samples, gains = y.reshape(len(matrix), -1), np.empty((matrix.shape[1], len(self.variances)), complex)
        for variance in np.unique(self.variances):
            same = self.variances == variance
            gains[:, same] = lmmse(matrix, np.full(len(gains), variance), self.noise_power, samples[:, same]).mean
        parts = np.split(gains, np.cumsum([modes.shape[2] for modes in known.values()])[:-1])
        return np.stack(
            [(modes @ part).reshape(len(modes), -1) for modes, part in zip(known.values(), parts, strict=True)]
        )


def _columns(operator: Operator, frame: int) -> Array:
    return _dense(operator, 0 if operator.shared else frame).reshape(operator.shape)


@lru_cache(maxsize=1)
def _dense(operator: Operator, frame: int) -> Array:
    return operator.dense(frame)


@lru_cache(maxsize=1)
def _grams(operator: Operator, frame: int) -> Array:
    """(G, S, S): A_gᴴ A_g."""
    groups = (own.astype(complex) for own in _columns(operator, frame).swapaxes(0, 1))
    return np.stack([own.conj().T @ own for own in groups])


def _overlaps(rays: Rays, gram: Array) -> Array:
    """(m, m): the inner products of the rays as received."""
    atoms = rays.atoms.astype(complex)
    overlaps = atoms.conj() @ gram @ atoms.T
    steering = None if rays.steering is None else rays.steering.astype(complex)
    return overlaps if steering is None else overlaps * (steering.conj() @ steering.T)


def _modes(rays: Rays, gram: Array, noise_power: float) -> Array:
    """(S, p or 1, n): as few channels with independent CN(0, 1) gains as make the same law."""
    values, vectors = np.linalg.eigh(_overlaps(rays, gram))
    kept = vectors[:, values >= min(NEGLIGIBLE * noise_power, values[-1])].astype(np.complex64)
    mixes = kept[:, None] if rays.steering is None else rays.steering[:, :, None] * kept[:, None]
    return np.tensordot(rays.atoms, mixes, (0, 0))


def _idle_law(snrs: Array, rng: np.random.Generator) -> Arrays:
    """From (n, m) SNRs of the directions of n draws of rays. An idle score is Σ e·snr/(1 + snr) − log(1 + snr).

    The e are Exp(1).
    """
    shares = snrs / (1 + snrs)
    costs = -np.log1p(-TILTS[:, None, None] * shares).sum(axis=2)
    scores, weights = [], []
    for tilt in np.resize(TILTS, len(TILTS) * max(1, min(20_000 // len(snrs), 2**21 // snrs.size))):
        total = np.sum(rng.standard_exponential(snrs.shape) * shares / (1 - tilt * shares), axis=1)
        scores.append(total - np.log1p(snrs).sum(axis=1))
        weights.append(-logsumexp(TILTS[:, None] * total - costs, axis=0))
    order = np.argsort(scores, axis=None)
    tail = np.logaddexp.accumulate(np.ravel(weights)[order][::-1])[::-1]
    step = max(1, len(order) // 4000)
    return {"scores": np.ravel(scores)[order][::step], "rarity": (tail[0] - tail[::step]) / np.log(10)}


def _fit(cell: Cell, options: Options, false_alarm: float, learned: Arrays) -> Arrays:
    assert cell.rays is not None
    rng = np.random.default_rng(0xB0D)
    grams, (first,) = _grams(cell.frames(rng).operator, 0), cell.rays(rng, 1)
    variances, axes = np.ones(1), np.eye(cell.antennas)
    if first.steering is None:
        variances, axes = np.linalg.eigh(toeplitz(first.correlation ** np.arange(cell.antennas)))
    draws = cell.rays(rng, int(np.clip(1e9 / len(first.atoms) ** 3, 200, 8000)))
    spectra = [np.linalg.eigvalsh(_overlaps(each, grams[index % len(grams)])) for index, each in enumerate(draws)]
    table = np.zeros((len(spectra), max(map(len, spectra))))
    for row, spectrum in zip(table, spectra, strict=True):
        row[: len(spectrum)] = np.maximum(spectrum[::-1], 0)
    noise_power = max(cell.noise_power, LEAST_NOISE * max(cell.load, 1) * table.sum(axis=1).mean() * len(variances))
    snrs = np.multiply.outer(table / noise_power, variances).reshape(len(table), -1)
    law = _idle_law(snrs[:, (snrs / snrs.max(axis=1, keepdims=True)).max(axis=0) > 1e-12], rng)
    return {"noise_power": np.array(noise_power), "variances": variances, "axes": axes.astype(np.complex64), **law}


def _build(cell: Cell, options: Options, false_alarm: float, arrays: Arrays) -> Prepared:
    law = arrays["scores"], arrays["rarity"]
    return Prepared(Bound(float(arrays["noise_power"]), arrays["variances"], arrays["axes"], *law))


BOUND = Kind(Options, _fit, _build, dense=True, slow=True, told=True, exact=True)
