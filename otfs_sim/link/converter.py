"""The analogue-to-digital converter: a uniform quantiser on each of I and Q, behind an ideal gain control."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from receiver.arrays import Array


def quantise(y: Array, bits: int) -> Array:
    """(B, L, p) samples. The output is scaled to be the input plus a distortion that is uncorrelated with it."""
    unit_step, error = design(bits)
    step = unit_step * np.sqrt(np.mean(np.abs(y) ** 2, axis=1, keepdims=True) / 2)

    def levels(part: Array) -> Array:
        return np.clip(np.floor(part / np.where(step > 0, step, 1)), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1) + 0.5

    return ((levels(y.real) + 1j * levels(y.imag)) * (step / (1 - error))).astype(np.complex64)


def distortion(bits: int) -> float:
    """Its power, relative to a Gaussian input's (Bussgang's decomposition)."""
    error = design(bits)[1]
    return error / (1 - error)


@cache
def design(bits: int) -> tuple[float, float]:
    """The step with the least mean square error on a standard normal input, and that error (Max, 1960)."""
    from scipy.optimize import minimize_scalar

    half = 2 ** (bits - 1)

    def error(full_scale: float) -> float:
        step = full_scale / half
        edges = np.append(np.arange(half) * step, np.inf)
        levels, density = edges[:-1] + step / 2, np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
        return float(1 + 4 * levels @ np.diff(density) + 2 * levels**2 @ np.diff(ndtr(edges)))

    best = minimize_scalar(error, bounds=(1, 7), method="bounded")
    return float(best.x) / half, float(best.fun)
