"""Modified Gram-Schmidt in single precision, on split vectors."""

import numpy as np

from receiver.arrays import Array, split
from receiver.compiled import njit

ROUNDING = 1e-7
f32 = np.float32


@njit(cache=True, fastmath=True)
def sweep(vectors: Array, rows: Array, order: Array, wanted: Array) -> Array:
    """Move the vectors along each row in turn so that rows[j]ᴴ vectors[i] is wanted[i, j]; return what each step took.

    One loop takes a step and measures the next, so that each row comes from memory once.
    """
    steps = np.zeros_like(wanted)
    for turn in range(len(order) + 1 if len(order) else 0):
        last, this = order[max(turn - 1, 0)], order[min(turn, len(order) - 1)]
        last_real, last_imag, row_real, row_imag = rows[last, 0], rows[last, 1], rows[this, 0], rows[this, 1]
        for i in range(len(vectors)):
            real, imag, step = vectors[i, 0], vectors[i, 1], steps[i, last]
            a = b = c = d = f32(0)
            for n in range(len(real)):
                x = real[n] - step.real * last_real[n] + step.imag * last_imag[n]
                y = imag[n] - step.real * last_imag[n] - step.imag * last_real[n]
                real[n], imag[n] = x, y
                a, b, c, d = a + row_real[n] * x, b + row_imag[n] * y, c + row_real[n] * y, d + row_imag[n] * x
            if turn < len(order):
                steps[i, this] = complex(a + b, c - d) - wanted[i, this]
    return steps


@njit(cache=True)
def _project_out(vectors: Array, rows: Array) -> Array:
    return sweep(vectors, rows, np.arange(len(rows)), np.zeros((len(vectors), len(rows)), np.complex64))


@njit(cache=True)
def _length(vector: Array) -> float:
    return np.sqrt(np.dot(vector.ravel(), vector.ravel()))


@njit(cache=True)
def absorb(basis: Array, known: int, vectors: Array, slack: float = 0.0, limit: float = 0.0) -> Array:
    """Extend the first `known` rows of the split `basis` to span `vectors`; return their weights on the longer basis.

    What a vector adds is left out if it is under the share `slack` both of the vector and of `limit`.
    """
    rests, count = split(vectors), known
    sizes = [_length(rests[i]) for i in range(len(rests))]
    weights = np.zeros((len(vectors), known + len(vectors)), np.complex64)
    weights[:, :known] = _project_out(rests, basis[:known])
    for i, size in enumerate(sizes):
        rest, least = rests[i : i + 1], max(slack * min(size, limit), 20 * ROUNDING * size)
        weights[i, known:count] = _project_out(rest, basis[known:count])[0]
        length = _length(rest)
        # Cancellation tilts the new row. Sweep again if a vector of this size would feel that.
        if least < length and ROUNDING * size**2 / length > least:
            weights[i, :count] += _project_out(rest, basis[:count])[0]
            length = _length(rest)
        if length > least:
            np.multiply(rest[0], f32(1 / length), basis[count])
            weights[i, count] = length
            count += 1
    return weights[:, :count].copy()
