"""A user's matrix, of any kind and scale, as an operator with unit columns."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from receiver.arrays import Array
from receiver.errors import InputError
from receiver.matrix.linear import ScipyOperator
from receiver.model import Operator
from receiver.operators.dense import DenseOperator

PROBES = 1024
"""An operator with more rows than this has its column norms estimated, to about 2%."""


class Normalised(NamedTuple):
    operator: Operator
    gains: Array
    """(N,): what each column was multiplied by. Zero for a zero column."""
    is_real: bool


def numbers(name: str, values: Any) -> Array:
    """The user's array in double precision, or an error that names it."""
    array = np.asarray(values)
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name} must hold numbers, not {array.dtype} ({type(values).__name__})")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds {np.count_nonzero(~np.isfinite(array))} values that are NaN or infinite")
    return array.astype(np.result_type(array, np.float64), copy=False)


def normalise(matrix: Any, group_size: int) -> Normalised:
    """`matrix` is an array, a sparse matrix, or anything with shape, matvec and rmatvec."""
    explicit = not issparse(matrix) and not hasattr(matrix, "matvec")
    matrix = numbers("A", matrix) if explicit else matrix
    if len(matrix.shape) != 2 or 0 in matrix.shape:
        raise InputError(f"A must be a matrix of samples by columns, but its shape is {matrix.shape}")
    if not isinstance(group_size, int | np.integer) or isinstance(group_size, bool) or group_size < 1:
        raise InputError(f"the group size must be a whole number from 1 up, not {group_size!r}")
    if matrix.shape[1] % group_size:
        raise InputError(f"A has {matrix.shape[1]} columns, which the group size {group_size} does not divide")
    if explicit:
        gains = _inverse(_row_norms(matrix.T))
        return Normalised(DenseOperator(matrix * gains, int(group_size)), gains, not matrix.imag.any())
    linear = aslinearoperator(matrix) if issparse(matrix) else _trusted(aslinearoperator(matrix))
    gains = _inverse(_column_norms(linear))
    return Normalised(ScipyOperator(linear, int(group_size), gains), gains, linear.dtype.kind != "c")


def _trusted(matrix: LinearOperator) -> LinearOperator:
    """The user's products, once they are known to be each other's adjoints.

    SciPy multiplies a block by handing `matvec` one (n, 1) column at a time, which code written for vectors, such as
    an FFT along the last axis, gets wrong without a word. So blocks go whole only if that gives what vectors give.
    """
    rng = np.random.default_rng(0)
    parts = 2 if matrix.dtype.kind == "c" else 1
    z, x = (rng.normal(size=(length, 2, parts)) @ np.array([1, 1j][:parts]) for length in matrix.shape)
    forward, adjoint = partial(_by_vectors, matrix.matvec), partial(_by_vectors, matrix.rmatvec)
    try:
        image, back = numbers("A", forward(x)), numbers("A", adjoint(z))
    except NotImplementedError as error:
        raise InputError(f"A's adjoint cannot be applied; give the LinearOperator an rmatvec ({error})") from error
    if not _close(z.conj().T @ image, back.conj().T @ x):
        raise InputError("A's rmatvec is not the adjoint of its matvec: it must apply the conjugate transpose")
    with contextlib.suppress(Exception):
        if _close(matrix.matmat(x), image) and _close(matrix.rmatmat(z), back):
            return matrix
    return LinearOperator(matrix.shape, matrix.matvec, matrix.rmatvec, forward, matrix.dtype, adjoint)


def _by_vectors(product: Callable[[Array], Array], block: Array) -> Array:
    return np.stack([np.array(product(column)) for column in block.T.copy()], axis=1)


def _close(found: Array, expected: Array) -> bool:
    return bool(np.abs(found - expected).max() <= 1e-3 * np.abs(expected).max())


def _column_norms(matrix: LinearOperator) -> Array:
    """From Aᴴ P, where P is the identity or, if that is too wide, random signs with E[P Pᵀ] = I."""
    samples, columns = matrix.shape
    rng, norms = np.random.default_rng(0), np.zeros(columns)
    for first in range(0, min(samples, PROBES), 32):
        exact = np.eye(samples, min(32, samples - first), -first)
        probes = exact if samples <= PROBES else rng.choice([-1, 1], exact.shape) / PROBES**0.5
        image = matrix.rmatmat(probes.astype(np.result_type(matrix.dtype, np.float64)))
        norms = np.hypot(norms, _row_norms(numbers("A", image)))
    return norms


def _row_norms(matrix: Array) -> Array:
    """Without overflow or underflow, at any scale."""
    magnitudes = np.abs(matrix)
    peaks = magnitudes.max(axis=1)
    return peaks * np.linalg.norm(magnitudes * _inverse(peaks)[:, None], axis=1)


def _inverse(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values >= np.finfo(float).tiny)
