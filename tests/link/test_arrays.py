import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import jv

from otfs_sim.link.channels.clusters import CLUSTERS
from otfs_sim.link.fading import draw_paths
from receiver.errors import InputError
from receiver.geometry import AntennaArray

LINE = {"link.array": "line", "link.antennas": 8}


def draw(rng, link, users):
    return draw_paths(rng, link.settings, np.ones(users), link.settings.link.antennas)


def spatial_covariance(paths):
    gains = paths.gains.reshape(-1, paths.gains.shape[-1])
    return gains.T @ gains.conj() / len(paths)


def bessel_series(lags, sector_deg, spread_deg):
    """E exp(jπ·lag·sin φ) = Σ_n J_n(π·lag) E exp(jnφ), for φ uniform plus Gaussian."""
    n = np.arange(-60, 61)
    moments = np.sinc(n * sector_deg / 360) * np.exp(-((n * np.radians(spread_deg)) ** 2) / 2)
    return jv(n, np.pi * lags[..., None]) @ moments


@pytest.mark.parametrize("model", ["grid", "Veh-A", "TDL-D"])
@pytest.mark.parametrize(("sector", "spread"), [(120, 8), (0, 8), (30, 0), (360, 20)])
def test_a_line_has_the_covariance_of_its_closed_form(rng, link, model, sector, spread):
    keys = LINE | {"channel.model": model, "channel.sector_deg": sector, "channel.angle_spread_deg": spread}
    lags = np.subtract.outer(np.arange(8), np.arange(8))
    found = spatial_covariance(draw(rng, link(keys), 15_000))
    np.testing.assert_allclose(found, bessel_series(lags, sector, spread), atol=0.03)


def test_a_planar_array_has_the_covariance_of_its_integral(rng, link):
    keys = {"link.array": "planar", "link.antennas": 6, "channel.model": "EVA", "channel.elevation_spread_deg": 15}
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    up, (rows, columns) = np.radians(15) * nodes, np.divmod(np.arange(6), 3)
    across, above = (np.subtract.outer(index, index)[..., None] for index in (columns, rows))
    expected = (bessel_series(across * np.cos(up), 120, 8) * np.exp(1j * np.pi * above * np.sin(up))) @ weights
    np.testing.assert_allclose(spatial_covariance(draw(rng, link(keys), 15_000)), expected / weights.sum(), atol=0.03)


def test_a_path_has_one_gain_and_one_direction(rng, link):
    paths = draw(rng, link(LINE | {"channel.model": "EVA"}), 5)
    turns = np.exp(1j * np.pi * np.arange(8) * np.sin(np.radians(paths.angles[..., :1])))
    np.testing.assert_allclose(paths.gains, paths.gains[..., :1] * turns, atol=1e-5)


@given(st.floats(-80, 80), st.floats(-80, 80))
def test_angles_come_back_from_a_steering_vector(azimuth, elevation):
    steering = AntennaArray(2, 2).steering(azimuth, elevation)
    found = AntennaArray.angles(np.angle(steering[1:3]).astype(float) / np.pi)
    assert found == pytest.approx((azimuth, elevation), abs=0.05)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (3, 4), (4, 1)])
def test_beams_are_orthonormal(shape):
    beams = AntennaArray(*shape).beams()
    np.testing.assert_allclose(beams @ beams.conj().T, np.eye(len(beams)), atol=1e-5)


@pytest.mark.parametrize("name", CLUSTERS)
def test_a_cdl_has_its_delay_and_angle_spreads_about_the_user(rng, link, name):
    keys = LINE | {"channel.model": name, "channel.delay_spread_ns": 300, "channel.angle_spread_deg": 10}
    paths = draw(rng, link(keys), 600)
    powers = np.abs(paths.gains[..., 0]) ** 2
    assert powers.shape[1:] == (len(CLUSTERS[name].delays), 20)
    np.testing.assert_allclose(powers.sum(axis=(1, 2)), 1, rtol=1e-4)
    spread_ns = np.sqrt(np.cov(paths.delays[0] / 0.96e-3, aweights=powers[0].sum(axis=1), ddof=0))
    assert spread_ns == pytest.approx(300, rel=0.01)
    means = np.sum(powers * paths.angles[..., 0], axis=(1, 2))
    spreads = np.sqrt(np.sum(powers * (paths.angles[..., 0] - means[:, None, None]) ** 2, axis=(1, 2)))
    np.testing.assert_allclose(spreads, 10, rtol=1e-3)
    assert (means.min(), means.max()) == pytest.approx((-60, 60), abs=1.5)


