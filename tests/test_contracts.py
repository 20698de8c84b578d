"""What every operator, denoiser and detector promises, built-in or plugged in."""

import functools
import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from scipy.sparse import random_array

import otfs_sim
from receiver import DenseOperator, GaussianOperator, Plugin, SparseGroupLasso, prepare
from receiver.arrays import complex_normal, energy
from receiver.denoisers.bayes import Bayes
from receiver.denoisers.mixture import Mixture
from receiver.denoisers.prior import fit_prior
from receiver.denoisers.tree import Tree
from receiver.detectors.kinds import KINDS
from receiver.detectors.oracle import Oracle
from receiver.matrix.normalise import normalise
from receiver.plugins.recipe import Recipe

GARROTE = Plugin.locate("scripts/examples/garrote.py:denoise", Path(__file__).parents[1])
FRAMES, FALSE_ALARM = 3, 0.05
SMALL = {"frame": {"delay_bins": 16, "doppler_bins": 8}, "preambles": {"count": 24}, "users": {"active": 2}}
GRID = SMALL | {"channel": {"delay_taps": 3, "doppler_taps": 3, "paths": 2}}


def view(scenario, detector="sgl", **link):
    point = otfs_sim.load(
        scenario | {"link": {"sensing": "otfs", "snr_db": 5, **link}}, detectors={"it": detector}
    ).points[0]
    return otfs_sim.view(otfs_sim.Link(point.link), point.detectors[0], point.detection)


@functools.cache
def cell_with(antennas):
    return view(GRID, antennas=antennas).cell


@functools.cache
def prior():
    rng = np.random.default_rng(0)
    return fit_prior(cell_with(1).channels(rng, 3000), rng)


OPERATORS = {
    "gaussian": lambda rng: GaussianOperator.draw(np.random.SeedSequence(0).spawn(FRAMES), (64, 12, 8)),
    "dense": lambda rng: DenseOperator(complex_normal(rng, 64, 96) / 8, 8),
    "real sparse": lambda rng: normalise(random_array((64, 96), density=0.3, random_state=rng), 8).operator,
    "complex sparse": lambda rng: normalise(random_array((64, 96), density=0.3, dtype=complex, random_state=rng), 8)[0],
    "otfs grid": lambda rng: view(GRID).operator(),
    "otfs prolate": lambda rng: view(SMALL | {"channel": {"model": "Veh-A", "speed_kmh": 300}}, "mixture").operator(),
}
FAST = SMALL | {"channel": {"model": "Veh-A", "speed_kmh": 300}}
FRAMES_OF = {
    **{name: {"waveform": name} for name in ("cp-otfs", "zp-otfs", "ofdm", "afdm")},
    "chirp-prefixed afdm": {"waveform": "afdm", "afdm_c1": 0.005},
    **{f"{pulse} zak-otfs": {"waveform": "zak-otfs", "pulse": pulse} for pulse in ("sinc", "rrc", "gaussian")},
}
LINKS = {name: FAST | {"frame": SMALL["frame"] | keys} for name, keys in FRAMES_OF.items()}
LINKS["prach"] = {"prach": {"format": "A1"}, "preambles": {"count": 24}, "channel": FAST["channel"]}
OPERATORS |= {
    f"{name} {basis}": lambda rng, link=link, basis=basis: view(link, {"type": "sgl", "basis": basis}).operator()
    for name, link in LINKS.items()
    for basis in ("grid", "prolate", "symbols")
}


@pytest.mark.parametrize("antennas", [1, 2])
@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_is_its_dense_matrix_both_ways(name, antennas, rng):
    operator = OPERATORS[name](rng)
    samples, groups, size = operator.shape
    x, z = complex_normal(rng, FRAMES, groups, size, antennas), complex_normal(rng, FRAMES, samples, antennas)
    given = x.copy(), z.copy()
    image, back = operator.forward(x), operator.adjoint(z)
    assert all(map(np.array_equal, (x, z), given))
    assert (image.shape, back.shape, image.dtype, back.dtype) == (z.shape, x.shape, np.complex64, np.complex64)
    assert np.vdot(image, z) == pytest.approx(np.vdot(x, back), abs=1e-2)
    np.testing.assert_allclose(operator.take(np.array([2, 0])).forward(x[[2, 0]]), image[[2, 0]], atol=1e-4)
    for frame in range(FRAMES):
        matrix = operator.dense(frame)
        np.testing.assert_allclose(matrix @ x[frame].reshape(-1, antennas), image[frame], atol=1e-3)
        np.testing.assert_allclose(matrix.conj().T @ z[frame], back[frame].reshape(-1, antennas), atol=1e-3)
        assert energy(matrix.T).mean() == pytest.approx(1, abs=0.1)


