import numpy as np
import pytest

from receiver import recursion, two_time_evolution
from receiver.arrays import complex_normal


def f(u, k):
    """Neither separable nor phase-equivariant, with a complex derivative."""
    turn = np.exp(0.7j * k)
    squash = np.tanh(u.real)
    return turn * (squash + 0.5j * u.imag) + 0.4 * np.roll(u, 1) + 0.5j, turn * (1.5 - squash**2) / 2


def g(v, k):
    gain = (1 + np.abs(v) ** 2) ** -0.5
    return (1 + 1j) * gain * v + 0.3 * v.conj() + 0.2 * (k + 1), (1 + 1j) * (gain - gain**3 * np.abs(v) ** 2 / 2)


def test_theorem_11_gives_the_iterates_covariances_across_time(rng):
    samples, columns, steps = 1000, 1500, 4
    start = complex_normal(rng, columns)
    sigma, tau = two_time_evolution(f, g, start, samples, steps, rng, repeats=60)
    runs = [recursion(complex_normal(rng, samples, columns) / samples**0.5, f, g, start, steps) for _ in range(12)]
    u, v = np.hstack([run[0][1:] for run in runs]), np.hstack([run[1] for run in runs])
    for rows, expected in ((u, tau), (v, sigma)):
        size = np.sqrt(np.outer(np.diag(expected), np.diag(expected))).real
        assert np.abs(expected.imag / size).max() > 0.1  # so a missing conjugate would show
        assert np.abs((rows @ rows.conj().T / rows.shape[1] - expected) / size).max() < 0.05
        assert np.abs(rows @ rows.T / rows.shape[1] / size).max() < 0.05  # circular
        assert (np.abs(rows[-1]) ** 4).mean() == pytest.approx(2 * size[-1, -1] ** 2, rel=0.12)  # Gaussian


def real_onsager(function, values, rows):
    """Σ_j ∂function(values)_j/∂values_j over `rows`, by central differences."""
    jacobian = np.zeros((2, 2))
    for j, column in np.ndindex(values.shape):
        nudge = np.zeros_like(values)
        nudge[j, column] = 1e-5
        jacobian[:, column] += (function(values + nudge) - function(values - nudge))[j] / 2e-5
    return jacobian / rows


def test_proposition_7_the_augmented_real_system_collapses_to_the_complex_one(rng):
    samples, columns, steps, rho = 12, 20, 5, np.array([1, 1j])
    matrix = complex_normal(rng, samples, columns).astype(complex) / samples**0.5
    start = complex_normal(rng, columns).astype(complex)
    u, v = recursion(matrix, f, g, start, steps)

    def collapse(e):
        return e.reshape(samples, 2, 2) @ rho @ rho

    w = np.stack([matrix.real, matrix.imag], axis=1).reshape(2 * samples, columns)
    h, q = np.stack([start.real, start.imag], axis=1), np.zeros((2 * samples, 2))
    for k in range(steps):

        def real_f(h, k=k):
            value = f(h @ rho, k)[0]
            return np.stack([value.real, value.imag], axis=1)

        def real_g(e, k=k):
            value = g(collapse(e), k)[0]
            return np.stack([value.real, value.imag, value.imag, -value.real], axis=1).reshape(2 * samples, 2)

        m = real_f(h)
        e = w @ m - q @ real_onsager(real_f, h, 2 * samples).T  # (13)
        q = real_g(e)
        h = w.T @ q - m @ real_onsager(real_g, e, 2 * samples).T  # (12)
        np.testing.assert_allclose(collapse(e), v[k], atol=1e-7)
        np.testing.assert_allclose(h @ rho, u[k + 1], atol=1e-7)
