"""Vector AMP, for matrices far from i.i.d.: an LMMSE step takes the place of the matched filter."""

from functools import lru_cache

import numpy as np

from receiver.arrays import Array, mix_antennas
from receiver.model import Denoiser, Operator
from receiver.solvers.loop import State

DAMPING = 0.7


def _spectrum(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues and eigenvectors of A Aᴴ."""
    values, vectors = np.linalg.eigh(matrix @ matrix.conj().T)
    return np.maximum(values, 0), vectors


@lru_cache(maxsize=2)
def _shared_spectrum(operator: Operator) -> tuple[Array, Array]:
    return _spectrum(operator.dense(0))


def _noise_ratio(values: Array, power: Array) -> Array:
    """The ξ (B, 1, p) for which power ≈ v·(values + ξ) is likeliest: noise over the error that is left in x."""
    ratios = values.mean() * np.logspace(-4, 3, 36, dtype=np.float32)
    variances = values[:, None, :] + ratios[:, None]
    cost = np.log((1 / variances) @ power + 1e-30) + np.log(variances).mean(axis=2, keepdims=True)
    return ratios[cost.argmin(axis=1)][:, None]


def vamp(operator: Operator, denoiser: Denoiser, state: State, iteration: int) -> State:
    """r = u + c·Aᴴ(A Aᴴ + ξ I)⁻¹(y − A u), with c making r unbiased and u the denoiser's divergence-free output."""
    frames, samples, antennas = state.y.shape
    columns = operator.shape[1] * operator.shape[2]
    point, *own = state.memory or (state.x,)
    if operator.shared:
        values, vectors = (part[None] for part in _shared_spectrum(operator))
    else:
        own = own or [
            np.stack(part) for part in zip(*(_spectrum(operator.dense(b)) for b in range(frames)), strict=True)
        ]
        values, vectors = own

    misfit = (vectors.mT @ (state.y - operator.forward(point)).conj()).conj()
    inverse = 1 / (values[..., None] + _noise_ratio(values, np.abs(misfit) ** 2))
    filtered = misfit * inverse * (columns / (values[..., None] * inverse).sum(axis=1, keepdims=True))
    z = vectors @ filtered
    r = point + operator.adjoint(z)
    noise = state.noise(filtered * np.sqrt(values[..., None] * (samples / columns)))
    estimate, jacobian = denoiser(r, noise, iteration)

    # The margin keeps a denoiser that passes everything from dividing by zero.
    unmix = np.linalg.inv(1.001 * np.eye(antennas, dtype=np.float32) - jacobian)
    extrinsic = r + mix_antennas(estimate - r, unmix)
    return state._replace(x=estimate, r=r, z=z, memory=(point + DAMPING * (extrinsic - point), *own))
