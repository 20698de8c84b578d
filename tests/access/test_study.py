"""[access] scenarios as a user runs them."""

import re

import pytest

import otfs_sim
from otfs_sim.scenario.load import load
from otfs_sim.studies.access.jobs import AccessJob, TableJob
from receiver.errors import InputError

SMALL = {
    "frame": {"delay_bins": 16, "doppler_bins": 8},
    "preambles": {"count": 32, "family": "qpsk"},
    "channel": {"delay_taps": 2, "doppler_taps": 3, "paths": 2},
    "link": {"snr_db": -10},
    "detection": {"false_alarm": 0.01},
    "access": {"devices": 1200, "duration_s": 1, "design_load": 5},
    "detectors": {"correlator": {}},
}
RULE = {"preambles": {"count": 8}, "access": {"devices": 200, "duration_s": 0.5, "decision": "textbook"}}


def test_the_fast_table_agrees_with_the_receiver_on_every_slot():
    # The default number of frames leaves a sampling error of 0.01 here, which would hide a bias.
    both = {"access.decision": ["table", "receiver"], "access.table_frames": 800}
    fast, real = otfs_sim.run(SMALL, set=both, trials=10, jobs=1).rows
    assert 0.2 < real["success"] < 0.95
    assert fast["success"] == pytest.approx(real["success"], abs=0.02)
    assert fast["delay_ms"] == pytest.approx(real["delay_ms"], rel=0.1)


@pytest.mark.parametrize("decision", ["table", "receiver"])
def test_the_oracle_decides_as_the_perfect_rule_does(decision):
    keys = {"access.devices": 600, "access.duration_s": 0.1, "access.attempts": 1, "access.grants": 32}
    oracle = otfs_sim.run(SMALL, set=keys | {"access.decision": decision}, detectors=["oracle"], trials=3, jobs=1)
    rule = otfs_sim.run(RULE, set=keys | {"access.decision": "perfect", "preambles.count": 32}, trials=30, jobs=1)
    assert oracle.rows[0]["success"] == pytest.approx(rule.rows[0]["success"], abs=0.035)


def test_one_sweep_compares_a_rule_with_a_detector():
    keys = {"access.decision": ["perfect", "receiver"], "access.devices": 20, "access.duration_s": 0.1}
    rule, deaf = otfs_sim.run(SMALL, set=keys | {"link.snr_db": -60}, trials=1, jobs=1).rows
    assert (rule["detector"], deaf["detector"]) == ("perfect", "correlator")
    assert rule["success"] == 1
    assert deaf["success"] < 0.3


@pytest.mark.parametrize(
    ("decisions", "setting"),
    [("textbook,receiver", "access.table_frames=50"), ("textbook,table", "channel.delay_spread_ns=100")],
)
def test_a_key_that_no_decision_of_a_sweep_uses_is_refused(decisions, setting):
    with pytest.raises(InputError, match=re.escape(setting.partition("=")[0])):
        load("rach-otfs", set=[f"access.decision={decisions}", setting])


def test_a_plug_in_decides_the_slots():
    def shrink(r, tau):
        return r * (1 - tau**2 / (abs(r) ** 2 + tau**2)) ** 4

    keys = {"access.devices": 20, "access.duration_s": 0.1, "access.decision": "receiver", "link.snr_db": [-60, 10]}
    faint, loud = otfs_sim.run(SMALL, set=keys, detectors=[shrink], trials=1, jobs=1).rows
    assert loud["detector"] == "shrink"
    assert faint["success"] < 0.3
    assert loud["success"] == 1


def test_a_rerun_simulates_only_what_is_missing(tmp_path, monkeypatch):
    options = {"set": {"access.devices": 100, "access.table_frames": 10}, "jobs": 1, "out": tmp_path}
    first = otfs_sim.run(SMALL, trials=2, **options)
    assert {"timeline.png", "delays.png", "timeline.csv", "delays.csv"} <= {path.name for path in tmp_path.iterdir()}

    blocks, run = [], AccessJob.run
    monkeypatch.setattr("otfs_sim.report.plots.access.figures", lambda *_: {})  # drawing again is most of the time
    monkeypatch.setattr(TableJob, "run", lambda *_: pytest.fail("the table was stored"))
    monkeypatch.setattr(AccessJob, "run", lambda job, ready, block: blocks.append(block) or run(job, ready, block))
    assert otfs_sim.run(tmp_path / "scenario.toml", jobs=1, out=tmp_path).tables == first.tables
    assert blocks == []
    options["set"]["access.grants"] = 3
    otfs_sim.run(SMALL, trials=1, **options)
    assert blocks == [0]


def test_a_larger_table_does_not_rerun_the_receiver(tmp_path, monkeypatch):
    keys = {"access.decision": ["table", "receiver"], "access.devices": 20, "access.duration_s": 0.1}
    decisions, run = [], AccessJob.run
    monkeypatch.setattr("otfs_sim.report.plots.access.figures", lambda *_: {})
    monkeypatch.setattr(AccessJob, "run", lambda job, *rest: decisions.append(job.access.decision) or run(job, *rest))
    for frames in (10, 100):
        otfs_sim.run(SMALL, set=keys | {"access.table_frames": frames}, trials=1, jobs=1, out=tmp_path)
    assert sorted(decisions) == ["receiver", "table", "table"]


def test_workers_do_not_change_the_results():
    sweep = {"access.barring_factor": [0.5, 1], "access.barring_ms": 20}
    one, two = (otfs_sim.run(RULE, set=sweep, trials=3, jobs=jobs) for jobs in (1, 2))
    assert one.tables == two.tables
    assert one.tables != otfs_sim.run(RULE, set=sweep, trials=3, jobs=1, seed=2).tables


def test_poisson_traffic_may_bring_nobody():
    results = otfs_sim.run(RULE, set={"access.devices": 1, "access.traffic": "poisson"}, trials=12, jobs=1)
    assert results.rows[0]["success"] == 1


@pytest.mark.parametrize(
    ("scenario", "setting"),
    [
        ("rach-otfs", "users.active=30"),
        ("rach-otfs", "users.choice=distinct"),
        ("rach-otfs", "run.misses=10"),
        ("rach-otfs", "detection.timing_tolerance_us=2"),
        ("rach-otfs", "access.slot_ms=1"),
        ("rach-otfs", "access.response_ms=0.5"),
        ("rach-3gpp", "link.snr_db=3"),
        ("rach-3gpp", "access.power_ramp_db=3"),
        ("rach-3gpp", "access.table_frames=50"),
        ("rach-3gpp", "access.barring_ms=100"),
        ("rach-3gpp", "access.barring_factor=0"),
        ("rach-3gpp", "access.contention_timer_ms=5"),
        ("rach-3gpp", "access.drain_s=0.01"),
        ("rach-3gpp", "access.backoff_ms=-1"),
        ("rach-3gpp", "access.slot_ms=0"),
        ("rach-3gpp", "access.traffic=bursty"),
    ],
)
def test_a_key_that_cannot_hold_is_refused_by_name(scenario, setting):
    with pytest.raises(InputError, match=re.escape(setting.partition("=")[0])):
        load(scenario, set=[setting])


def test_a_rule_refuses_a_detector():
    with pytest.raises(InputError, match=r"sgl.*textbook"):
        load("rach-3gpp", detectors=["sgl"])
