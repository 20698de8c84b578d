import numpy as np
import pytest

from receiver.arrays import complex_normal, energy
from receiver.denoisers.mixture import Mixture
from receiver.denoisers.prior import fit_prior
from receiver.denoisers.tree import Tree

SIZE = 8


def tone(frequencies):
    """Centred, and in the basis of its even and odd parts, a tone is real."""
    angles = 2 * np.pi * frequencies[:, None] * (np.arange(SIZE // 2) + 0.5)
    return np.hstack([np.cos(angles), np.sin(angles)]) * (2 / SIZE) ** 0.5


def tones(rng, count, antennas=1):
    """One path at any frequency: sparse in no basis, and white on average."""
    return (tone(rng.random(count))[..., None] * complex_normal(rng, count, 1, antennas)).astype(np.complex64)


@pytest.fixture(scope="module")
def prior():
    rng = np.random.default_rng(1)
    return fit_prior(tones(rng, 10_000)[..., 0], rng)


def test_the_children_are_a_mixture_for_the_parent(prior):
    children = slice(1, 1 + prior.children[0])
    assert prior.weights[children].sum() == pytest.approx(1)
    np.testing.assert_allclose(
        np.tensordot(prior.weights[children], prior.covariances[children], 1), prior.covariances[0], atol=1e-3
    )


@pytest.mark.parametrize("scale", [1e-5, 1, 1e5])
def test_it_nears_the_bayes_error_without_knowing_load_or_power(rng, prior, scale):
    x = np.concatenate([10 * tones(rng, 300), np.zeros((700, SIZE, 1), np.complex64)])
    r = x + complex_normal(rng, *x.shape)
    # The exact posterior mean, on a fine grid of frequencies.
    shapes = tone(np.arange(512) / 512)
    fits = r[..., 0] @ shapes.T * (100 / 101)
    logs = np.c_[np.abs(fits) ** 2 * 1.01 + np.log(0.3 / 512 / 101), np.full(1000, np.log(0.7))]
    weights = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))[:, :-1]
    least = energy((weights * fits) @ shapes - x[..., 0]).sum()
    estimate = (
        Mixture(Tree.of(prior, SIZE, 1))(scale * r[None], np.full((1, 1, 1), scale**2, np.complex64)).estimate[0]
        / scale
    )
    assert energy(estimate - x).sum() < 1.2 * least


def test_the_jacobian_obeys_steins_identity_with_correlated_noise(rng, prior):
    noise = np.array([[1, 0.5j], [-0.5j, 2]], np.complex64)
    x = np.concatenate([5 * tones(rng, 3000, 2), np.zeros((3000, SIZE, 2), np.complex64)])
    w = complex_normal(rng, *x.shape) @ np.linalg.cholesky(noise).T
    estimate, jacobian = Mixture(Tree.of(prior, SIZE, 2))((x + w)[None], noise[None])
    moment = (estimate[0] - x).reshape(-1, 2).T @ w.reshape(-1, 2).conj() / (6000 * SIZE)
    np.testing.assert_allclose(jacobian[0] @ noise, moment, atol=0.008)