DENOISERS = {
    "sgl": lambda cell: SparseGroupLasso(0.8, 0.3),
    "lasso": lambda cell: SparseGroupLasso(1.2, 0),
    "group-lasso": lambda cell: SparseGroupLasso(0, 1),
    "real-sgl": lambda cell: SparseGroupLasso(0.8, 0.3, real=True),
    "bayes": Bayes.fit,
    "mixture": lambda cell: Mixture(Tree.of(prior(), cell.size, cell.antennas)),
    "plug-in": lambda cell: Recipe.read(GARROTE, {}).denoiser(cell),
}


@pytest.mark.parametrize("antennas", [1, 2])
@pytest.mark.parametrize("name", DENOISERS)
def test_a_denoiser_keeps_its_contract(name, antennas, rng):
    cell, tau, frames = cell_with(antennas), 0.15, 60
    denoiser = DENOISERS[name](cell)
    x = np.zeros((frames, cell.groups, cell.size, antennas), np.complex64)
    x[:, :4] = cell.draw(rng, frames * 4).reshape(x[:, :4].shape)
    r = x + tau * complex_normal(rng, *x.shape)
    covariance = np.tile(tau**2 * np.eye(antennas, dtype=np.complex64), (frames, 1, 1))
    given = r.copy()
    estimate, jacobian = denoiser(r, covariance, 0)
    score = denoiser.score(r, tau)
    np.testing.assert_array_equal(r, given)
    assert (estimate.shape, estimate.dtype, jacobian.shape) == (r.shape, np.complex64, covariance.shape)
    assert energy(estimate - x, 0) < 0.7 * energy(r - x, 0)
    assert score.shape == r.shape[:2]
    assert np.median(score[:, :4]) > np.quantile(score[:, 4:], 0.99)
    # Stein's lemma gives the mean Jacobian without differentiating.
    errors, noise = (values.reshape(-1, antennas) for values in (estimate - x, r - x))
    np.testing.assert_allclose(jacobian.mean(axis=0), errors.T @ noise.conj() / len(noise) / tau**2, atol=0.015)
    # A frame's answer depends on neither its batch nor earlier calls.
    np.testing.assert_allclose(denoiser(r[1:2], covariance[1:2], 0).estimate, estimate[1:2], atol=1e-4)
    nothing = denoiser(np.zeros_like(r[:1]), covariance[:1], 0)
    assert not nothing.estimate.any()
    assert np.isfinite(nothing.jacobian).all()


DETECTORS = [
    *((kind, {}) for kind in KINDS if kind not in ("paths", "bound")),  # those need a link's window and rays
    *(("sgl", {"solver": solver}) for solver in ("ista", "fista", "vamp")),
    ("sgl", {"refit": True}),
    (GARROTE, {}),
]


@pytest.mark.parametrize(("kind", "options"), DETECTORS, ids=lambda value: str(getattr(value, "name", value)))
def test_a_detector_keeps_its_contract(kind, options, rng):
    cell = cell_with(2)
    sent = cloudpickle.dumps(prepare(kind, options, cell, FALSE_ALARM))
    detector, batch = pickle.loads(sent).detector, cell.frames(rng)

    def detect(y, active=batch.active):
        return (detector.told(active) if isinstance(detector, Oracle) else detector).detect(batch.operator, y)

    given = batch.y.copy()
    found = detect(batch.y)
    np.testing.assert_array_equal(batch.y, given)
    assert (found.estimate.shape, found.estimate.dtype) == (batch.x.shape, np.complex64)
    assert found.score.shape == batch.active.shape
    assert found.iterations.shape == found.diverged.shape == (len(given),)
    assert not found.diverged.any()
    assert found.score.min() >= 0
    decided = found.detected(FALSE_ALARM)
    assert decided[batch.active].mean() > 0.9
    assert decided[~batch.active].mean() < 2 * FALSE_ALARM
    assert energy(found.estimate - batch.x, 0) < energy(batch.x, 0)

    np.testing.assert_array_equal(detect(batch.y).score, found.score)
    np.testing.assert_allclose(detect(batch.y[:1], batch.active[:1]).estimate, found.estimate[:1], atol=0.02)
    for scale in (2.0**-12, 2.0**12):
        assert np.mean(detect(batch.y * scale).detected(FALSE_ALARM) == decided) > 0.99
    silence = detect(np.zeros_like(batch.y), np.zeros_like(batch.active))
    assert not silence.estimate.any()
    assert not silence.detected(FALSE_ALARM).any()
