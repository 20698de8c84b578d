"""Gram-Schmidt in single precision, on bases that are stored as rows."""

import numpy as np
from numba import njit

from receiver.arrays import Array, times

SOUND = 0.7
"""One pass is enough if it leaves this share of a vector."""


@njit(cache=True)
def inner_products(vectors: Array, rows: Array) -> Array:
    """Entry (i, j) is the inner product rows[j]ᴴ vectors[i]."""
    return np.conj(times(np.conj(vectors), rows.T))


@njit(cache=True, fastmath=True)
def _project_out(vectors: Array, rows: Array) -> Array:
    """Remove in place the vectors' parts along orthonormal rows, and return their overlaps."""
    if len(vectors) > 1 or vectors.shape[1] < 4096:
        overlaps = inner_products(vectors, rows)
        vectors -= times(overlaps, rows)
        return overlaps
    # One long vector is bound by memory, so use each row twice while it is in the cache.
    overlaps, vector = np.empty((1, len(rows)), np.complex64), vectors[0]
    for j in range(len(rows)):
        row = rows[j]
        overlaps[0, j] = overlap = np.vdot(row, vector)
        for n in range(len(vector)):
            vector[n] -= overlap * row[n]
    return overlaps


@njit(cache=True)
def _lengths(vectors: Array) -> Array:
    return np.array([np.sqrt(np.vdot(vectors[i], vectors[i]).real) for i in range(len(vectors))])


@njit(cache=True)
def absorb(basis: Array, known: int, vectors: Array, slack: float = 0.0, limit: float = 0.0) -> Array:
    """Extend the first `known` rows of `basis` to span `vectors`; return their weights on the longer basis.

    What a vector adds is left out if it is under the share `slack` both of the vector and of `limit`.
    """
    sizes, rest = _lengths(vectors), vectors.copy()
    least = np.maximum(slack * np.minimum(sizes, limit), 2e-6 * sizes)  # the last is rounding
    weights = np.zeros((len(vectors), known + len(vectors)), np.complex64)
    weights[:, :known] = _project_out(rest, basis[:known])
    # Cancellation costs digits, and a second pass restores them.
    lengths = _lengths(rest)
    if np.any((least < lengths) & (lengths < SOUND * sizes)):
        weights[:, :known] += _project_out(rest, basis[:known])
        lengths = _lengths(rest)
    count = known
    for index in np.flatnonzero(lengths > least):
        vector, length = rest[index : index + 1], lengths[index]
        for start in (known, 0):
            before = length
            if start < count:
                weights[index, start:count] += _project_out(vector, basis[start:count])[0]
                length = _lengths(vector)[0]
            if length > max(SOUND * before, least[index]):
                np.multiply(vector[0].view(np.float32), np.float32(1 / length), basis[count].view(np.float32))
                weights[index, count] = length
                count += 1
                break
    return weights[:, :count].copy()
