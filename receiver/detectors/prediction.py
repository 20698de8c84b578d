"""What state evolution expects of a detector."""

import numpy as np

from receiver.activity.law import IdleLaw, Statistic, white_scores
from receiver.activity.whitening import inverse_root
from receiver.evolution.state import state_evolution
from receiver.evolution.tuning import Build, Ranges, recovery_limit
from receiver.model import Cell, Denoiser, Prediction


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
    if np.isfinite(covariances[-1]).all():
        p_false_alarm = false_alarm if cell.load < cell.groups else np.nan
        if cell.load:
            used = cell.groups if statistic.separable else max(round(cell.load), 1)
            count = int(np.clip(2**20 // (cell.size * cell.antennas), 1000, 30_000) * min(cell.groups / used, 8))
            batches = white_scores(statistic, cell, inverse_root(covariances[-1]), used, count)
            p_miss = float(np.mean([law(scores[:, :used]) <= -np.log10(false_alarm) for scores in batches]))
    if cell.noise_power == cell.leakage == 0 and denoiser.separable and denoiser.period == 1:
        return Prediction(nmse, p_miss, p_false_alarm, *recovery_limit(build, ranges, cell))
    return Prediction(nmse, p_miss, p_false_alarm, np.nan)
