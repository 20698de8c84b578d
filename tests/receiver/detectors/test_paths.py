import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otfs_sim.link import Link
from otfs_sim.link.paths import Paths
from otfs_sim.reception.view import view
from receiver.arrays import complex_normal, energy
from receiver.denoisers.paths.denoiser import FewPaths
from receiver.denoisers.paths.mesh import Mesh
from receiver.detectors.preparation import prepare
from receiver.errors import InputError

SMALL = {
    "frame.delay_bins": 16,
    "frame.doppler_bins": 8,
    "preambles.count": 96,
    "users.active": 8,
    "channel.model": "Veh-A",
    "channel.speed_kmh": 500,
    "channel.cell_radius_m": 500,
    "detection.false_alarm": 0.02,
}
LINE = {"link.array": "line", "link.antennas": 4}
PLANAR = {"link.array": "planar", "link.antennas": 12, "link.array_rows": 3}


@pytest.fixture(scope="module")
def seen(point):
    def build(keys):
        here = point(SMALL | keys, "paths")
        return view(Link(here.link), here.detectors[0], here.detection)

    return build


def rates(records):
    nmse_db = 10 * np.log10(records["error"].sum() / records["energy"].sum())
    return (
        records["misses"].sum() / records["used"].sum(),
        records["false_alarms"].sum() / records["idle"].sum(),
        nmse_db,
    )


def denoiser_of(cell):
    return FewPaths(Mesh.of(cell.dictionary), cell.array, cell.antennas)


@settings(max_examples=20, deadline=None)
@given(st.floats(0, 1), st.floats(-1, 1), st.floats(-60, 60), st.floats(-40, 40))
def test_a_path_is_found_between_the_points_of_the_mesh(seen, late, fast, azimuth, elevation):
    here = seen(PLANAR | {"link.snr_db": 20})
    delay, doppler = late * here.window.delay, fast * here.window.doppler
    gains = 0.5j * here.link.settings.link.geometry.steering(azimuth, elevation)
    x = here.basis.project(Paths(np.array([[delay]]), np.array([[[doppler]]]), gains[None, None, None]))
    (found,) = here.paths(x)
    assert (found["delay_us"] * 0.24, found["doppler_hz"] / 1875) == pytest.approx((delay, doppler), abs=0.01)
    assert (found["azimuth_deg"], found["elevation_deg"]) == pytest.approx((azimuth, elevation), abs=0.3)
    assert found["power"] == pytest.approx(0.25, rel=0.01)


def test_the_dictionary_is_the_basis_of_a_path(seen):
    here = seen({})
    x = here.basis.project(Paths(np.array([[0.7]]), np.array([[[-0.4]]]), np.ones((1, 1, 1, 1), np.complex64)))
    np.testing.assert_allclose(np.abs(here.cell.dictionary(0.7, -0.4)), np.abs(x[0, :, 0]), atol=1e-4)


def test_one_clear_path_costs_what_cramer_and_rao_say(seen, rng):
    cell = seen(LINE | {"channel.model": "AWGN", "link.snr_db": 10}).cell
    x = 20 * cell.draw(rng, 300)[None]
    estimate = denoiser_of(cell)(x + complex_normal(rng, *x.shape), np.eye(4, dtype=np.complex64)[None]).estimate
    # A gain and three real numbers take 2.5 units of noise, out of 4·S. It also allows for paths that are not there.
    assert 2.3 < energy(estimate - x, 2).mean() < 6 < cell.size


@pytest.mark.parametrize("keys", [{}, LINE, {"link.antennas": 3}])
def test_the_jacobian_obeys_steins_lemma_whatever_the_batch(seen, rng, keys):
    cell = seen(keys).cell
    x = np.zeros((4, 600, cell.size, cell.antennas), np.complex64)
    x[:, :150] = 6 * cell.draw(rng, 600).reshape(x[:, :150].shape)
    noise, white = complex_normal(rng, *x.shape), np.tile(np.eye(cell.antennas, dtype=np.complex64), (4, 1, 1))
    denoiser = pickle.loads(pickle.dumps(denoiser_of(cell)))
    estimate, jacobian = denoiser(x + noise, white)
    stein = np.vdot(noise, estimate - x).real / x[..., 0].size
    assert np.trace(jacobian.mean(axis=0)).real == pytest.approx(stein, rel=0.2)
    np.testing.assert_array_equal(denoiser((x + noise)[2:3], white[:1]).estimate, estimate[2:3])
    assert not denoiser(np.zeros_like(x[:1]), white[:1]).estimate.any()


@pytest.mark.parametrize(("detector", "users"), [("paths", 36), ("covariance-ml", 20), ("correlator", 5)])
def test_knowing_the_array_finds_more_users_at_the_same_false_alarms(simulate, detector, users):
    keys = SMALL | {"link.array": "line", "link.antennas": 8, "users.active": users, "link.snr_db": -12}
    frames = 100 if detector == "correlator" else 8
    blind = {f"detectors.{detector}.assume.link.array": "independent"}
    steered, unaware = (rates(simulate(keys | each, frames, detector)[1]) for each in ({}, blind))
    assert steered[0] < unaware[0]
    assert steered[1] < 0.045
    assert steered[2] < unaware[2]


def test_false_alarms_hold_with_sixty_db_between_users(simulate):
    keys = SMALL | LINE | {"users.power_spread_db": 60, "link.snr_db": 45, "users.active": 6}
    misses, false_alarms, nmse_db = rates(simulate(keys, 15, "paths")[1])
    assert false_alarms < 0.035
    assert misses < 0.05
    assert nmse_db < -35


@pytest.mark.parametrize("array", ["independent", "line"])
def test_more_antennas_than_samples_do_no_harm(simulate, array):
    keys = {"frame.doppler_bins": 2, "channel.model": "AWGN", "channel.speed_kmh": 0, "link.snr_db": 20}
    misses, _, nmse_db = rates(simulate(SMALL | keys | {"link.array": array, "link.antennas": 48}, 2, "paths")[1])
    assert misses == 0
    assert nmse_db < -28  # least squares on the true paths gives −34


@pytest.mark.parametrize("detector", ["bayes", "paths"])
def test_known_gains_find_more_users_on_the_same_frames(simulate, detector):
    keys = {"channel.delay_taps": 2, "channel.doppler_taps": 1, "channel.paths": 2, "channel.cell_radius_m": 500}
    keys |= {"users.path_loss_exponent": 3.76, "users.shadowing_db": 8, "users.devices": "fixed", "users.active": 12}
    keys |= {"frame.delay_bins": 8, "preambles.count": 96, "link.snr_db": -9, "detection.false_alarm": 0.02}
    blind, told = (rates(simulate(keys | {"detection.known_gains": k}, 60, detector)[1]) for k in (False, True))
    assert told[0] < 0.95 * blind[0]
    assert told[1] == pytest.approx(0.02, abs=0.008)


def test_channel_samples_bring_their_angles(link, seen, rng, tmp_path):
    narrow = link(SMALL | LINE | {"channel.sector_deg": 0, "channel.angle_spread_deg": 0, "users.active": 60})
    table = narrow.draw(np.random.SeedSequence(1), 2).table()
    table[:, 6] = 30
    np.save(tmp_path / "paths.npy", table)
    x = seen(LINE | {"channel.samples": str(tmp_path / "paths.npy")}).cell.draw(rng, 10)
    np.testing.assert_allclose(x, x[..., :1] * 1j ** np.arange(4), atol=1e-5)


def test_a_bare_matrix_is_refused(sparse_cell):
    with pytest.raises(InputError, match="window"):
        prepare("paths", {}, sparse_cell(), 0.01)
