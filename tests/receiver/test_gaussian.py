import numpy as np
import pytest

from receiver import DenseOperator, GaussianOperator, SparseGroupLasso, amp, solve
from receiver.arrays import complex_normal, energy
from receiver.operators import gaussian
from receiver.operators.gaussian import gaussian_image
from receiver.solvers import fista, loop


def seeds(count):
    return np.random.SeedSequence(3).spawn(count)


def test_complex_normal_has_gaussian_moments_and_tail(rng):
    draws = complex_normal(rng, 10**6)
    power = np.abs(draws) ** 2
    assert abs(draws.mean()) < 4e-3 and abs((draws**2).mean()) < 6e-3
    assert power.mean() == pytest.approx(1, abs=4e-3)
    assert (power > 7).mean() == pytest.approx(np.exp(-7), rel=0.15)


@pytest.mark.parametrize("antennas", [1, 3])
def test_completing_the_matrix_keeps_every_product_seen(rng, antennas):
    x = complex_normal(rng, 2, 30, 10, antennas)
    x[1, ..., -1] = 0  # a dependent column
    image = gaussian_image(rng, x, 200)
    operator = GaussianOperator.draw(seeds(2), (200, 30, 10), x, image)
    z = complex_normal(rng, 2, 200, antennas)
    r = operator.adjoint(z)
    back = operator.forward(r)
    for frame in range(2):
        matrix = operator.dense(frame)
        np.testing.assert_allclose(matrix @ x[frame].reshape(300, -1), image[frame], atol=1e-4)
        np.testing.assert_allclose(matrix.conj().T @ z[frame], r[frame].reshape(300, -1), atol=1e-4)
        np.testing.assert_allclose(matrix @ r[frame].reshape(300, -1), back[frame], atol=1e-4)


def test_a_matrix_probed_adaptively_is_still_iid(rng):
    operator = GaussianOperator.draw(seeds(400), (40, 80, 1))
    z = complex_normal(rng, 400, 40, 1)
    for _ in range(5):
        z = operator.forward(operator.adjoint(z))
    spectra = np.array([np.linalg.svd(operator.dense(frame), compute_uv=False) ** 2 for frame in range(400)])
    # Moments of a complex Wishart matrix with N/L = 2: 2, 2·3, and 2·11 + 2/L².
    for order, moment in [(1, 2), (2, 6), (3, 22)]:
        assert (spectra**order).mean() == pytest.approx(moment, rel=0.004 * order)


def test_amp_has_the_same_error_on_lazy_and_dense_matrices(rng, sparse_cell):
    cell, denoiser, count = sparse_cell(100, 25, 8, users=6, paths=3), SparseGroupLasso(1.1, 0.1), 600
    batch = cell.frames(rng, count)
    lazy = energy(solve(amp, batch.operator, batch.y, denoiser, 8, 0).x - batch.x)
    dense = []
    for x in batch.x[:, None]:
        operator = DenseOperator(complex_normal(rng, 100, 200) / 10, 8, iid=True)
        y = operator.forward(x) + cell.noise_power**0.5 * complex_normal(rng, 1, 100, 1)
        dense.append(energy(solve(amp, operator, y, denoiser, 8, 0).x - x)[0])
    assert abs(lazy.mean() - np.mean(dense)) < 3.5 * lazy.std() * (2 / count) ** 0.5
    assert lazy.std() == pytest.approx(np.std(dense), rel=0.2)


@pytest.mark.parametrize(("solver", "snr_db", "antennas"), [(amp, 10, 1), (amp, 40, 1), (amp, 10, 2), (fista, 10, 1)])
def test_a_long_run_ends_as_it_does_on_the_entries(rng, sparse_cell, solver, snr_db, antennas):
    """What is left out of the products moves no frame's error by a fiftieth of a dB."""
    batch = sparse_cell(600, 10, 100, 6, 50, snr_db, antennas, unit=True).frames(rng, 3)
    denoiser = SparseGroupLasso(0.8, 0.2, 5)
    lazy = solve(solver, batch.operator, batch.y, denoiser, 200, 0).x
    for frame, (y, x) in enumerate(zip(batch.y, batch.x, strict=True)):
        exact = solve(solver, DenseOperator(batch.operator.dense(frame), 100, iid=True), y[None], denoiser, 200, 0).x
        assert energy(lazy[frame] - x, 0) == pytest.approx(energy(exact[0] - x, 0), rel=0.0046)


@pytest.mark.parametrize(("solver", "snr_db"), [(amp, 0), (amp, 20), (amp, 40), (amp, 70), (fista, 20)])
def test_every_product_of_a_long_run_is_the_completed_matrixs(rng, sparse_cell, monkeypatch, solver, snr_db):
    """One sweep leaves the bases slightly skew, which must not show."""
    cell, seen, apply = sparse_cell(600, 10, 100, 6, 50, snr_db, unit=True), [], gaussian._Matrix.apply

    def noted(matrix, vectors, adjoint, out):
        apply(matrix, vectors, adjoint, out)
        seen.append((vectors[0].copy(), adjoint, out[0].copy()))

    monkeypatch.setattr(gaussian._Matrix, "apply", noted)
    batch = cell.frames(rng, 1)
    solve(solver, batch.operator, batch.y, SparseGroupLasso(0.8, 0.2, 5), 200, 0)
    matrix = batch.operator.dense(0)
    for vector, adjoint, image in seen:
        error = (vector @ matrix.conj() if adjoint else matrix @ vector) - image
        power = energy(vector, 0) / 600
        allowed = np.clip(1e-3 * cell.noise_power, 4e-12 * power, 1e-4 * power)  # the least is rounding
        assert np.mean(np.abs(error) ** 2) <= 2 * allowed  # A stretches what is left out, by N/L on average


def test_splitting_a_batch_changes_no_frame(sparse_cell, monkeypatch):
    def run(cache):
        monkeypatch.setattr(loop, "CACHE", cache)
        batch, sizes = sparse_cell(100, 25, 8, users=6, paths=3).frames(np.random.default_rng(1), 7), set()
        watch = lambda iteration, frames, x: sizes.add((iteration, len(frames)))  # noqa: E731
        return solve(amp, batch.operator, batch.y, SparseGroupLasso(1.1, 0.1, 2), watch=watch), sizes

    (whole, together), (split, apart) = run(2**40), run(2**15)
    assert (4, 7) in together and (4, 7) not in apart
    np.testing.assert_array_equal(whole.iterations, split.iterations)
    np.testing.assert_allclose(whole.x, split.x, atol=1e-5)


@pytest.mark.parametrize("noise_power", [0, 1e-8, 1e-5, 1])
def test_what_is_left_out_of_a_product_is_lost_in_the_noise(rng, noise_power):
    operator = GaussianOperator.draw(seeds(1), (400, 80, 10), noise_power=noise_power)
    start, *others = complex_normal(rng, 26, 1, 80, 10, 1, scale=800**-0.5)
    vectors = [start, *(start + size * other for size, other in zip(np.geomspace(1e-5, 1, 25), others, strict=True))]
    images = [operator.forward(vector).ravel() for vector in vectors]
    errors = np.linalg.norm(np.reshape(vectors, (26, -1)) @ operator.dense(0).T - images, axis=1)
    allowed = min(10 ** (-30 / 20) * (400 * noise_power) ** 0.5, 10 ** (-40 / 20))
    assert allowed / 4 <= errors.max() <= 1.1 * allowed + 3e-6
