"""Each part of the activity decision, against a closed form or a brute-force version."""

import numpy as np
import pytest
from scipy.special import gammainccinv, ndtr

from receiver.activity.explanation import explain
from receiver.activity.interference import outliers
from receiver.activity.law import IdleLaw, against_decoys
from receiver.activity.posterior import Explanation
from receiver.antennas import Whitening
from receiver.arrays import complex_normal, covariance, energy, mix_antennas
from receiver.operators.band import InBand
from receiver.operators.dense import DenseOperator


def test_a_step_above_a_tie_is_as_rare_as_all_scores_above_it():
    law = IdleLaw.fit(np.r_[np.zeros(9990), 5 + np.arange(10)])
    np.testing.assert_allclose(law(np.array([0, 1e-6])), [0, 3], atol=1e-3)


@pytest.mark.parametrize(("antennas", "samples", "rank"), [(8, 500, 1), (32, 64, 32), (100, 40, 100), (16, 200, 4)])
def test_evened_noise_has_the_tail_of_white_noise(rng, antennas, samples, rank):
    z = complex_normal(rng, 1, samples, rank) @ complex_normal(rng, rank, antennas)
    across, r = Whitening.of(covariance(z), samples), complex_normal(rng, 40_000, samples) @ z / samples**0.5
    powers = energy(across.evened(mix_antennas(r[:, :, None], across.matrix)), 3)
    assert (powers > gammainccinv(antennas, 0.01)).mean() == pytest.approx(0.01, rel=0.25)


def test_decoys_undo_a_shift_and_a_stretch(rng):
    idle, decoys = (-np.log10(ndtr(-(0.7 + 1.4 * rng.normal(size=(200, count))))) for count in (500, 400))
    assert (idle > 2).mean() > 0.1
    assert (against_decoys(idle, decoys) > 2).mean() == pytest.approx(0.01, rel=0.4)


@pytest.mark.parametrize("samples", [40, 10])
def test_a_remainder_is_the_inverse_covariance_without_one_member(rng, samples):
    blocks, v = {g: 3 * complex_normal(rng, samples, 4) for g in (2, 5, 7)}, complex_normal(rng, samples, 3)
    others = np.hstack([blocks[2], 2 * blocks[7]])
    expected = np.linalg.solve(np.eye(samples) + others @ others.conj().T, v)
    np.testing.assert_allclose(
        Explanation.of(blocks, {2: 1, 5: 0.3, 7: 4}, samples).remainder(v, without=5), expected, atol=2e-3
    )


def test_an_explanation_tells_a_user_from_its_near_twin(rng):
    matrix = complex_normal(rng, 100, 20, 2) / 10
    matrix[:, 1] = 0.95 * matrix[:, 0] + 0.3 * matrix[:, 1]
    y = matrix[:, 0] @ np.array([[100], [50j]]) + complex_normal(rng, 100, 1)
    _, gains = explain(DenseOperator(matrix.reshape(100, -1), 2), y.astype(np.complex64), lambda g: matrix[:, g])
    np.testing.assert_allclose(gains[0].mean, [[100], [50j]], atol=4)
    assert 1 not in gains or energy(gains[1].mean, 0) < 10


def test_outliers_are_the_tone_and_the_pulse(rng):
    noise, struck = complex_normal(rng, 1, 256, 2), np.zeros((1, 256, 2), np.complex64)
    struck += 10 * np.exp(0.4j * np.arange(256))[:, None]
    struck[0, 77] += 60
    assert not outliers(noise, [True, True]).any()
    assert energy(outliers(noise + struck, [True, True]) - struck, 0) < 0.01 * energy(struck, 0)


def test_a_band_is_an_operator(rng):
    whole, span = DenseOperator(complex_normal(rng, 30, 12), 3), np.arange(30) > 4
    inside = InBand(whole, span, rng.random(25) < 0.6)
    x, z = complex_normal(rng, 2, 4, 3, 2), complex_normal(rng, 2, inside.shape[0], 2)
    np.testing.assert_allclose(inside.forward(x), inside.dense(0) @ x.reshape(2, 12, 2), atol=1e-4)
    assert np.vdot(z, inside.forward(x)) == pytest.approx(np.vdot(inside.adjoint(z), x), rel=1e-4)
