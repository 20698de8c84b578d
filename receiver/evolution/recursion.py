"""The general complex AMP recursion (10)-(11), and its two-time state evolution (Definition 9)."""

from collections.abc import Callable

import numpy as np

from receiver.arrays import Array, complex_normal

Function = Callable[[Array, int], tuple[Array, Array]]
"""(vector, k) -> the value, and the Wirtinger derivative of each entry with respect to its own input."""


def recursion(matrix: Array, f: Function, g: Function, start: Array, steps: int) -> tuple[Array, Array]:
    """The rows u⁰ … uᵗ and v⁰ … vᵗ⁻¹, for an n×N matrix A and u⁰ = `start`:

    vᵏ = A f(uᵏ) − bᵏ g(vᵏ⁻¹),    uᵏ⁺¹ = Aᴴ g(vᵏ) − cᵏ f(uᵏ),    bᵏ = Σ f′/n,    cᵏ = Σ g′/n.
    """
    samples = len(matrix)
    u, v, g_value = [start], [], np.zeros(samples)
    for k in range(steps):
        f_value, f_slope = f(u[k], k)
        v.append(matrix @ f_value - f_slope.sum() / samples * g_value)
        g_value, g_slope = g(v[k], k)
        u.append((g_value.conj() @ matrix).conj() - g_slope.sum() / samples * f_value)
    return np.array(u), np.array(v)


def two_time_evolution(
    f: Function, g: Function, start: Array, samples: int, steps: int, rng: np.random.Generator, repeats: int = 20
) -> tuple[Array, Array]:
    """The (steps, steps) covariances that Theorem 11 gives the iterates, averaged over `repeats` Gaussian vectors.

    sigma[s, r] is that of vˢ with vʳ, E[vˢ conj(vʳ)]; tau[s, r] is that of uˢ⁺¹ with uʳ⁺¹.
    """
    white_v, white_u = (complex_normal(rng, steps, repeats, length) for length in (samples, len(start)))
    f_values, g_values = [np.tile(f(start, 0)[0], (repeats, 1))], []

    def gram(values: list[Array]) -> Array:
        rows = np.reshape(values, (len(values), -1)).astype(complex)
        return rows @ rows.conj().T / (repeats * samples)

    def newest(function: Function, k: int, covariance: Array, white: Array) -> Array:
        # A Cholesky factor's earlier rows do not change as it grows, so the earlier draws stay valid.
        jitter = (1e-12 * np.trace(covariance).real + 1e-300) * np.eye(len(covariance))
        vectors = np.tensordot(np.linalg.cholesky(covariance + jitter)[-1], white[: len(covariance)], 1)
        return np.array([function(vector, k)[0] for vector in vectors])

    for k in range(steps):
        g_values.append(newest(g, k, gram(f_values), white_v))
        f_values.append(newest(f, k + 1, gram(g_values), white_u))
    return gram(f_values[:-1]), gram(g_values)
