import numpy as np
import pytest

from receiver import Denoised, DenseOperator, SparseGroupLasso, amp, solve, state_evolution
from receiver.arrays import complex_normal, covariance, energy, mix_antennas
from receiver.solvers import SOLVERS


def decibels(estimate, x):
    return 10 * np.log10(energy(estimate - x).sum() / energy(x).sum())


def test_amp_ista_and_fista_meet_at_the_minimum_of_the_sgl_objective(rng, sparse_cell):
    batch, denoiser = sparse_cell(150, 25, 10, 8, 4, snr_db=5).frames(rng, 1), SparseGroupLasso(1.0, 0.2)
    matrix, y = batch.operator.dense(0), batch.y[0, :, 0]
    found = {name: solve(SOLVERS[name], batch.operator, batch.y, denoiser, 800, 0) for name in ("amp", "ista", "fista")}
    assert decibels(found["ista"].x, found["amp"].x) < -60
    assert decibels(found["fista"].x, found["amp"].x) < -60

    # The optimality conditions of (22), with penalties λ(1 − b).
    noise = covariance(found["amp"].z)
    b = denoiser(found["amp"].r, noise).jacobian.real.item() * 250 / 150
    element, group = np.sqrt(noise.real.item()) * (1 - b) * np.array([1.0, 0.2 * 10**0.5])
    x = found["amp"].x[0, ..., 0]
    pull = (matrix.conj().T @ (y - matrix @ x.ravel())).reshape(x.shape)
    used = x.any(axis=1)
    expected = element * np.sign(x[used]) + group * x[used] / np.linalg.norm(x[used], axis=1, keepdims=True)
    np.testing.assert_allclose(pull[used][x[used] != 0], expected[x[used] != 0], atol=1e-3 * element)
    assert (np.abs(pull[used][x[used] == 0]) <= element).all()
    assert (np.linalg.norm(np.maximum(np.abs(pull[~used]) - element, 0), axis=1) <= group).all()


class Mixer:
    """A linear denoiser that mixes the antennas, with a Jacobian that is not symmetric."""

    separable, period = True, 1

    def __init__(self, matrix, stated):
        self.matrix, self.stated = matrix, stated

    def __call__(self, r, covariance, iteration):
        return Denoised(mix_antennas(r, self.matrix[None]), np.repeat(self.stated[None], len(r), axis=0))


def test_the_matrix_onsager_term_has_the_right_transpose(rng, sparse_cell):
    cell = sparse_cell(400, 200, 2, 200, 2, snr_db=-10, antennas=2, correlation=0.9j)
    matrix = np.array([[0.35, -0.4j], [0.2j, 0.3]], np.complex64)
    predicted = 10 * np.log10(state_evolution(Mixer(matrix, matrix), cell, 8)[0][-1])
    batch = cell.frames(rng, 20)
    right, wrong = (solve(amp, batch.operator, batch.y, Mixer(matrix, m), 8, 0).x for m in (matrix, matrix.T))
    assert decibels(right, batch.x) == pytest.approx(predicted, abs=0.15)
    assert decibels(wrong, batch.x) > predicted + 1


def test_a_frame_that_blows_up_is_reported_and_estimates_nothing(rng, sparse_cell):
    batch = sparse_cell(128, 64, 20, 5).frames(rng)
    solution = solve(amp, batch.operator, batch.y, SparseGroupLasso(0.3))
    assert solution.diverged.all() and not solution.x.any()


def test_stopping_early_changes_the_error_little(sparse_cell):
    cell, errors = sparse_cell(600, 10, 100, 6, 50, snr_db=15, unit=True), []
    for options in ({}, {"tolerance": 0}):
        batch = cell.frames(np.random.default_rng(0), 20)
        solution = solve(amp, batch.operator, batch.y, SparseGroupLasso(0.8, 0.2, 5), 100, **options)
        assert (solution.iterations % 5 == 0).all() and (solution.iterations.mean() < 80) == (not options)
        errors.append(decibels(solution.x, batch.x))
    assert errors[0] == pytest.approx(errors[1], abs=0.05)


def test_vamp_recovers_through_an_ill_conditioned_matrix(rng, sparse_cell):
    x = sparse_cell(200, 50, 8, 8, 3).frames(rng).x
    left, _, right = np.linalg.svd(complex_normal(rng, 200, 400), full_matrices=False)
    matrix = left * np.geomspace(1, 1e-2, 200) @ right
    operator = DenseOperator(matrix * 20 / np.linalg.norm(matrix), 8)
    y = operator.forward(x) + 1e-3 * complex_normal(rng, 5, 200, 1)
    errors = {name: decibels(solve(SOLVERS[name], operator, y, SparseGroupLasso(1.2)).x, x) for name in ("amp", "vamp")}
    assert errors["vamp"] < min(-25, errors["amp"] - 10)


@pytest.mark.parametrize("name", SOLVERS)
def test_silence_gives_zeros(rng, sparse_cell, name):
    batch = sparse_cell(32, 8, 4, 1).frames(rng)
    solution = solve(SOLVERS[name], batch.operator, 0 * batch.y, SparseGroupLasso(1, 0.1))
    assert not solution.x.any() and not solution.diverged.any()


def test_frames_that_start_to_oscillate_are_damped_and_the_others_are_not(sparse_cell):
    """LASSO's best threshold near the phase transition leaves a short frame little margin."""

    def run(name):
        batch = sparse_cell(120, 10, 20, 6, 9, 40, unit=True).frames(np.random.default_rng(0), 300)
        solution = solve(SOLVERS[name], batch.operator, batch.y, SparseGroupLasso(0.7), 200)
        return solution.diverged, energy(solution.x - batch.x)

    (diverged, errors), (plain_diverged, plain_errors) = run("amp"), run("plain-amp")
    assert not diverged.any() and plain_diverged.sum() >= 2
    assert errors.mean() < 0.7 * plain_errors.mean() and np.mean(errors == plain_errors) > 0.5
