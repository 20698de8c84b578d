import pytest

import otfs_sim
from otfs_sim.scenario.conformance import REQUIRED
from otfs_sim.studies.conformance import verdicts

ONE_ROW = {"prach.format": "C0", "channel.model": "AWGN"}


def test_the_documented_sweeps_reach_every_row():
    wide = {"prach.format": ["0", "A1", "A2", "A3", "B4", "C0", "C2"], "link.antennas": [2, 4]}
    fixed = {"prach.spacing_khz": [15, 30], "users.active": 1, "conformance.margin_db": 0}
    scenarios = (otfs_sim.load("nr-prach-conformance", set=fixed | keys) for keys in (wide, {"link.antennas": 8}))
    assert {point.case for scenario in scenarios for point in scenario.points} == REQUIRED.keys()
    assert len(REQUIRED) == 58


def test_the_receiver_is_told_neither_the_noise_nor_the_delay():
    keys = {"prach.format": "0", "channel.model": "TDLC300", "users.active": 1, "link.snr_db": [-8.6, 0]}
    first, second = otfs_sim.load("nr-prach-conformance", set=keys).points
    assert first.detectors == second.detectors
    true, assumed = first.link.channel, first.detectors[0].assumed.channel
    assert (true.min_delay_us, true.delay_offset_us) == pytest.approx((6.5 * 800 / 839, 0.9))
    assert (true.max_doppler_hz, true.frequency_error_hz, first.detection.timing_tolerance_us) == (100, 400, 2.55)
    assert (assumed.min_delay_us, assumed.delay_offset_us + 2.595) == pytest.approx((0, 11.5 * 800 / 839))


@pytest.mark.parametrize(
    ("failures", "alarms", "margin", "met"),
    [
        ((0, 0.00135, 0.15866), 0.001, 2.674, True),
        ((0, 0, 0), 0.002, None, False),
        ((0.02, 0.001, 0.1), 0, None, False),
    ],
)
def test_the_margin_is_where_failures_pass_one_in_a_hundred(failures, alarms, margin, met):
    """In the first case the failures are 3 and 1 deviations out, and 1% is 2.326."""
    scenario = otfs_sim.load("nr-prach-conformance", set=ONE_ROW | {"conformance.margin_db": [0, 2, 4]})
    cells = [{"p_false_alarm_frame": alarms}] * 3 + [{"p_user_failure": each} for each in failures]
    rows = [
        point.values | {"detector": "it", "trials": 1000} | own
        for point, own in zip(scenario.points, cells, strict=True)
    ]
    (row,) = verdicts(scenario, rows)
    assert (row["required_snr_db"], row["margin_db"], row["met"]) == (-6.3, pytest.approx(margin, abs=0.01), met)


def test_a_run_prints_a_margin_that_is_near_the_ideal():
    """An ideal test of 64·22 delays at 5·10⁻⁴ a frame needs an energy of about 35 over the noise, or −9 dB here."""
    keys = ONE_ROW | {"users.active": 1, "conformance.margin_db": [0, 1.5, 4]}
    results = otfs_sim.run("nr-prach-conformance", set=keys, trials=400, jobs=1)
    (row,) = results.tables["conformance"]
    assert row["p_detection"] > 0.99
    assert row["reached_snr_db"] == pytest.approx(-8.6, abs=0.9)
    assert "required" in repr(results)
