"""What state evolution expects of a detector."""

from dataclasses import replace

import numpy as np

from receiver.activity.law import IdleLaw, Statistic, white_scores
from receiver.activity.whitening import inverse_root
from receiver.antennas import Whitening
from receiver.arrays import Array, energy, mix_antennas
from receiver.evolution.state import sampled, state_evolution
from receiver.evolution.tuning import Build, Ranges, recovery_limit, rough_evolution
from receiver.model import Cell, Denoiser, Prediction

LUCK, STEEPEST = 2.5, 10.0
"""There is no prediction where this many times √L fewer samples would raise the error by more than that factor."""
UNEQUAL = 8.0
"""The most that users' mean square energy may exceed its squared mean: a spread of 30 dB in flat fading gives 7."""


def predict(
    denoiser: Denoiser,
    statistic: Statistic,
    law: IdleLaw,
    false_alarm: float,
    iterations: int,
    build: Build,
    ranges: Ranges,
    cell: Cell,
) -> Prediction:
    """`build` and `ranges` give the denoiser's family, whose best member sets the recovery limit."""
    nmse, covariances = state_evolution(denoiser, cell, iterations)
    p_miss = p_false_alarm = np.nan
    if cell.noise_power and _on_the_edge(denoiser, cell, iterations):
        return Prediction(nmse * np.nan, p_miss, p_false_alarm, np.nan)
    if np.isfinite(covariances[-1]).all():
        p_false_alarm = false_alarm if cell.load < cell.groups else np.nan
        if cell.load:
            used = cell.groups if statistic.separable else max(round(cell.load), 1)
            count = int(np.clip(2**20 // (cell.size * cell.antennas), 1000, 30_000) * min(cell.groups / used, 8))
            batches = white_scores(*_as_judged(statistic, cell, sampled(covariances[-1], cell.samples)), used, count)
            p_miss = float(np.mean([law(scores[:, :used]) <= -np.log10(false_alarm) for scores in batches]))
    if cell.noise_power == cell.leakage == 0 and denoiser.separable and denoiser.period == 1:
        return Prediction(nmse, p_miss, p_false_alarm, *recovery_limit(build, ranges, cell))
    return Prediction(nmse, p_miss, p_false_alarm, np.nan)


def _on_the_edge(denoiser: Denoiser, cell: Cell, iterations: int) -> bool:
    """Whether a frame's own luck decides its error, which state evolution, a theory of large frames, cannot see.

    A frame of L samples acts as one with about √L more or fewer. With more users than samples, the antennas' Onsager
    term is too noisy. A few users on an array are heard from a few directions, and not from all on average. And where
    powers are as unequal as path loss makes them, one rare user decides the mean.
    """

    def error(samples: float) -> float:
        evolution = rough_evolution(replace(cell, samples=max(round(samples), 1)), denoiser.separable)
        return float(np.trace(evolution.run(denoiser, iterations, 3e-3)[-1]).real)

    if cell.antennas > 1 and (cell.load > cell.samples or (cell.array and cell.load < 2 * cell.antennas)):
        return True
    energies = energy(
        cell.draw(np.random.default_rng(0), int(np.clip(2**18 // (cell.size * cell.antennas), 200, 4000)))
    )
    if np.mean(energies.astype(float) ** 2) > UNEQUAL * energies.mean() ** 2:
        return True
    return not error(cell.samples - LUCK * cell.samples**0.5) < STEEPEST * error(cell.samples)


def _as_judged(statistic: Statistic, cell: Cell, noise: Array) -> tuple[Statistic, Cell, Array]:
    """For `white_scores`: the statistic of an input that is wholly white, when a detector whitens it only in part."""
    across, whitener = Whitening.of(noise[None].astype(np.complex64), cell.samples), inverse_root(noise)
    colour = across.matrix @ noise.astype(np.complex64) @ whitener
    return (
        statistic._replace(score=lambda white: statistic.score(across.evened(mix_antennas(white, colour)))),
        cell,
        whitener,
    )
