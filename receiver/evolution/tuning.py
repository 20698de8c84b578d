"""Choose a denoiser's parameters by state evolution. No frame is ever used."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from receiver.arrays import Array
from receiver.evolution.state import Draws, Evolution
from receiver.model import Cell, Denoiser

Build = Callable[..., Denoiser]
Ranges = Mapping[str, tuple[float, float]]


def _minimise(cost: Callable[[dict[str, float]], float], ranges: Ranges) -> tuple[dict[str, float], float]:
    """A coarse grid, since thresholds have flat regions, and then a simplex search."""
    from scipy.optimize import minimize  # slow to import, and only tuning needs it

    low, high = np.array(list(ranges.values()), float).T

    def values(unit: Array) -> dict[str, float]:
        return dict(zip(ranges, (low + unit * (high - low)).tolist(), strict=True))

    def folded(unit: Array) -> Array:
        return np.abs((unit + 1) % 2 - 1)  # reflect at the bounds, where clipping would flatten the simplex

    def objective(unit: Array) -> float:
        return float(np.nan_to_num(cost(values(folded(unit))), nan=1e300))

    axis = np.linspace(0, 1, {1: 10, 2: 5}.get(len(ranges), 3))
    start = min(map(np.array, itertools.product(axis, repeat=len(ranges))), key=objective)
    simplex = np.vstack([start, start + 0.07 * np.eye(len(ranges))])
    options = {"initial_simplex": simplex, "xatol": 3e-3, "fatol": np.inf}
    best = minimize(objective, start, method="Nelder-Mead", options=options)
    return values(folded(best.x)), float(best.fun)


def rough_evolution(cell: Cell, separable: bool) -> Evolution:
    """On few enough draws to search with, and for at least one user."""
    return Evolution(Draws.of(replace(cell, load=max(cell.load, 1)), separable, 2**15))


def tune(build: Build, ranges: Ranges, cell: Cell, iterations: int = 100) -> dict[str, float]:
    """The keyword arguments of `build`, within their ranges, that leave the least error, for at least one user.

    Less error in means less error out, so the best parameters are those that do best at their own fixed point. The
    search alternates: the best for one more period at the present error, then the error that they settle to.
    """
    if not ranges:
        return {}
    best = {name: (low + high) / 2 for name, (low, high) in ranges.items()}
    sample = build(**best)
    evolution = rough_evolution(cell, sample.separable)
    error, least = evolution.start, np.inf

    def after_a_period(values: dict[str, float]) -> float:
        denoiser, now = build(**values), error
        for iteration in range(max(iterations - sample.period, 0), iterations):
            now = evolution.step(denoiser, now, iteration)
        return float(np.trace(now).real)

    for _ in range(8):
        values, _ = _minimise(after_a_period, ranges)
        settled = evolution.run(build(**values), iterations, tolerance=1e-3)[-1]
        size = np.trace(settled).real
        if not size < least:
            break
        best, error, gain, least = values, settled, least / size, size
        if gain < 1.01:
            break
    return best


def recovery_limit(build: Build, ranges: Ranges, cell: Cell) -> tuple[float, dict[str, float]]:
    """The phase transition of a separable thresholding denoiser: the most users a sample, and the parameters for it.

    Without noise, the error vanishes if a small τ² comes back smaller: K·used + (G − K)·idle < L, in units of τ².
    """
    draws, tau = Draws.of(cell, True, 2**17), 1e-4

    def shortfall(values: dict[str, float]) -> float:
        estimate = draws.denoise(build(**values), tau**2 * np.eye(cell.antennas), 0)
        used, idle = (np.trace(error).real / (cell.antennas * tau**2) for error in draws.errors(estimate))
        return float((cell.groups * idle - cell.samples) / max(used - idle, 1e-9))

    values, least = _minimise(shortfall, ranges) if ranges else ({}, shortfall({}))
    return float(np.clip(-least, 0, cell.groups)) / cell.samples, values
