import itertools
from dataclasses import replace

import numpy as np
import pytest

from receiver import prepare
from receiver.arrays import complex_normal, energy
from receiver.denoisers import bayes
from receiver.denoisers.bayes import Bayes
from receiver.denoisers.ladder import DESIGN_RUNG, LADDER, noise_units, rung_offsets

PRIOR = Bayes(np.array([0.1, 0.5, 0.9]), np.array([2.0, 1.0, 0.3]))
NOISE = np.array([[[1, 0.3 + 0.4j], [0.3 - 0.4j, 2]]], np.complex64)


@pytest.fixture
def r(rng):
    scales = np.geomspace(0.7, 30, 12)[:, None, None] * rng.random((12, 3, 1))
    return ((scales + 1) * complex_normal(rng, 1, 12, 3, 2)).astype(np.complex64)


@pytest.fixture
def equal_rungs(monkeypatch):
    monkeypatch.setattr(bayes, "rung_offsets", lambda logs: -np.logaddexp.reduce(logs, axis=2, keepdims=True))


def enumerate_supports(r, rung, noise=NOISE[0]):
    """For each of the 2³ supports, each group's tempered log density and each tap's Wiener gain."""
    powers = noise.diagonal().real
    energies, temper = np.abs(r[0]) ** 2 @ (1 / powers), 1 / (1 + abs(noise[0, 1]) ** 2 / powers.prod())
    for support in itertools.product([0, 1], repeat=3):
        snr = rung * PRIOR.variances * support / 2**0.5
        chance = np.where(support, PRIOR.densities, 1 - PRIOR.densities).prod()
        yield np.log(chance) - temper * (energies / (1 + snr) + 2 * np.log1p(snr)).sum(axis=1), snr / (1 + snr)


def test_estimate_is_the_sum_over_every_support_and_rung(r, equal_rungs):
    logs, gains = map(np.array, zip(*(term for rung in LADDER for term in enumerate_supports(r, rung)), strict=True))
    expected = (np.exp(logs - np.logaddexp.reduce(logs)).T @ gains)[..., None] * r
    np.testing.assert_allclose(PRIOR(r, NOISE, 0).estimate, expected, atol=2e-3)


def test_score_is_the_likelihood_ratio(r):
    idle, used = (
        np.logaddexp.reduce([log for log, _ in terms])
        for terms in (enumerate_supports(r, LADDER[j], np.eye(2)) for j in (0, DESIGN_RUNG))
    )
    np.testing.assert_allclose(PRIOR.score(0.1 * r, 0.1)[0], used - idle, rtol=1e-4, atol=1e-3)


def test_jacobian_matches_finite_differences(r, equal_rungs):
    numerical, step = np.zeros((2, 2), complex), 0.02
    for tap, antenna, direction in itertools.product(range(3), range(2), (1, 1j)):
        nudge = np.zeros_like(r)
        nudge[:, :, tap, antenna] = step * direction
        change = PRIOR(r + nudge, NOISE, 0).estimate - PRIOR(r - nudge, NOISE, 0).estimate
        numerical[:, antenna] += change[0, :, tap].mean(axis=0) / (4 * step * direction) / 3
    np.testing.assert_allclose(PRIOR(r, NOISE, 0).jacobian[0], numerical, atol=2e-3)


def test_zero_input_gives_zero():
    estimate, jacobian = PRIOR(np.zeros((1, 4, 3, 2), np.complex64), np.zeros_like(NOISE), 0)
    assert not estimate.any() and np.isfinite(jacobian).all()


@pytest.mark.parametrize("unit", [False, True])
def test_fit_finds_the_taps(sparse_cell, unit):
    fitted = Bayes.fit(sparse_cell(size=10, paths=3, unit=unit))
    np.testing.assert_allclose(fitted.densities, 0.3, rtol=0.06)
    np.testing.assert_allclose(fitted.variances, 1 / 3, rtol=0.06)


def test_fit_sees_sparsity_that_has_no_exact_zeros(sparse_cell):
    cell = sparse_cell(size=10, paths=3)
    blurred = replace(cell, channels=lambda rng, n: cell.channels(rng, n) + 1e-3 * complex_normal(rng, n, 10))
    np.testing.assert_allclose(Bayes.fit(blurred).densities, 0.3, rtol=0.06)


def test_ladder_learns_the_load_and_the_power(rng):
    rungs = rng.choice([0, 4, 9], size=2000, p=[0.7, 0.2, 0.1])
    variances = 1 + LADDER / 20
    logs = -rng.gamma(20, variances[rungs])[:, None] / variances - 20 * np.log(variances)
    weights = np.exp(logs + rung_offsets(logs[None])[0]).mean(axis=0)
    np.testing.assert_allclose([weights[:2].sum(), weights[3:6].sum(), weights[9]], [0.7, 0.2, 0.1], atol=0.03)


def test_copies_of_one_antenna_count_as_one():
    _, temper = noise_units(np.ones((1, 2, 3, 8), np.complex64), np.ones((1, 8, 8), np.complex64))
    assert temper == pytest.approx(1 / 8)


@pytest.mark.parametrize(("snr_db", "users", "nmse_db"), [(-10, 40, -10.7), (0, 80, -21.4)])
def test_it_does_as_well_as_knowing_the_load_and_power(sparse_cell, rng, snr_db, users, nmse_db):
    """The figures are state evolution's for a separate implementation that was told both."""
    cell = sparse_cell(users=users, snr_db=snr_db)
    prepared, batch = prepare("bayes", {}, cell, 1e-3), cell.frames(rng, 40)
    found = prepared.detector.detect(batch.operator, batch.y)
    simulated = 10 * np.log10(energy(found.estimate - batch.x, 0) / energy(batch.x, 0))
    predicted = 10 * np.log10(prepared.predict(cell).nmse[-1])
    assert predicted < nmse_db + 0.1
    assert simulated == pytest.approx(predicted, abs=0.3)
