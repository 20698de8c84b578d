import pickle

import numpy as np
import pytest

from otfs_sim.link import Link, Senders
from otfs_sim.reception.bases import grid_basis
from otfs_sim.reception.view import view
from receiver.arrays import energy

SMALL = {"frame.delay_bins": 16, "frame.doppler_bins": 8, "preambles.count": 32, "users.active": 24}
SEED = np.random.SeedSequence(3)


@pytest.mark.parametrize("sensing", ["gaussian", "otfs"])
@pytest.mark.parametrize("meaning", ["user", "total", "coefficient"])
def test_frames_have_the_stated_snr(link, sensing, meaning):
    values = {"link.sensing": sensing, "link.snr_db": 7, "link.snr_per": meaning, "users.power_spread_db": 10}
    cell = link({**SMALL, **values, "link.antennas": 2})
    frames = cell.draw(SEED, 500)
    total, coefficient = (
        np.mean(np.abs(each) ** 2)
        for each in (frames.signal, frames.coefficients(grid_basis(cell.settings.frame, cell.window)))
    )
    signal = {"user": total / 24, "total": total, "coefficient": coefficient}[meaning]
    assert 10 * np.log10(signal / np.mean(np.abs(frames.y - frames.signal) ** 2)) == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize("sensing", ["gaussian", "otfs"])
def test_the_operator_explains_frames_on_the_grid(point, sensing):
    here = point(
        {**SMALL, "link.sensing": sensing, "link.snr_db": np.inf, "link.antennas": 2, "users.choice": "random"}
    )
    seen = view(Link(here.link), here.detectors[0], here.detection)
    frames = seen.link.block(1, 0)
    np.testing.assert_allclose(seen.operator(frames).forward(frames.coefficients(seen.basis)), frames.y, atol=1e-4)


def test_frames_depend_on_seed_and_block_alone(link):
    cell = link(SMALL)
    first = cell.block(1, 0)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(cell)).block(1, 0).y, first.y)
    np.testing.assert_array_equal(cell.draw(first.seed, cell.block_size).y, first.y)
    rows = np.concatenate([first.y, cell.block(1, 1).y, cell.block(2, 0).y])[:, 0, 0]
    assert len(set(rows)) == len(rows)
    np.testing.assert_array_equal(link({**SMALL, "link.snr_db": 9}).block(1, 0).signal, first.signal)


@pytest.mark.parametrize("arrivals", ["fixed", "poisson"])
def test_the_cell_describes_colliding_users(point, rng, arrivals):
    here = point({**SMALL, "users.choice": "random", "users.arrivals": arrivals, "channel.gains": "unit-modulus"})
    seen = view(Link(here.link), here.detectors[0], here.detection)
    frames = seen.link.draw(SEED, 1500)
    assert np.bincount(frames.senders.frame).var() == pytest.approx(24 * (arrivals == "poisson"), rel=0.12)
    assert frames.active.sum(axis=1).mean() == pytest.approx(seen.cell.load, rel=0.01)
    drawn, real = energy(seen.cell.draw(rng, 25_000)), energy(frames.channels(seen.basis))
    assert (drawn.mean(), drawn.std()) == pytest.approx((real.mean(), real.std()), rel=0.03)


def test_powers_are_uniform_in_decibels(link):
    powers = link({**SMALL, "users.power_spread_db": 30}).draw(SEED, 1000).senders.power
    assert powers.mean() == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(np.diff(np.quantile(10 * np.log10(powers), [0, 1 / 3, 2 / 3, 1])), 10, atol=0.3)


def test_given_senders_replace_the_scenarios(link):
    cell = link({**SMALL, "link.sensing": "otfs", "channel.paths": 1, "channel.gains": "unit-modulus"})
    frames = cell.draw(SEED, 3, Senders(np.array([2, 0]), np.array([5, 9]), np.array([100.0, 1.0])))
    assert np.argwhere(frames.active).tolist() == [[0, 9], [2, 5]]
    np.testing.assert_allclose(energy(frames.signal), [1, 0, 100], rtol=1e-4)
    np.testing.assert_allclose(
        energy(frames.channels(grid_basis(cell.settings.frame, cell.window))), [1, 100], rtol=1e-4
    )


def test_calibration_frames_are_not_the_scored_ones(point):
    here = point(SMALL)
    seen = view(Link(here.link), here.detectors[0], here.detection)
    scored = np.concatenate([seen.link.block(seed, 0).y for seed in range(3)])
    assert not np.isin(seen.cell.frames(np.random.default_rng(1)).y, scored).any()
