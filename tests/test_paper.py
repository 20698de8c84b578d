"""The paper's figures, from their scenario files. The expected values are from a separate NumPy implementation."""

import numpy as np
import pytest
from scipy.special import erfc
from scipy.stats import qmc

import otfs_sim

# NMSE in dB at 10 and 25 dB, best first: by state evolution, and over 400 simulated trials.
PREDICTED = {"sgl": [-5.33, -12.98], "lasso": [-4.61, -9.58], "real-sgl": [-4.26, -9.04], "group-lasso": [-3.88, -4.70]}
SIMULATED = {"sgl": [-5.33, -12.79], "lasso": [-4.62, -9.47], "real-sgl": [-4.30, -9.02], "group-lasso": [-3.87, -4.70]}


def column(rows, detector, name):
    return [row[name] for row in rows if row["detector"] == detector]


def test_figure_2():
    rows = otfs_sim.run("paper-fig2", set={"link.snr_db": [10, 25]}, trials=60, jobs=1).rows
    for detector in PREDICTED:
        np.testing.assert_allclose(column(rows, detector, "predicted_nmse_db"), PREDICTED[detector], atol=0.15)
        np.testing.assert_allclose(column(rows, detector, "nmse_db"), SIMULATED[detector], atol=0.5)
    assert (np.diff([column(rows, detector, "nmse_db") for detector in SIMULATED], axis=0) > 0).all()


def test_figure_1():
    shorter = {"detectors.amp.iterations": 50, "detectors.ista.iterations": 50}
    trace = otfs_sim.run("paper-fig1", set=shorter, trials=40, jobs=1).tables["trace"]
    steps, expected = np.array([1, 2, 5, 10, 15, 20, 50]) - 1, [-2.40, -3.75, -5.90, -7.48, -8.19, -8.55, -8.96]
    amp, ista = (np.array(column(trace, detector, "nmse_db")) for detector in ("amp", "ista"))
    np.testing.assert_allclose(np.array(column(trace, "amp", "predicted_nmse_db"))[steps], expected, atol=0.15)
    np.testing.assert_allclose(amp[steps], expected, atol=0.5)
    assert (ista[:20] > amp[:20] + 0.5).all() and ista[-1] < ista[19]


def test_state_evolution_matches_quadrature_where_it_is_most_sensitive():
    noise = np.sqrt(-np.log((np.arange(3000) + 0.5) / 3000))[:, None] * np.exp(1j * np.pi * (np.arange(32) + 0.5) / 32)
    error = 300.0
    for _ in range(200):
        tau = np.sqrt(3e-5 + error / 600)
        r = 1 + tau * noise
        used = np.mean(np.abs(np.maximum(1 - tau / np.abs(r), 0) * r - 1) ** 2)
        error = 300 * used + 700 * tau**2 * (np.exp(-1) - np.pi**0.5 * erfc(1))
    (row,) = otfs_sim.predict("paper-fig2", set={"link.snr_db": 40}, detectors=["lasso"], jobs=1).rows
    assert row["predicted_nmse_db"] == pytest.approx(10 * np.log10(error / 300), abs=0.02)


def test_the_periodic_group_step_matches_a_plain_recursion_at_40_db(rng):
    """Sobol noise, since 200,000 random draws would scatter this result by 0.6 dB."""
    u = np.stack([rng.permutation(qmc.Sobol(2, seed=rng).random(1024)) for _ in range(200)], axis=1)
    noise = (np.sqrt(-np.log1p(-u[..., 0])) * np.exp(2j * np.pi * u[..., 1])).reshape(1024, 2, 100)
    x, error = np.repeat([[1, 0], [0, 0]], 50, axis=1), 300.0  # a group in use, and an idle one
    for iteration in range(200):
        tau = np.sqrt(3e-5 + error / 600)
        r = x + tau * noise
        r *= np.maximum(1 - 0.8 * tau / np.abs(r), 0)
        if iteration % 5 == 0:
            r *= np.maximum(1 - 0.2 * 10 * tau / np.linalg.norm(r, axis=2, keepdims=True), 0)
        error = np.sum(np.abs(r - x) ** 2, axis=2).mean(axis=0) @ [6, 4]
    (row,) = otfs_sim.predict("paper-fig2", set={"link.snr_db": 40}, detectors=["sgl"], jobs=1).rows
    assert row["predicted_nmse_db"] == pytest.approx(10 * np.log10(error / 300), abs=0.04)


def test_tuning_beats_the_published_thresholds():
    """LASSO at a fixed α_e of 0.7 reaches −18.22 dB here, and the published complex SGL −15.03 dB."""
    rows = otfs_sim.predict("paper-fig2-tuned", set={"link.snr_db": 30}, detectors=["lasso", "sgl"], jobs=1).rows
    lasso, sgl = (row["predicted_nmse_db"] for row in rows)
    assert sgl <= lasso + 0.02 < -18


def test_recovery_gives_way_at_the_phase_boundary():
    tables = otfs_sim.run("phase-transition", set={"frame.delay_bins": 500, "users.load": [0.38, 0.54]}, jobs=1).tables
    below, above = column(tables["results"], "lasso", "p_recovery")
    assert below > 0.85 and above < 0.15
    assert column(tables["boundary"], "lasso", "rho") == pytest.approx([0.4579], abs=0.01)
