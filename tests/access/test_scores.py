import numpy as np
import pytest

from otfs_sim.scenario.access import Access
from otfs_sim.studies.access import scores
from otfs_sim.studies.access.protocol import simulate
from otfs_sim.studies.access.records import record
from otfs_sim.studies.access.slots import perfect, textbook


def trials(access, seeds, decide=textbook, preambles=54):
    histories = [simulate(access, preambles, decide, np.random.SeedSequence(seed)) for seed in seeds]
    return histories, np.concatenate([record(history, access) for history in histories])


def test_delays_are_those_of_the_devices_that_got_in():
    histories, records = trials(Access(devices=1500, duration_s=0.5), range(3))
    each = [(history.ended - history.started)[history.succeeded] for history in histories]
    pooled = np.concatenate(each)
    (row,) = scores.results(records)
    assert row["delay_ms_low"] < row["delay_ms"] == pytest.approx(pooled.mean())
    assert row["delay_p99_ms"] == pytest.approx(np.quantile(pooled, 0.99), rel=0.03)
    rows = scores.delays(records)
    assert [row["share"] for row in rows] == pytest.approx([np.mean(pooled <= row["delay_ms"]) for row in rows])
    assert (rows[0]["share"], rows[-1]["share"]) == (0, 1)


def test_the_timeline_counts_devices_across_trials_of_different_lengths():
    histories, records = trials(Access(devices=20, duration_s=0.1, barring_factor=0.3, barring_ms=100), range(8))
    assert len(set(records["bin_ms"])) > 1
    rows = scores.timeline(records)
    for row in rows:
        now = 1000 * row["time_s"] - 1e-6
        trying = [np.sum((history.arrived < now) & (history.ended >= now)) for history in histories]
        assert row["backlog"] == pytest.approx(np.mean(trying))
    assert sum(row["arrivals_per_s"] for row in rows) * rows[0]["time_s"] == pytest.approx(20)
    assert rows[-1]["backlog"] == 0


def test_intervals_cover_aloha_s_closed_form():
    access = Access(devices=40, duration_s=0.01, traffic="uniform", attempts=1, grants=54, message_failure=0)
    _, records = trials(access, range(1600), perfect, 20)
    rows = [scores.results(study)[0] for study in records.reshape(200, 8)]
    assert 0.92 <= np.mean([row["success_low"] <= (1 - 1 / 40) ** 39 <= row["success_high"] for row in rows]) < 1


def test_with_nobody_in_the_means_are_empty():
    _, records = trials(Access(devices=2, duration_s=0.001, backoff_ms=0), range(2), preambles=1)
    (row,) = scores.results(records)
    assert row["success"] == 0
    assert row["delay_ms"] is row["delay_p99_ms"] is row["transmissions"] is None
    assert scores.delays(records) == []
