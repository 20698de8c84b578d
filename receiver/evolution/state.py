"""State evolution (Corollary 12), for any denoiser and any number of antennas.

AMP's denoiser sees x + noise of covariance C, and the next C is σ²I + (1/L)·Σ_rows E[e eᴴ], e being its error.
With several antennas a frame's noise has the sample covariance of L draws from C, so that is what the denoiser gets.
The expectation is taken over fixed draws, so it is a smooth function of the denoiser's parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from receiver.arrays import Array, complex_normal, covariance, deviation, mix_antennas
from receiver.model import Cell, Denoiser
from receiver.solvers.loop import PRECISION


@lru_cache(maxsize=12)  # each point of a sweep asks for the same
def _even_noise(count: int, seed: int, part: int) -> Array:
    """CN(0, 1) values on a shuffled golden-ratio lattice, which averages far sooner than random draws."""
    index = np.random.default_rng([0x5E, seed, 1 + part]).permutation(count)
    radius = np.sqrt(-np.log((index + 0.5) / count)).astype(np.float32)
    angle = (index * 0.6180339887498949 % 1 * (2 * np.pi)).astype(np.float32)
    return radius * (np.cos(angle) + 1j * np.sin(angle))


@dataclass(frozen=True)
class Draws:
    """Groups that stand for a cell's frames. In each of the B frames the first `used` groups are in use."""

    cell: Cell
    x: Array
    noise: Array
    used: int
    axes: Array
    """(p, p): the eigenvectors of the signal's covariance across antennas."""
    alike: Array
    """(p, p) booleans: the axes whose powers differ by no more than chance."""

    @classmethod
    def of(cls, cell: Cell, separable: bool, entries: int, seed: int = 0) -> "Draws":
        """About `entries` coefficients, or more if groups are large.

        For a separable denoiser the load is only a weight, so half the groups are in use. Others need whole frames.
        """
        rng = np.random.default_rng([0x5E, seed])
        groups = max(entries // (cell.size * cell.antennas), 64)
        frames, groups = (1, groups) if separable else (-(-groups // cell.groups), cell.groups)
        used = groups // 2 if separable else max(round(cell.load), 1)
        x = np.zeros((frames, groups, cell.size, cell.antennas), np.complex64)
        x[:, :used] = cell.draw(rng, frames * used).reshape(x[:, :used].shape)
        noise, taps = np.empty_like(x), x != 0
        in_use = np.broadcast_to(np.arange(groups)[:, None, None] < used, x.shape)
        for index, part in enumerate((taps, in_use & ~taps, ~in_use)):
            noise[part] = _even_noise(int(part.sum()), seed, index)
        noise[taps] *= np.sign(x[taps])  # the same law, and now even in its angle to the signal too
        return cls(cell, x, noise, used, *_signal_axes(cell, rng))

    def errors(self, estimate: Array) -> tuple[Array, Array]:
        """The mean of Σ_rows e eᴴ, (p, p), over the groups in use and over the idle ones."""
        parts = estimate[:, : self.used] - self.x[:, : self.used], estimate[:, self.used :]
        rows = [part.reshape(1, -1, self.cell.antennas) for part in parts]
        used, idle = (self.cell.size * covariance(each)[0] for each in rows)
        return used, idle

    def error(self, estimate: Array) -> Array:
        """A frame's Σ_rows e eᴴ, counting what the coefficients cannot represent."""
        cell, (used, idle) = self.cell, self.errors(estimate)
        error = (
            cell.load * (used + cell.leakage / cell.antennas * np.eye(cell.antennas)) + (cell.groups - cell.load) * idle
        )
        if cell.antennas == 1:
            return error
        # A few hundred draws cannot fill a p×p matrix. The error has the signal's axes, and is even where that is.
        powers = np.vecdot(self.axes.T, (error @ self.axes).T).real
        return (self.axes * (self.alike @ powers / self.alike.sum(axis=1))) @ self.axes.conj().T

    def observe(self, covariance: Array) -> Array:
        """x plus noise of this (p, p) covariance."""
        r = mix_antennas(self.noise, _root(covariance)[None])
        r[:, : self.used] += self.x[:, : self.used]
        return r

    def denoise(self, denoiser: Denoiser, covariance: Array, iteration: int) -> Array:
        covariance = sampled(covariance, self.cell.samples)
        covariances = np.repeat(covariance[None].astype(np.complex64), len(self.x), axis=0)
        r = self.observe(covariance)
        return scattered(lambda r: denoiser(r, covariances, iteration).estimate, r, denoiser.separable)


def _signal_axes(cell: Cell, rng: np.random.Generator) -> tuple[Array, Array]:
    if cell.antennas == 1:
        return np.ones((1, 1)), np.ones((1, 1), bool)
    count = min(40 * cell.antennas, 2**23 // (cell.size * cell.antennas) + 1)
    powers, axes = np.linalg.eigh(covariance(cell.draw(rng, count).reshape(1, -1, cell.antennas))[0])
    chance = (1 + (cell.antennas / count) ** 0.5) ** 4
    return axes, (powers[:, None] <= chance * np.abs(powers)) & (powers <= chance * np.abs(powers)[:, None])


def scattered(function: Callable[[Array], Array], r: Array, separable: bool, seed: int = 0) -> Array:
    """Apply a function to draws whose groups in use come first, as if they lay anywhere among the idle ones."""
    if separable:
        return function(r)
    frames, order = np.arange(len(r))[:, None], np.random.default_rng(seed).random(r.shape[:2]).argsort()
    return function(r[frames, order])[frames, order.argsort()]


def sampled(covariance: Array, samples: int) -> Array:
    """A typical sample covariance of this many draws, at the same power."""
    if covariance.size == 1:
        return covariance
    root = _root(covariance)
    return root @ _chance(len(root), samples) @ root.conj().T


@lru_cache(maxsize=4)
def _chance(antennas: int, samples: int) -> Array:
    drawn = covariance(complex_normal(np.random.default_rng(0), 1, samples, antennas))
    return drawn[0] / (deviation(drawn) * deviation(drawn).T)


def _root(covariance: Array) -> Array:
    if covariance.size == 1:  # tuning asks thousands of times
        return np.sqrt(covariance).astype(np.complex64)
    values, vectors = np.linalg.eigh(covariance)
    return ((vectors * np.sqrt(np.maximum(values, 0))) @ vectors.conj().T).astype(np.complex64)


class Evolution:
    """The recursion on one set of draws. Its state is a frame's error matrix Σ_rows e eᴴ."""

    def __init__(self, draws: Draws) -> None:
        cell = draws.cell
        self.draws = draws
        self.start = draws.error(np.zeros_like(draws.x))
        self.energy = float(np.trace(self.start).real)
        received = cell.noise_power + self.energy / (cell.samples * cell.antennas)
        self.background = (cell.noise_power + PRECISION * received + 1e-30) * np.eye(cell.antennas)

    def covariance(self, error: Array) -> Array:
        """The noise that the denoiser sees next."""
        return self.background + error / self.draws.cell.samples

    def step(self, denoiser: Denoiser, error: Array, iteration: int) -> Array:
        return self.draws.error(self.draws.denoise(denoiser, self.covariance(error), iteration))

    def run(self, denoiser: Denoiser, iterations: int, tolerance: float = 1e-4) -> Array:
        """(iterations + 1, p, p): the error before the first iteration and after each. NaN once it has blown up."""
        errors = np.full((iterations + 1, *self.start.shape), np.nan, complex)
        errors[0], period = self.start, denoiser.period
        limit = 1e4 * np.trace(self.covariance(self.start)).real * self.draws.cell.samples
        for t in range(1, iterations + 1):
            errors[t] = self.step(denoiser, errors[t - 1], t - 1)
            size = np.trace(errors[t]).real
            if not size < limit:
                errors[t] = np.nan
                break
            if t > period and abs(size - np.trace(errors[t - period]).real) <= tolerance * size:
                errors[t + 1 :] = np.resize(errors[t + 1 - period : t + 1], errors[t + 1 :].shape)
                break
        return errors


def state_evolution(denoiser: Denoiser, cell: Cell, iterations: int = 100) -> tuple[Array, Array]:
    """The NMSE (a ratio) after each iteration, and the (p, p) noise covariance that each iteration's denoiser sees."""
    # A denoiser that learns its prior from the frame is costly, and settles quickly.
    learns = not denoiser.separable and getattr(denoiser, "separable_score", False)
    evolution = Evolution(Draws.of(cell, denoiser.separable, 2**17 if learns else 2**18, seed=1))
    errors = evolution.run(denoiser, iterations, 1e-3 if learns else 1e-4)
    nmse = np.trace(errors[1:], axis1=1, axis2=2).real / (evolution.energy or np.nan)
    return nmse, evolution.covariance(errors[:-1])
