import numpy as np
import pytest
from scipy.stats import gamma

SMALL = {"frame.delay_bins": 16, "frame.doppler_bins": 8, "preambles.count": 32, "detection.false_alarm": 0.02}
TRAIN = {"channel.model": "Veh-A", "channel.speed_kmh": 500, "users.active": 6, "link.snr_db": -8}


def rates(records):
    total = {name: records[name].sum() for name in records.dtype.names[:5]}
    nmse = records["error"].sum() / records["energy"].sum()
    return total["misses"] / total["used"], total["false_alarms"] / total["idle"], nmse


@pytest.mark.parametrize(("array", "branches", "snr"), [("independent", 2, 4.0), ("line", 1, 8.0)])
def test_one_rayleigh_ray_gives_the_closed_forms(simulate, array, branches, snr):
    keys = {"channel.model": {"delays_ns": [0], "powers_db": [0]}, "link.antennas": 2, "link.array": array}
    keys |= {"users.active": 8, "link.snr_db": 10 * np.log10(4 / 128)}
    misses, false_alarms, nmse = rates(simulate(SMALL | keys, 300, "bound")[1])
    assert misses == pytest.approx(gamma.cdf(gamma.isf(0.02, branches) / (1 + snr), branches), abs=0.03)
    assert false_alarms == pytest.approx(0.02, abs=0.005)
    assert nmse == pytest.approx(1 / (1 + snr), rel=0.1)


def test_its_estimate_is_the_posterior_mean_by_brute_force(simulate):
    receiver, _ = simulate(SMALL | TRAIN | {"link.array": "line", "link.antennas": 3}, 1, "bound")
    view = receiver.view
    frames = view.link.draw(np.random.SeedSequence(2), 1)
    paths, matrix = frames.paths, view.operator().dense(0).reshape(view.operator().shape)
    rays = []  # each ray's x, at its mean power
    for user, tap in np.ndindex(paths.delays.shape):
        gains = np.zeros_like(paths.gains[[user]])
        gains[0, tap, 0] = paths.gains[user, tap, 0] / paths.gains[user, tap, 0, 0] * paths.powers[user, tap, 0] ** 0.5
        rays.append(np.zeros((*matrix.shape[1:], 3), complex))
        alone = type(paths)(paths.delays[[user]], paths.dopplers[[user]], gains)
        rays[-1][frames.senders.preamble[user]] = view.basis.project(alone)[0]
    images = np.einsum("lgs,ngsp->lpn", matrix, rays, optimize=True).reshape(-1, len(rays))
    covariance = images @ images.conj().T + view.link.noise_power * np.eye(len(images))
    expected = np.tensordot(images.conj().T @ np.linalg.solve(covariance, frames.y.ravel()), rays, 1)
    np.testing.assert_allclose(receiver.detect(frames).estimate[0], expected, atol=3e-3)


@pytest.mark.parametrize(
    "keys",
    [
        {"link.antennas": 3, "link.antenna_correlation": 0.8, "users.choice": "random", "users.power_spread_db": 20},
        {"link.array": "planar", "link.antennas": 4, "link.snr_db": -14},
    ],
)
def test_it_holds_its_false_alarms_and_no_detector_is_below_it(simulate, keys):
    misses, false_alarms, nmse = rates(simulate(SMALL | TRAIN | keys, 60, "bound")[1])
    assert false_alarms == pytest.approx(0.02, abs=0.011)
    rival_misses, _, rival_nmse = rates(simulate(SMALL | TRAIN | keys, 20, "covariance-ml")[1])
    assert misses < rival_misses
    assert nmse < rival_nmse
