"""The exact posterior of independent Gaussian coefficients in white noise, from one Cholesky factor."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from receiver.arrays import Array, energy

SINGLE_PRECISION_SNR = 1e6  # bounds the condition number; above it a complex64 factor may not exist
HIGHEST_SNR = 1e11


class Posterior(NamedTuple):
    mean: Array
    """(n, p)."""
    residual: Array
    """(L, p): y − A mean."""
    uncertainty: Array
    """(n,): posterior variance over prior variance."""
    noise: float
    """As used: no less than double precision can resolve."""


def lmmse(columns: Array, variances: Array, noise: float, y: Array) -> Posterior:
    """For y (L, p) = columns (L, n) @ x + CN(0, noise), with x_i ~ CN(0, variances[i]) on each antenna.

    With B = columns · √(variances / noise), it factors I + BᴴB or I + BBᴴ, whichever is cheaper.
    """
    samples, count = columns.shape
    if count == 0:
        return Posterior(y[:0], y, np.empty(0), noise)
    noise = max(noise, variances.sum() / HIGHEST_SNR)
    gains = np.sqrt(variances / noise, dtype=np.float32 if variances.sum() < SINGLE_PRECISION_SNR * noise else float)
    b = columns * gains
    if count < 1.2 * samples:
        root = _inverse_root(b, rows=False)
        x = root.conj().T @ (root @ (y.conj().T @ b).conj().T)
        return Posterior(gains[:, None] * x, y - b @ x, np.einsum("ij,ij->j", root, root.conj()).real, noise)
    root = _inverse_root(b, rows=True)
    white = get_blas_funcs("trmm", [b])(1, root.T, b.T, side=1, overwrite_b=True)  # (root @ b).T
    y = root @ y
    mean = gains[:, None] * (white @ y.conj()).conj()
    return Posterior(mean, root.conj().T @ y, np.maximum(1 - energy(white), 1e-6), noise)


def _inverse_root(b: Array, rows: bool) -> Array:
    """The lower triangle R with RᴴR = (I + BᴴB)⁻¹, or (I + BBᴴ)⁻¹ for `rows`."""
    # LAPACK's order is the transpose of ours, and passing transposes spares it a copy.
    gram = get_blas_funcs("herk", [b])(1, b.T, trans=2 if rows else 0)
    gram[np.diag_indices_from(gram)] += 1
    potrf, trtri = get_lapack_funcs(["potrf", "trtri"], [gram])
    factor, failure = potrf(gram, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("the covariance of the samples is not positive definite")
    return trtri(factor, overwrite_c=True)[0].T
