import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import kstest

from otfs_sim.link.users import Users, fixed_devices, mean_power

CELL = {
    "frame.delay_bins": 16,
    "frame.doppler_bins": 2,
    "channel.model": "AWGN",
    "channel.cell_radius_m": 500,
    "users.path_loss_exponent": 3.76,
    "users.active": 200,
}


def received(link, frames=25):
    """Each user's distance by its delay, and its gain in dB by its one path."""
    paths = link.draw(np.random.SeedSequence(3), frames).paths
    return paths.delays[:, 0] / 0.24e6 * 299_792_458 / 2, 20 * np.log10(np.abs(paths.gains[:, 0, 0, 0]))


@pytest.mark.parametrize("control", [0, 0.6, 1])
def test_the_place_that_delays_a_user_gives_its_loss(link, control):
    metres, gains_db = received(link(CELL | {"users.power_control": control}))
    np.testing.assert_allclose(gains_db, (1 - control) * 37.6 * np.log10(500 / metres), atol=1e-3)
    assert metres.min() >= 35
    assert kstest((metres**2 - 35**2) / (500**2 - 35**2), "uniform").pvalue > 0.01


def test_shadowing_is_gaussian_in_db_and_power_control_takes_its_share(link):
    metres, gains_db = received(link(CELL | {"users.shadowing_db": 8, "users.power_control": 0.25}))
    shadows = gains_db - 0.75 * 37.6 * np.log10(500 / metres)
    assert kstest(shadows / 6, "norm").pvalue > 0.01
    assert abs(np.corrcoef(shadows, metres)[0, 1]) < 0.05


def test_fixed_devices_keep_their_place_and_follow_the_law(link):
    made = link(CELL | {"detection.known_gains": True, "users.shadowing_db": 8, "preambles.count": 400})
    frames, devices = made.draw(np.random.SeedSequence(3), 3), fixed_devices(made.settings.users, 400, 500)
    np.testing.assert_allclose(np.abs(frames.paths.gains.ravel()) ** 2, devices.power[frames.senders.preamble], 1e-4)
    shadows = 10 * np.log10(devices.power) - 37.6 * np.log10(500 / devices.distance_m)
    assert kstest(shadows / 8, "norm").statistic < 0.01


@settings(max_examples=25, deadline=None)
@given(st.sampled_from([2.0, 3.0, 4.0]), st.sampled_from([0.0, 0.5, 1.0]), st.floats(0, 10))
def test_the_mean_power_is_its_integral(exponent, control, shadowing):
    users = Users(path_loss_exponent=exponent, power_control=control, shadowing_db=shadowing)
    loss = quad(lambda d: (500 / d) ** (exponent * (1 - control)) * 2 * d / (500**2 - 35**2), 35, 500)[0]
    shade = quad(lambda z: 10 ** ((1 - control) * shadowing * z / 10) * np.exp(-z * z / 2), -12, 15)[0]
    assert mean_power(users, 500) == pytest.approx(loss * shade / np.sqrt(2 * np.pi), rel=1e-5)
