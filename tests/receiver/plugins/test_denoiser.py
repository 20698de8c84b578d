import numpy as np
import pytest

from receiver import Output, Plugin, SparseGroupLasso
from receiver.arrays import complex_normal
from receiver.plugins.recipe import Recipe


def adapt(function, **options):
    return Recipe.read(Plugin.locate(function), options).denoiser(None)


def white(tau, antennas=1):
    return np.tile(tau**2 * np.eye(antennas, dtype=np.complex64), (2, 1, 1))


def soft(r, tau):
    return r * np.maximum(0, 1 - 1.5 * tau / np.abs(r))


@pytest.mark.parametrize("scale", [1e-10, 1, 1e10])
@pytest.mark.parametrize("snr_db", [0, 60, 140])
def test_the_probe_matches_the_closed_form_at_any_scale(rng, scale, snr_db):
    tau, shape = scale * 10 ** (-snr_db / 20), (2, 256, 40, 1)
    r = scale * complex_normal(rng, *shape) * (rng.random(shape) < 0.05) + tau * complex_normal(rng, *shape)
    size = np.abs(r.astype(complex))
    exact = np.mean((size > 1.5 * tau) * (1 - 0.75 * tau / size), axis=(1, 2, 3))
    np.testing.assert_allclose(adapt(soft)(r, white(tau), 0).jacobian[:, 0, 0], exact, rtol=0.04)


@pytest.mark.parametrize(
    ("function", "derivative"),
    [
        (lambda r, tau: (0.3 + 0.4j) * r, 0.3 + 0.4j),
        (lambda r, tau: r.conj(), 0),
        (lambda r, tau: r.real + 0j, 0.5),
        (lambda r, tau: 0.2 * r + np.roll(r, 1, axis=0), 0.2),
    ],
)
def test_the_probe_is_wirtingers(rng, function, derivative):
    jacobian = adapt(function)(complex_normal(rng, 2, 256, 40, 1), white(1), 0).jacobian
    np.testing.assert_allclose(jacobian, derivative, atol=0.03)


@pytest.mark.parametrize("stated", [False, True])
def test_mixing_unequal_antennas_gives_the_true_matrix(rng, stated):
    mixing = np.array([[0.5, 0.3j], [-0.1, 0.2]])
    denoiser = adapt(lambda r, tau: ((r.reshape(-1, 2) @ mixing.T).reshape(r.shape), mixing if stated else None))
    r = complex_normal(rng, 2, 256, 40, 2)
    estimate, jacobian = denoiser(r, white(1, 2) * np.float32([1, 2]), 0)
    np.testing.assert_allclose(jacobian[0], np.linalg.lstsq(r.reshape(-1, 2), estimate.reshape(-1, 2))[0].T, atol=0.02)


def test_each_antenna_is_thresholded_at_its_own_noise(rng):
    r = complex_normal(rng, 2, 64, 10, 2)
    estimate = adapt(soft)(r, white(1, 2) * np.float32([0.25, 1]), 0).estimate
    np.testing.assert_allclose(estimate, soft(r, np.array([0.5, 1])), atol=1e-5)


def test_editing_the_input_and_reusing_the_output_do_no_harm(rng):
    def careless(r, tau, buffer=np.empty((64, 10), np.complex64)):  # noqa: B008
        buffer[:] = soft(r, tau)
        r[:] = np.nan
        return buffer

    r = complex_normal(rng, 2, 64, 10, 1)
    for ours, expected in zip(adapt(careless)(r, white(1), 0), adapt(soft)(r, white(1), 0), strict=True):
        np.testing.assert_array_equal(ours, expected)


def test_batches_options_iterations_and_own_answers_are_passed_through(rng):
    def full(r, tau, iteration, gain):
        return Output(gain * soft(r, tau), divergence=iteration * tau[:, 0, 0], score=r[..., 0].real)

    full.batched = True
    r, denoiser = complex_normal(rng, 2, 64, 10, 1), adapt(full, gain=2)
    estimate, jacobian = denoiser(r, white(0.5), 7)
    np.testing.assert_allclose(estimate, 2 * SparseGroupLasso(1.5)(r, white(0.5)).estimate, atol=1e-5)
    np.testing.assert_allclose(jacobian, 3.5)
    np.testing.assert_array_equal(denoiser.score(r, 1), r[:, :, 0, 0].real)


def test_groups_set_to_zero_rank_last_and_by_their_input():
    r = np.array([1.4, 0.1, 1.6, 1.0], np.complex64).reshape(1, 4, 1, 1)
    assert adapt(soft).score(r, 1)[0].argsort().tolist() == [1, 3, 0, 2]