def test_a_clusters_rays_have_the_tables_spreads():
    rays = CLUSTERS["CDL-B"].rays_deg
    np.testing.assert_allclose(rays.std(axis=2), np.tile([[10], [3], [22], [7]], 23), rtol=1e-3)


def test_a_cdls_line_of_sight_is_one_ray_with_the_tables_k_factor(rng, link):
    powers = np.abs(draw(rng, link({"channel.model": "CDL-D"}), 1).gains[0, ..., 0]) ** 2
    assert np.count_nonzero(powers[-1]) == 1
    assert 10 * np.log10(powers[-1, 0] / powers[0].sum()) == pytest.approx(13.3, abs=0.01)


def test_a_cdls_dopplers_follow_its_arrivals(rng, link):
    paths = draw(rng, link({"channel.model": "CDL-D", "channel.max_doppler_hz": 937.5}), 2000)
    direct = paths.dopplers[:, -1, 0]  # it arrives from a zenith of 81.5°, and the user heads anywhere
    assert np.abs(direct).max() == pytest.approx(np.sin(np.radians(81.5)), abs=1e-3)
    assert np.mean(direct**2) == pytest.approx(np.sin(np.radians(81.5)) ** 2 / 2, abs=0.03)
    assert np.corrcoef(direct, paths.dopplers[:, 0].mean(axis=1))[0, 1] > 0.999  # the first cluster surrounds it


def test_awgn_is_one_steady_path_with_the_stated_errors(rng, link):
    keys = {"channel.model": "AWGN", "channel.frequency_error_hz": -468.75, "channel.min_delay_us": 2.5}
    made = link(keys | {"link.antennas": 2})
    paths = draw(rng, made, 100)
    np.testing.assert_allclose(np.abs(paths.gains), np.ones((100, 1, 1, 2)), rtol=1e-5)
    np.testing.assert_allclose([paths.delays.ravel(), paths.dopplers.ravel()], [[2.4] * 100, [-0.5] * 100])
    assert made.window[:2] == pytest.approx((2.4, 0.5))


def test_the_largest_doppler_stands_for_the_speed(link, train):
    by_speed = link(train)
    keys = {key: value for key, value in train.items() if key != "channel.speed_kmh"}
    by_doppler = link(keys | {"channel.max_doppler_hz": 500 / 3.6 * 4e9 / 299_792_458})
    np.testing.assert_allclose(by_doppler.block(1, 0).y, by_speed.block(1, 0).y, atol=1e-5)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"channel.speed_kmh": 3, "channel.max_doppler_hz": 5}, "keep one"),
        ({"channel.sector_deg": 60}, "channel.sector_deg needs link.array"),
        (LINE | {"link.array_rows": 2}, "link.array_rows needs"),
        (LINE | {"link.antenna_correlation": 0.5}, "link.antenna_correlation does not go"),
        ({"link.array": "planar", "link.antennas": 7}, "equal rows"),
        ({"channel.model": "CDL-A", "channel.rays_per_tap": 2}, "20 rays"),
        ({"users.path_loss_exponent": 3}, "needs a cell"),
        ({"users.power_control": 0.5}, "users.power_control needs"),
        ({"users.shadowing_db": 4, "link.snr_per": "total"}, "cell's edge"),
        ({"detection.known_gains": True, "users.choice": "random"}, "its own device"),
    ],
)
def test_contradictions_are_refused(link, keys, named):
    with pytest.raises(InputError, match=named):
        link({"channel.model": "EVA"} | keys)
