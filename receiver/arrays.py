"""Batch-first complex64 arrays: draws, energies and covariances across antennas."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (numba's matmul uses this BLAS: load it before anyone limits threads)
from numpy.typing import NDArray

from receiver.compiled import njit

Array = NDArray[Any]
Arrays = dict[str, Array]
"""Named arrays, such as a preparation: they can be shared, stored without pickles, and inspected."""
FEW = 5


def complex_normal(rng: np.random.Generator, *shape: int, scale: float = 1.0) -> Array:
    """CN(0, scale²) draws."""
    words = rng.bit_generator.random_raw(math.prod(shape)).view(np.int32).reshape(2, -1)
    return _box_muller(words, scale).reshape(shape)


@njit(cache=True, fastmath=True, error_model="numpy")
def _box_muller(words: Array, scale: float) -> Array:
    """Series for the logarithm and the sine vectorise. With `standard_normal`, a Gaussian frame takes 80% longer."""
    f, draws = np.float32, np.empty(words.shape[1], np.complex64)
    for n in range(len(draws)):
        bits = f(abs(f(words[0, n])) + f(0.5)).view(np.int32)
        exponent = np.int32((bits - 0x3F3504F3) >> 23)  # leaves a mantissa within √2 of 1
        mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
        s = (mantissa - f(1)) / (mantissa + f(1))
        log = s * (f(2) + s * s * (f(2 / 3) + s * s * (f(2 / 5) + s * s * f(2 / 7))))
        radius = f(scale) * np.sqrt(abs(f(31 - exponent) * f(math.log(2)) - log))
        half = f(words[1, n]) * f(np.pi / 2**32)  # of the angle
        sine = cosine = f(1)
        for k in range(10, 0, -2):
            sine = f(1) - sine * half * half * f(1 / (k * (k + 1)))
            cosine = f(1) - cosine * half * half * f(1 / (k * (k - 1)))
        sine *= half
        draws[n] = complex(radius * (f(1) - f(2) * sine * sine), radius * f(2) * sine * cosine)
    return draws


@njit(cache=True)
def times(rows: Array, matrix: Array) -> Array:
    """rows @ matrix. A few rows go one by one, since repacking the matrix would slow `mixture` by 10%."""
    product = np.empty((len(rows), matrix.shape[1]), rows.dtype)
    if len(rows) > FEW:
        return np.dot(rows, matrix, product)
    for n in range(len(rows)):
        np.dot(rows[n], matrix, product[n])
    return product


@njit(cache=True)
def split(vectors: Array) -> Array:
    """(m, n) -> (m, 2, n): real parts and then imaginary ones, which the compiler vectorises far better."""
    parts = np.empty((len(vectors), 2, vectors.shape[1]), np.float32)
    for i in range(len(vectors)):
        vector, real, imag = vectors[i], parts[i, 0], parts[i, 1]
        for n in range(len(vector)):
            real[n], imag[n] = vector[n].real, vector[n].imag
    return parts


@njit(cache=True)
def joined(parts: Array) -> Array:
    """The inverse of `split`."""
    vectors = np.empty((len(parts), parts.shape[2]), np.complex64)
    for i in range(len(parts)):
        vector, real, imag = vectors[i], parts[i, 0], parts[i, 1]
        for n in range(len(vector)):
            vector[n] = complex(real[n], imag[n])
    return vectors


def energy(values: Array, keep: int = 1) -> Array:
    """Squared norm over all but the first `keep` axes."""
    flat = values.reshape(*values.shape[:keep], math.prod(values.shape[keep:]))
    return np.vecdot(flat, flat).real


def covariance(z: Array) -> Array:
    """(B, L, p) -> (B, p, p), with entry (a, b) the mean of z_a conj(z_b)."""
    sums = np.vecdot(z.mT, z.mT)[:, None] if z.shape[2] == 1 else z.mT @ z.conj()  # the first needs no copy
    return sums / max(z.shape[1], 1)


def deviation(covariance: Array) -> Array:
    """(B, p, p) -> (B, p): each antenna's noise level tau."""
    return np.sqrt(covariance.diagonal(0, -2, -1).real)


def antenna_rows(values: Array) -> Array:
    """(B, ..., p) -> (B, p, n): a contiguous row for each antenna."""
    return np.ascontiguousarray(values.reshape(len(values), -1, values.shape[-1]).mT, np.complex64)


def mix_antennas(values: Array, matrix: Array) -> Array:
    """Apply each frame's (p, p) matrix to the antenna axis, the last of `values`."""
    antennas = values.shape[-1]
    rows = values.reshape(len(values), -1, antennas)
    # matmul has no quick path for an inner size of one.
    return (rows * matrix if antennas == 1 else rows @ matrix.mT).reshape(values.shape)


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    """The same arrays, each named `prefix.name`."""
    return {f"{prefix}.{name}": np.asarray(array) for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Arrays) -> dict[str, Any]:
    """The inverse of `prefixed`. A single number comes back as Python's."""
    own = {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
    return {name: array if array.ndim else array.item() for name, array in own.items()}
