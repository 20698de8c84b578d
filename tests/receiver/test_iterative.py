"""Tuning, thresholds and predictions, against frames and closed forms."""

import numpy as np
import pytest
from scipy.special import gammainc, gammainccinv

from receiver import SparseGroupLasso, amp, prepare, solve, state_evolution
from receiver.activity.law import IdleLaw
from receiver.arrays import energy
from receiver.detectors.lasso import ALPHA_RANGES
from receiver.evolution.tuning import recovery_limit


def measure(prepared, cell, rng, frames):
    """NMSE in dB, the scores of preambles in use, and those of idle ones."""
    batch = cell.frames(rng, frames)
    found = prepared.detector.detect(batch.operator, batch.y)
    nmse = energy(found.estimate - batch.x).sum() / energy(batch.x).sum() if cell.load else np.nan
    return 10 * np.log10(nmse), found.score[batch.active], found.score[~batch.active]


def test_the_idle_law_of_an_exponential_score_is_linear(rng):
    scores = np.array([0.5, 3, 6, 12])
    np.testing.assert_allclose(IdleLaw.fit(rng.exponential(size=10**5))(scores), scores / np.log(10), rtol=0.05)


def test_tied_idle_scores_are_never_rare():
    law = IdleLaw.fit(np.zeros(1000))
    assert law(np.array([0.0]))[0] == 0 and law(np.array([0.1]))[0] > 8


def test_corollary_12_holds_at_each_iteration(rng, sparse_cell):
    """The error of xᵗ is δ(τ_t² − σ²), τ_t being the noise in rᵗ: the paper prints τ_{t+1}."""
    cell, denoiser = sparse_cell(2000, 100, 40, 60, 10, snr_db=0, unit=True), SparseGroupLasso(1, 0.2)
    nmse, noise = state_evolution(denoiser, cell, 6)
    batch, errors = cell.frames(rng, 10), [60]
    solve(amp, batch.operator, batch.y, denoiser, 6, 0, lambda t, frames, x: errors.append(energy(x - batch.x).mean()))
    np.testing.assert_allclose(errors[1:], 60 * nmse, rtol=0.05)
    np.testing.assert_allclose(errors[:-1], 2000 * (noise.real.ravel() - cell.noise_power), rtol=0.05)


@pytest.mark.parametrize(("snr_db", "users", "nmse_db"), [(-10, 10, -7.4), (-10, 60, -5.0), (0, 40, -14.2)])
def test_tuned_sgl_matches_its_prediction(rng, sparse_cell, snr_db, users, nmse_db):
    cell = sparse_cell(users=users, snr_db=snr_db)
    prepared = prepare("sgl", {}, cell, 1e-3)
    predicted = prepared.predict(cell)
    simulated, used, _ = measure(prepared, cell, rng, 100)
    assert 10 * np.log10(predicted.nmse[-1]) == pytest.approx(nmse_db, abs=0.15)
    assert simulated == pytest.approx(nmse_db, abs=0.3)
    # The prediction knows the noise. Learning it from the frame costs a few percent of a weak user's energy.
    assert predicted.p_miss - 0.015 < (used <= 3).mean() < 1.05 * predicted.p_miss + 0.015


@pytest.mark.parametrize("users", [0, 60])
def test_false_alarms_meet_their_target(rng, sparse_cell, users):
    cell = sparse_cell(users=users, snr_db=-10)
    _, _, idle = measure(prepare("sgl", {}, cell, 1e-3), cell, rng, 300)
    for decades in (2, 3):
        assert 1 / 1.5 < (idle > decades).mean() * 10**decades < 1.5


@pytest.mark.parametrize(("antennas", "correlation"), [(2, 0.8), (8, 0), (64, 0)])
def test_several_antennas_match_their_prediction(rng, sparse_cell, antennas, correlation):
    cell = sparse_cell(256, 128, 4, 16, 2, -5, antennas, correlation)
    prepared = prepare("sgl", {}, cell, 1e-2)
    simulated, _, idle = measure(prepared, cell, rng, 50)
    assert simulated == pytest.approx(10 * np.log10(prepared.predict(cell).nmse[-1]), abs=0.3)
    assert (idle > 2).mean() < 1.5e-2


@pytest.mark.parametrize(("antennas", "snr_db"), [(2, -20), (8, -27), (64, -34)])
def test_flat_fading_follows_the_gamma_law(rng, sparse_cell, antennas, snr_db):
    """The setting of Liu and Yu, arXiv:1706.06438."""
    cell = sparse_cell(1024, 100, 1, 10, 1, snr_db, antennas)
    prepared = prepare("group-lasso", {}, cell, 1e-2)
    simulated, used, _ = measure(prepared, cell, rng, 100)
    noise = cell.noise_power + 10 * 10 ** (simulated / 10) / 1024
    threshold = gammainccinv(antennas, 1e-2)
    expected = gammainc(antennas, threshold / (1 + 1 / noise))
    assert 0.05 < expected < 0.5
    # The closed form is for long frames. With p/L = 1/16, chance correlation between the antennas adds 0.02.
    assert -0.025 < prepared.predict(cell).p_miss - expected < 0.025 + 0.3 * antennas / 1024
    assert (used <= 2).mean() == pytest.approx(expected, abs=0.045)


def test_false_alarms_hold_when_all_antennas_hear_the_same_overload(rng, sparse_cell):
    cell = sparse_cell(256, 256, 8, 60, 2, 30, 8, 1 - 1e-9)
    _, _, idle = measure(prepare("sgl", {}, cell, 1e-2), cell, rng, 40)
    assert 0.3e-2 < (idle > 2).mean() < 1.2e-2


def test_many_antennas_on_a_short_frame_lose_little_to_learning_the_noise(rng, sparse_cell):
    """Whitening by the sample covariance would cost a quarter of the signal here, and miss 2%."""
    cell = sparse_cell(256, 128, 4, 16, 2, -22, 64)
    _, used, idle = measure(prepare("sgl", {}, cell, 1e-2), cell, rng, 60)
    assert (used <= 2).mean() < 0.012 and 0.4e-2 < (idle > 2).mean() < 1.5e-2


@pytest.mark.parametrize(
    ("samples", "rho", "alpha"),
    [(100, 0.2643, 1.426), (250, 0.3456, 1.105), (500, 0.4579, 0.789), (700, 0.5592, 0.574), (900, 0.7158, 0.319)],
)
def test_the_lasso_phase_transition(sparse_cell, samples, rho, alpha):
    """From the minimax risk of complex soft thresholding (Maleki, Anitori, Yang and Baraniuk, arXiv:1108.0477)."""
    cell = sparse_cell(samples, 1000, 1, 10, 1, np.inf, unit=True)
    limit, values = recovery_limit(SparseGroupLasso, {"alpha_element": ALPHA_RANGES["alpha_element"]}, cell)
    assert limit == pytest.approx(rho, abs=0.002) and values["alpha_element"] == pytest.approx(alpha, abs=0.02)


@pytest.mark.parametrize("snr_db", [60, 100, 200, np.inf])
def test_no_snr_is_too_high(rng, sparse_cell, snr_db):
    cell = sparse_cell(256, 64, 20, 8, snr_db=snr_db)
    simulated, used, idle = measure(prepare("sgl", {}, cell, 1e-3), cell, rng, 10)
    assert simulated < -55 and (used > 3).all() and (idle > 3).sum() <= 3
