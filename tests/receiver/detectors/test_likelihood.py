import numpy as np
import pytest
from scipy.optimize import minimize

from receiver import prepare
from receiver.arrays import complex_normal, energy
from receiver.detectors.dictionary import ChannelCovariance
from receiver.detectors.likelihood import LikelihoodOptions, MaximumLikelihood
from receiver.operators.dense import DenseOperator


@pytest.mark.parametrize("tied", [True, False], ids=["covariance-ml", "sbl"])
def test_it_finds_what_a_general_optimiser_does(rng, tied):
    samples, groups, size, antennas = 40, 8, 3, 6
    a = complex_normal(rng, samples, groups * size) / np.float32(samples**0.5)
    profile, axes = np.array([0.6, 0.3, 0.1]), np.linalg.qr(complex_normal(rng, size, size))[0]
    x = axes @ (profile[:, None] ** 0.5 * complex_normal(rng, groups, size, antennas))
    x[4:] = 0
    y = a @ x.reshape(-1, antennas) + 0.15 * complex_normal(rng, samples, antennas)

    def prior(powers):
        return np.kron(np.diag(powers), axes * profile @ axes.conj().T) if tied else np.diag(powers)

    def covariance(unknowns):
        return a @ prior(unknowns[1:]) @ a.conj().T + unknowns[0] * np.eye(samples)

    def cost(unknowns):
        c = covariance(unknowns)
        return antennas * np.linalg.slogdet(c)[1] + np.vdot(y, np.linalg.solve(c, y)).real

    start = np.full(1 + (groups if tied else groups * size), 0.1)
    best = minimize(cost, start, bounds=[(1e-6, None)] * len(start)).x
    expected = prior(best[1:]) @ a.conj().T @ np.linalg.solve(covariance(best), y)

    options = LikelihoodOptions(penalty=0.0, tolerance=0.0, iterations=40)
    detector = MaximumLikelihood(ChannelCovariance(profile, axes) if tied else None, options)
    found = detector.solve(DenseOperator(a, size), y[None].astype(np.complex64))
    assert found.iterations == 40
    assert energy(found.x.reshape(-1, antennas) - expected, 0) < 1e-3 * energy(expected, 0)


def test_many_antennas_find_more_users_than_samples(sparse_cell, rng):
    """The covariance method's known strength. The reference is one power at a time, told the noise."""
    cell = sparse_cell(samples=40, groups=200, size=1, paths=1, users=60, antennas=48)
    batch = cell.frames(rng, 3)
    found = prepare("covariance-ml", {}, cell, 1e-3).detector.detect(batch.operator, batch.y)

    def coordinate_descent(frame):
        columns, y = batch.operator.dense(frame).T.astype(complex), batch.y[frame]
        inverse, powers = np.eye(40, dtype=complex) / cell.noise_power, np.zeros(200)
        for k in np.tile(np.arange(200), 10):
            u = inverse @ columns[k]
            s = np.vdot(columns[k], u).real
            step = max((np.mean(np.abs(u.conj() @ y) ** 2) - s) / s**2, -powers[k])
            powers[k] += step
            inverse -= np.outer(u, u.conj()) * step / (1 + step * s)
        return powers

    def missed(scores):
        return 1 - np.take_along_axis(batch.active, np.argsort(-scores)[:, :60], axis=1).mean()

    assert missed(found.score) <= missed(np.array([coordinate_descent(frame) for frame in range(3)])) + 0.015 < 0.05
