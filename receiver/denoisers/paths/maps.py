"""Maps over the coarse mesh: a row for each Doppler, and a column for each cell, which is a delay and a direction.

Without an array a cell is a delay, and pools the correlations of all antennas.
"""

import numpy as np

from receiver.arrays import Array
from receiver.compiled import njit
from receiver.denoisers.ladder import decay

f32 = np.float32


@njit(cache=True)
def correlate(doppler: Array, delay: Array, steering: Array, rest: Array) -> Array:
    """(J, I, p) -> (Dopplers, cells), given conjugate atoms. Each product moves the last axis to the front."""
    flat = rest.reshape(-1, rest.shape[2])
    beams = np.dot(steering, flat.T) if len(steering) else flat.T.copy()
    return np.dot(doppler, np.dot(delay, beams.reshape(-1, rest.shape[1]).T).reshape(-1, rest.shape[0]).T)


@njit(cache=True)
def gather(doppler: Array, delay: Array, steering: Array, gains: Array, mean: Array) -> None:
    """The adjoint of `correlate`."""
    beams = np.dot(np.dot(gains.T, doppler).reshape(len(delay), -1).T, delay)
    flat = mean.reshape(-1, mean.shape[2])
    if len(steering):
        np.dot(beams.reshape(len(steering), -1).T, steering, flat)
    else:
        rows = beams.reshape(mean.shape[2], -1)
        for n in range(len(flat)):
            for a in range(len(rows)):
                flat[n, a] = rows[a, n]


@njit(cache=True, fastmath=True)
def square(t: Array, pooled: int, powers: Array) -> np.float32:
    """|t|², summed over each `pooled` entries. Gives the largest."""
    parts, flat = t.reshape(-1).view(f32), powers.reshape(-1)
    if pooled == 1:
        for n in range(len(flat)):
            flat[n] = parts[2 * n] * parts[2 * n] + parts[2 * n + 1] * parts[2 * n + 1]
    else:
        for n in range(len(flat)):
            total = f32(0)
            for m in range(2 * pooled * n, 2 * pooled * (n + 1)):
                total += parts[m] * parts[m]
            flat[n] = total
    bits, top = flat.view(np.int32), np.int32(0)  # positive floats sort as their bits do, and integers vectorise
    for n in range(len(bits)):
        top = max(top, bits[n])
    return np.int32(top).view(f32)


@njit(cache=True, fastmath=True, error_model="numpy")
def softmax(powers: Array, top: np.float32, slope: float, dopplers: Array, weights: Array, likelihood: Array) -> None:
    """weights = P(Doppler)·exp(slope·(powers − top)), and their sum over Doppler."""
    flat, out = powers.reshape(-1), weights.reshape(-1)
    for n in range(len(flat)):
        out[n] = decay(min(f32(slope) * (f32(top) - flat[n]), f32(30)))
    np.dot(dopplers, weights, likelihood)


@njit(cache=True, fastmath=True)
def weigh(t: Array, weights: Array, dopplers: Array, prior: Array, scale: float) -> None:
    """Multiply t by scale · weights · P(Doppler) · P(cell)."""
    pooled = t.shape[1] // len(prior)
    for v in range(len(t)):
        row, own, factor = t[v].view(f32), weights[v], f32(scale * dopplers[v])
        if pooled == 1:
            for n in range(len(prior)):
                weight = factor * own[n] * prior[n]
                row[2 * n] *= weight
                row[2 * n + 1] *= weight
        else:
            for n in range(len(prior)):
                for m in range(2 * pooled * n, 2 * pooled * (n + 1)):
                    row[m] *= factor * own[n] * prior[n]
