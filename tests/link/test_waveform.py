import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otfs_sim.link.paths import Paths, propagate
from otfs_sim.link.waveforms.otfs import demodulate, modulate
from receiver.arrays import complex_normal


def one_path(delay, doppler):
    return Paths(np.array([[delay]]), np.array([[[doppler]]]), np.ones((1, 1, 1, 1), np.complex64))


def chain(grid, paths):
    return demodulate(propagate(np.fft.fft(modulate(grid), norm="ortho")[None], paths)[:, 0], len(grid))


def test_modulation_follows_its_definition(rng):
    grid = complex_normal(rng, 5, 3)
    expected = [
        sum(grid[delay, k] * np.exp(2j * np.pi * k * symbol / 3) for k in range(3)) / np.sqrt(3)
        for symbol in range(3)
        for delay in range(5)
    ]
    np.testing.assert_allclose(modulate(grid), expected, atol=1e-6)
    np.testing.assert_allclose(demodulate(modulate(grid), 5), grid, atol=1e-6)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 7), st.integers(1, 6), st.integers(0, 99))
def test_the_chain_is_a_twisted_convolution(rows, columns, seed):
    rng = np.random.default_rng(seed)
    grid, gains = complex_normal(rng, rows, columns), complex_normal(rng, 3)
    delays, dopplers = rng.integers(rows, size=3), rng.integers(-columns, columns, size=3)
    expected = np.zeros((rows, columns), complex)
    for row, column in itertools.product(range(rows), range(columns)):
        for gain, delay, doppler in zip(gains, delays, dopplers, strict=True):
            wraps, source = divmod(row - delay, rows)  # the grid is periodic in delay only up to a phase
            turns = doppler * (row - delay) / (rows * columns) + wraps * (column - doppler) / columns
            expected[row, column] += gain * np.exp(2j * np.pi * turns) * grid[source, (column - doppler) % columns]
    paths = Paths(delays[None], dopplers[None, :, None], gains[None, :, None, None])
    np.testing.assert_allclose(chain(grid, paths), expected, atol=2e-5)


@pytest.mark.parametrize("doppler", [0, 1, -1])
def test_a_pilot_moves_with_the_doppler(doppler):
    grid = np.zeros((8, 6), np.complex64)
    grid[2, 3] = 1
    np.testing.assert_allclose(np.abs(chain(grid, one_path(0, doppler))), np.roll(grid.real, doppler, 1), atol=1e-6)


@pytest.mark.parametrize("samples", [24, 35])
@pytest.mark.parametrize(("delay", "doppler"), list(itertools.product([0, 0.25, 0.5], repeat=2)))
def test_a_fractional_path_keeps_its_energy(rng, channel_matrix, samples, delay, doppler):
    waveform, paths = complex_normal(rng, samples), one_path(2 + delay, doppler - 1)
    y = propagate(np.fft.fft(waveform, norm="ortho")[None], paths)[:, 0]
    np.testing.assert_allclose(y, channel_matrix(paths, 0, samples) @ waveform, atol=1e-5)
    assert np.linalg.norm(y) == pytest.approx(np.linalg.norm(waveform), rel=1e-5)
