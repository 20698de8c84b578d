import cloudpickle
import numpy as np
import pytest

from otfs_sim.reception.preparation import learned_from, precheck
from receiver.errors import InputError

SMALL = {"frame.delay_bins": 32, "frame.doppler_bins": 8, "preambles.count": 64, "users.active": 8}


def nmse_db(records):
    return 10 * np.log10(records["error"].sum() / records["energy"].sum())


def false_alarms(records):
    return records["false_alarms"].sum() / records["idle"].sum()


def test_on_the_grid_the_waveform_matches_the_abstraction(simulate):
    values = {"users.active": 40, "link.snr_db": -10}
    (_, abstract), (receiver, real) = (simulate({**values, "link.sensing": each}, 60) for each in ("gaussian", "otfs"))
    assert nmse_db(abstract) == pytest.approx(-6.1, abs=0.3)
    assert nmse_db(real) == pytest.approx(nmse_db(abstract), abs=0.3)
    assert nmse_db(real) == pytest.approx(10 * np.log10(receiver.prediction()["nmse"][0]), abs=0.3)
    np.testing.assert_allclose(real["trace"][:, -1], real["error"], rtol=1e-5)


@pytest.mark.parametrize(("snr_db", "expected"), [(-10, -3.9), (0, -6.3), (20, -7.0)])
def test_off_the_grid_sgl_has_a_floor_that_is_predicted(simulate, train, snr_db, expected):
    receiver, records = simulate({**train, "link.snr_db": snr_db}, 40)
    assert nmse_db(records) == pytest.approx(expected, abs=0.4)
    prediction = receiver.prediction()[0]
    assert 10 * np.log10(prediction["nmse"]) == pytest.approx(nmse_db(records), abs=0.5)
    assert np.isnan(prediction["trace"]).all()
    assert prediction["alpha_element"] > 0


@pytest.mark.parametrize(
    "preambles",
    [
        {"preambles.family": "qpsk"},
        {"preambles.family": "gaussian"},
        {"preambles.family": "zadoff-chu", "preambles.domain": "time"},
        {"preambles.family": "zadoff-chu", "preambles.shifts_per_root": 2},
    ],
    ids=str,
)
def test_one_loud_user_off_the_grid_raises_no_extra_alarms(simulate, train, preambles):
    values = {**SMALL, **train, **preambles, "users.active": 1, "link.snr_db": 40, "detection.false_alarm": 1e-2}
    _, records = simulate(values, 300)
    # Chirps correlate with constant modulus, which has a lighter tail than the Gaussian idle law.
    least = 0 if preambles["preambles.family"] == "zadoff-chu" else 0.5e-2
    assert least <= false_alarms(records) < 1.5e-2
    assert records["misses"].sum() == records["diverged"].sum() == 0


@pytest.mark.parametrize(
    "values", [{"preambles.family": "zadoff-chu"}, {"detectors.sgl.assume.users.active": 2}], ids=str
)
def test_no_prediction_where_state_evolution_describes_another_link(simulate, values):
    assert np.isnan(simulate({**SMALL, **values}, 1)[0].prediction()["nmse"][0])


@pytest.mark.parametrize("detector", ["sgl", "oracle"])
@pytest.mark.parametrize("users", [0, 8])
def test_a_receiver_travels_and_pictures_a_frame(simulate, train, detector, users):
    receiver, records = simulate({**SMALL, **train, "users.active": users, "link.snr_db": 10}, 1, detector)
    copy, frames = cloudpickle.loads(cloudpickle.dumps(receiver)), receiver.view.link.block(1, 0)
    np.testing.assert_array_equal(copy.score(frames)["error"], records["error"])
    picture = copy.picture(frames)[0]
    assert picture["truth"].shape == (min(users, 4), len(picture["delay_us"]), len(picture["doppler_hz"]))
    assert np.sum((picture["truth"] - picture["estimate"]) ** 2) <= 0.15 * np.sum(picture["truth"] ** 2)
    assert picture["active"][picture["preambles"]].all()


def test_a_prior_is_shared_across_load_and_snr_but_not_speed(point, train):
    def key(values):
        here = point({**train, **values}, "mixture")
        return learned_from(here.detectors[0], here.detection)

    assert key({}) == key({"users.active": 3, "link.snr_db": 9}) != key({"channel.speed_kmh": 3})


def test_a_gaussian_matrix_has_only_its_own_window(point):
    here = point({"detectors.sgl.assume.channel.delay_taps": 4})
    with pytest.raises(InputError, match="window"):
        precheck(here.link, here.detectors[0], here.detection)


def test_a_threshold_is_found_with_every_preamble_in_use(simulate):
    _, records = simulate({**SMALL, "users.active": 64, "detection.false_alarm": 0.1}, 1, "correlator")
    assert records["idle"].sum() == 0 < records["misses"].sum() < records["used"].sum()


def test_false_alarms_hold_with_more_entries_a_group_than_whitening_supports(simulate):
    window = {"channel.delay_taps": 4, "channel.doppler_taps": 3, "channel.paths": 3, "link.sensing": "otfs"}
    values = {"users.active": 30, "link.antennas": 12, "link.snr_db": -12, "detection.false_alarm": 0.03}
    _, records = simulate({**SMALL, **window, **values}, 100)
    assert 0.02 < false_alarms(records) < 0.045
