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
    nothing = Prediction(np.full(iterations, np.nan), np.nan, np.nan, np.nan)
    if _irregular(cell):
        return nothing
    nmse, covariances = state_evolution(denoiser, cell, iterations)
    if cell.noise_power and _on_the_edge(denoiser, cell, iterations, nmse[-1]):
        return nothing
    p_miss = p_false_alarm = np.nan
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


def _irregular(cell: Cell) -> bool:
    """Whether frames are too unlike their mean for state evolution, a theory of large frames.

    With more users than samples, the antennas' Onsager term is too noisy. A few users on an array are heard from a few
    directions, and not from all. And where powers are as unequal as path loss makes them, one rare user decides.
    """
    if cell.antennas > 1 and (cell.load > cell.samples or (cell.array and cell.load < 2 * cell.antennas)):
        return True
    count = int(np.clip(2**18 // (cell.size * cell.antennas), 200, 4000))
    energies = energy(cell.draw(np.random.default_rng(0), count)).astype(float)
    return bool(np.mean(energies**2) > UNEQUAL * energies.mean() ** 2)


def _on_the_edge(denoiser: Denoiser, cell: Cell, iterations: int, nmse: float) -> bool:
    """Whether a frame's own luck decides its error. One of L samples acts as if it had about √L more or fewer."""
    if not STEEPEST * nmse < 1:  # it has less than that to lose
        return False
    unlucky = replace(cell, samples=max(round(cell.samples - LUCK * cell.samples**0.5), 1))
    evolution = rough_evolution(unlucky, denoiser.separable)
    return not np.trace(evolution.run(denoiser, iterations, 3e-3)[-1]).real < STEEPEST * nmse * evolution.energy


def _as_judged(statistic: Statistic, cell: Cell, noise: Array) -> tuple[Statistic, Cell, Array]:
    """For `white_scores`: the statistic of an input that is wholly white, when a detector whitens it only in part."""
    across, whitener = Whitening.of(noise[None].astype(np.complex64), cell.samples), inverse_root(noise)
    colour = across.matrix @ noise.astype(np.complex64) @ whitener
    return (
        statistic._replace(score=lambda white: statistic.score(across.evened(mix_antennas(white, colour)))),
        cell,
        whitener,
    )
