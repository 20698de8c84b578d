import numpy as np
import pytest
from scipy.special import j0

from otfs_sim.link.channels.profile import PROFILES
from otfs_sim.link.fading import draw_paths

# RMS delay spreads in ns: the standards' own figures, and what the normalised profiles are scaled to below.
SPREADS = {"EPA": 43, "EVA": 357, "ETU": 991, "Veh-A": 370, "TDLA30": 30, "TDLB100": 100, "TDLC300": 300}


def draw(rng, link, users, antennas=1):
    return draw_paths(rng, link.settings, np.ones(users), antennas)


def test_there_are_sixteen_profiles_with_sources():
    assert len(PROFILES) == 16
    assert all(profile.source.startswith(("3GPP", "Rec. ITU")) for profile in PROFILES.values())


@pytest.mark.parametrize("name", PROFILES)
def test_a_profile_has_unit_power_and_its_delay_spread(rng, link, name):
    scale = {} if name in SPREADS else {"channel.delay_spread_ns": 200}
    paths = draw(rng, link({"channel.model": name, **scale}), 20_000)
    powers, delays_ns = np.mean(np.abs(paths.gains[:, :, 0, 0]) ** 2, axis=0), paths.delays[0] / 0.96e-3
    assert powers.sum() == pytest.approx(1, abs=0.02)
    spread = np.sqrt(np.cov(delays_ns, aweights=powers, ddof=0))
    assert spread == pytest.approx(SPREADS.get(name, 200), rel=0.03)


def test_an_own_profile(rng, link):
    paths = draw(rng, link({"channel.model": {"delays_ns": [0, 2000], "powers_db": [10, 0]}}), 20_000)
    np.testing.assert_allclose(paths.delays[0], [0, 1.92])
    np.testing.assert_allclose(np.mean(np.abs(paths.gains) ** 2, axis=0).ravel(), [10 / 11, 1 / 11], rtol=0.03)


def test_the_line_of_sight_makes_the_first_tap_rician(rng, link):
    paths = draw(rng, link({"channel.model": "TDL-D", "channel.rays_per_tap": 3}), 20_000)
    power = np.abs(paths.gains[:, paths.delays[0] == 0].sum(axis=(1, 2))) ** 2
    factor = 10**1.33  # TR 38.901 gives K = 13.3 dB
    assert power.var() / power.mean() ** 2 == pytest.approx((1 + 2 * factor) / (1 + factor) ** 2, rel=0.05)


def test_many_rays_fade_as_jakes_says(rng, link, train):
    paths = draw(rng, link({**train, "channel.rays_per_tap": 20}), 4000)
    lags = np.linspace(0, 1, 9)  # in frames
    fading = np.einsum("utr,utrq->utq", paths.gains[..., 0], np.exp(2j * np.pi * paths.dopplers[..., None] * lags))
    correlation = (fading * fading[..., :1].conj()).sum(axis=1).mean(axis=0)
    np.testing.assert_allclose(correlation, j0(2 * np.pi * 1853.1 / 937.5 * lags), atol=0.04)


def test_users_fill_the_disc(rng, link, train):
    metres = draw(rng, link(train), 20_000).delays[:, 0] / 0.96e6 * 299_792_458 / 2
    assert metres.max() == pytest.approx(500, rel=1e-3)
    assert np.mean(metres < 250) == pytest.approx(1 / 4, abs=0.01)


def test_offsets_are_common_to_a_user_and_reach_the_spans(rng, link):
    shifted = link({"channel.model": "EVA", "channel.delay_offset_us": 5, "channel.doppler_offset_hz": 1875})
    paths = draw(rng, shifted, 5000)
    assert np.ptp(paths.dopplers, axis=1).max() == 0
    np.testing.assert_allclose(np.ptp(paths.delays, axis=1), 2.51 * 0.96)
    np.testing.assert_allclose([paths.dopplers.min(), paths.dopplers.max()], [-2, 2], atol=0.01)
    assert paths.delays.max() == pytest.approx(7.51 * 0.96, abs=0.01)
    assert shifted.window[:2] == pytest.approx((7.51 * 0.96, 2))


def test_antennas_are_correlated_exponentially(rng, link):
    gains = draw(rng, link({"link.antennas": 3, "link.antenna_correlation": 0.8}), 10_000, 3).gains.reshape(-1, 3)
    expected = [[1, 0.8, 0.64], [0.8, 1, 0.8], [0.64, 0.8, 1]]
    np.testing.assert_allclose(gains.T @ gains.conj() / 10_000, expected, atol=0.02)


def test_grid_paths_take_distinct_bins(rng, link):
    paths = draw(rng, link({"channel.paths": 40, "channel.gains": "unit-modulus"}), 1)
    bins = sorted(zip(paths.delays[0], paths.dopplers[0, :, 0], strict=True))
    assert bins == [(delay, doppler) for delay in range(8) for doppler in range(-2, 3)]
    np.testing.assert_allclose(np.abs(paths.gains) ** 2, 1 / 40, rtol=1e-5)


@pytest.mark.parametrize("rays", [1, 3])
def test_a_line_of_sight_does_not_fade_at_correlated_antennas(rng, link, rays):
    keys = {"channel.model": "TDL-D", "channel.rays_per_tap": rays, "link.antennas": 3, "link.antenna_correlation": 0.7}
    direct = draw(rng, link(keys), 10_000, 3).gains[:, -1, 0]
    np.testing.assert_allclose(np.abs(direct) ** 2, 0.888, atol=1e-3)
    expected = 0.888 * np.array([[1, 0.7, 0.49], [0.7, 1, 0.7], [0.49, 0.7, 1]])
    np.testing.assert_allclose(direct.T @ direct.conj() / 10_000, expected, atol=0.02)


def test_unit_modulus_gains_stay_so_at_correlated_antennas(rng, link):
    keys = {"channel.gains": "unit-modulus", "link.antennas": 4, "link.antenna_correlation": 0.9}
    np.testing.assert_allclose(np.abs(draw(rng, link(keys), 100, 4).gains), 0.5, rtol=1e-4)


@pytest.mark.parametrize("name", [name for name in PROFILES if PROFILES[name].los is not None])
def test_a_line_of_sight_has_seven_tenths_of_the_largest_doppler(rng, link, name):
    paths = draw(rng, link({"channel.model": name, "channel.speed_kmh": 500}), 100)
    np.testing.assert_allclose(paths.dopplers[:, -1] * 937.5, 0.7 * 1853.1, rtol=1e-4)
    assert paths.dopplers[:, 0].min() < 0
