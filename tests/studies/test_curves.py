from dataclasses import replace

import numpy as np
import pytest

import otfs_sim
from otfs_sim.link import Link
from otfs_sim.scenario.load import load
from otfs_sim.scoring.scorer import prepare
from receiver.detectors.kinds import KINDS
from receiver.errors import InputError


def run(scenario, **options):
    return otfs_sim.run(scenario, jobs=1, **options)


def test_the_tables_are_the_sums_of_the_frames_records(tiny):
    changes = {"detectors.harsh": {"type": "lasso", "alpha_element": 2.5, "iterations": 8}}
    [point] = load(tiny, set=changes).points
    link = Link(point.link)
    frames = [link.block(1, index) for index in range(101 // link.block_size + 1)]
    receivers = [prepare(point.link, detector, point.detection) for detector in point.detectors]
    first, second = (np.concatenate([receiver.score(block) for block in frames])[:101] for receiver in receivers)

    tables = run(tiny, set=changes).tables
    row = tables["results"][0]
    assert (row["trials"], row["misses"], row["stopped_by"]) == (101, first["misses"].sum(), "trials")
    assert row["p_miss"] == first["misses"].sum() / (101 * 4)
    assert row["p_false_alarm"] == first["false_alarms"].sum() / (101 * 28)
    assert row["p_false_alarm_frame"] == np.mean(first["false_alarms"] > 0)
    assert row["nmse_db"] == pytest.approx(10 * np.log10(first["error"].sum() / first["energy"].sum()))
    assert tables["trace"][7]["nmse_db"] == pytest.approx(row["nmse_db"], abs=1e-3)
    misses, nmse = tables["comparison"]
    assert (misses["detector"], misses["versus"], misses["trials"]) == ("lasso", "harsh", 101)
    assert misses["difference"] == pytest.approx((first["misses"].sum() - second["misses"].sum()) / 404)
    assert nmse["difference"] == pytest.approx(10 * np.log10(first["error"].sum() / second["error"].sum()))


def test_what_is_undefined_is_empty(tiny):
    [row] = run(tiny, set={"users.active": 0}).rows
    assert [row[name] for name in ("p_miss", "p_miss_high", "nmse_db", "p_miss_matched", "p_recovery")] == [None] * 5
    assert row["p_false_alarm"] > 0


def test_each_detector_stops_at_its_own_misses_and_pairs_share_the_shorter_run(tiny):
    changes = {"run.misses": 30, "run.trials": 400, "link.snr_db": [-8, 30]}
    results = run(tiny, set=changes, add_detectors="oracle")
    hard, oracle, easy, _ = results.rows
    assert (hard["stopped_by"], oracle["stopped_by"], easy["stopped_by"]) == ("misses", "cap", "cap")
    assert 30 <= hard["misses"] < 34
    assert results.tables["comparison"][0]["trials"] == hard["trials"] < oracle["trials"] == 400


def test_a_curve_ends_at_the_floor_whatever_order_its_points_are_listed_in(tiny):
    changes = {"run.miss_floor": 0.05, "run.trials": 3000, "run.misses": 100, "link.snr_db": [30, -10, 15, 40]}
    beyond, hard, last, _ = run(tiny, set=changes).rows
    assert hard["stopped_by"] == "misses"
    assert (last["stopped_by"], beyond["stopped_by"]) == ("floor", "floor")
    assert last["p_miss_high"] < 0.05
    assert 0 < last["trials"] < 3000
    assert (beyond["trials"], beyond["misses"], beyond["p_miss"]) == (0, None, None)
    assert beyond["predicted_nmse_db"] < -20


def test_a_floor_needs_a_curve(tiny):
    with pytest.raises(InputError, match="miss_floor"):
        run(tiny, set={"run.miss_floor": 0.01})


def test_predict_fills_only_predictions_and_prepares_no_baseline(tiny, monkeypatch):
    simulated = run(tiny).rows[0]
    monkeypatch.setitem(
        KINDS, "correlator", replace(KINDS["correlator"], fit=lambda *_: pytest.fail("it was prepared"))
    )
    results = otfs_sim.predict(tiny, add_detectors="correlator", jobs=1)
    lasso, correlator = ({key for key, cell in row.items() if cell is not None} for row in results.rows)
    assert lasso == {"detector", "predicted_p_miss", "predicted_p_false_alarm", "predicted_nmse_db", "alpha_element"}
    assert results.rows[0]["predicted_nmse_db"] == simulated["predicted_nmse_db"]
    assert correlator == {"detector"}
    assert "does not describe correlator" in str(results)


def test_a_waveform_comes_with_its_codebook_report(tiny):
    results = run(tiny, set={"preambles.family": "qpsk", "preambles.domain": "time"}, trials=2)
    assert results.tables["codebook"][0]["prefix_samples"] == 1
    assert "peak-to-average" in str(results)
