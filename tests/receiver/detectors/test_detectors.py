"""What every baseline must do."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import gammaincc

from receiver import prepare
from receiver.arrays import complex_normal, energy
from receiver.detectors.dictionary import dense_bytes
from receiver.operators.dense import DenseOperator

SMALL = {"samples": 96, "groups": 32, "size": 6, "paths": 2, "users": 3}
every = pytest.mark.parametrize("kind", ["correlator", "block-omp", "covariance-ml", "sbl"])


def ready(kind, cell, **options):
    return prepare(kind, options, cell, 0.5).detector


@every
def test_false_alarms_meet_their_target(sparse_cell, rng, kind):
    cell = sparse_cell(**SMALL, antennas=2)
    batch = cell.frames(rng, 150)
    detector = prepare(kind, {}, cell, 0.03).detector
    detected = detector.detect(batch.operator, batch.y).detected(0.03)
    assert detected[~batch.active].mean() == pytest.approx(0.03, rel=0.4)  # 3σ of two counts of about 110
    assert detected[batch.active].mean() > (0.85 if kind == "correlator" else 0.98)


@every
@pytest.mark.parametrize("scale", [2.0**-70, 2.0**70])
def test_the_scale_of_the_samples_does_not_matter(sparse_cell, rng, kind, scale):
    cell = sparse_cell(**SMALL)
    batch, detector = cell.frames(rng), ready(kind, cell)
    plain, scaled = (detector.detect(batch.operator, batch.y * factor) for factor in (1, scale))
    np.testing.assert_allclose(scaled.score, plain.score, rtol=1e-2, atol=1e-2)
    np.testing.assert_allclose(scaled.estimate / scale, plain.estimate, atol=1e-3)


@every
def test_silence_and_a_zero_group_score_nothing(sparse_cell, rng, kind):
    matrix = complex_normal(rng, 96, 32 * 6) / 96**0.5
    matrix[:, :6] = 0
    y = np.stack([np.zeros((96, 1), np.complex64), matrix[:, 6:7]])
    found = ready(kind, sparse_cell(**SMALL)).detect(DenseOperator(matrix, 6), y)
    assert not found.score[0].any() and not found.estimate[0].any()
    assert found.score[1, 0] < 0.01 and found.score[1].argmax() == 1


@pytest.mark.parametrize("kind", ["block-omp", "covariance-ml", "sbl"])
@pytest.mark.parametrize("antennas", [1, 3])
def test_recovery_is_exact_without_noise(sparse_cell, rng, kind, antennas):
    cell = sparse_cell(**SMALL, antennas=antennas, snr_db=np.inf)
    batch = cell.frames(rng)
    found = ready(kind, cell).detect(batch.operator, batch.y)
    assert energy(found.estimate - batch.x, 0) < 1e-6 * energy(batch.x, 0)
    assert found.score[batch.active].min() > found.score[~batch.active].max()


@every
def test_nearly_parallel_columns_give_bounded_estimates(sparse_cell, rng, kind):
    matrix = rng.random((96, 32 * 6))
    matrix /= np.linalg.norm(matrix, axis=0)
    y = (matrix[:, [0, 50]].sum(axis=1, keepdims=True) + 0.01 * complex_normal(rng, 1, 96, 1)).astype(np.complex64)
    found = ready(kind, sparse_cell(**SMALL)).detect(DenseOperator(matrix, 6), y)
    assert np.isfinite(found.score).all() and np.abs(found.estimate).max() < 3


@every
def test_memory_stays_within_its_bound(sparse_cell, rng, kind):
    cell = sparse_cell(samples=128, groups=64, size=8, paths=8, users=64, snr_db=60, antennas=2)
    batch, detector = (
        cell.frames(rng, 1),
        ready(kind, replace(cell, frames=sparse_cell(128, 64, 8, 2, antennas=2).frames)),
    )
    operator = DenseOperator(batch.operator.dense(0), 8)
    tracemalloc.start()
    detector.detect(operator, batch.y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < dense_bytes(128, 64, 8, 2)


@pytest.mark.parametrize("statistic", ["peak", "energy"])
def test_the_correlators_score_is_the_tail_of_a_gamma_law(sparse_cell, rng, statistic):
    """Over the received power, a bin of noise is Exp(1). The peak is the greatest of six, and the energy their sum."""
    cell = sparse_cell(**SMALL)
    operator, y = DenseOperator(complex_normal(rng, 96, 32 * 6) / 96**0.5, 6), complex_normal(rng, 4, 96, 1)
    powers = energy(operator.adjoint(y), 3) / energy(y)[:, None, None] * 96
    tail = 1 - (1 - np.exp(-powers.max(axis=2))) ** 6 if statistic == "peak" else gammaincc(6, powers.sum(axis=2))
    found = prepare("correlator", {"statistic": statistic}, cell, 1e-3).detector.detect(operator, y)
    np.testing.assert_allclose(found.score, -np.log10(tail), atol=0.06)
