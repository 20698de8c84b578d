import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from receiver import prepare
from receiver.arrays import complex_normal, energy
from receiver.detectors.lmmse import lmmse
from receiver.errors import InputError


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 12), st.integers(0, 30), st.integers(1, 3), st.sampled_from([10, 0.1, 1e-7]))
def test_lmmse_is_the_textbook_formula(samples, count, antennas, noise):
    rng = np.random.default_rng([samples, count])
    columns, variances = complex_normal(rng, samples, count), 0.1 + rng.random(count)
    y, a = complex_normal(rng, samples, antennas), columns.astype(complex)
    gain = variances[:, None] * np.linalg.solve(a * variances @ a.conj().T + noise * np.eye(samples), a).conj().T
    posterior = lmmse(columns, variances, noise, y)
    np.testing.assert_allclose(posterior.mean, gain @ y, atol=1e-3)
    np.testing.assert_allclose(posterior.residual, y - a @ gain @ y, atol=1e-3)
    np.testing.assert_allclose(posterior.uncertainty, 1 - np.diag(gain @ a).real, atol=1e-3)


def test_equal_columns_share_the_signal_without_noise(rng):
    column = complex_normal(rng, 20, 1)
    posterior = lmmse(np.hstack([column, column]), np.ones(2), 0.0, 3 * column)
    np.testing.assert_allclose(posterior.mean, 1.5, atol=1e-3)


@pytest.mark.parametrize("users", [8, 24])
def test_oracle_meets_the_large_system_error(sparse_cell, rng, users):
    """Tse and Hanly: the interference t solves t = σ² + (n / L) v t / (v + t), and the NMSE is t / (v + t)."""
    cell = sparse_cell(samples=128, groups=32, size=8, users=users, paths=8, antennas=2, snr_db=-5)
    v, t = 1 / 8, 1.0
    for _ in range(200):
        t = cell.noise_power + users * 8 / 128 * v * t / (v + t)
    batch = cell.frames(rng, 20)
    found = prepare("oracle", {}, cell, 0.1).detector.told(batch.active).detect(batch.operator, batch.y)
    assert energy(found.estimate - batch.x, 0) / energy(batch.x, 0) == pytest.approx(t / (v + t), rel=0.07)
    assert np.array_equal(found.detected(1e-9), batch.active)


def test_oracle_refuses_frames_without_truth(sparse_cell, rng):
    cell = sparse_cell(samples=16, groups=4, size=4, users=1)
    batch = cell.frames(rng)
    with pytest.raises(InputError, match="told who is active"):
        prepare("oracle", {}, cell, 0.1).detector.detect(batch.operator, batch.y)
