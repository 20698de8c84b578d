import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import betainc

from otfs_sim.link.users import Users
from otfs_sim.scenario.access import Access
from otfs_sim.studies.access import scores, traffic
from otfs_sim.studies.access.protocol import simulate
from otfs_sim.studies.access.records import record
from otfs_sim.studies.access.slots import perfect, textbook


def run(decide=perfect, preambles=54, seed=0, spread_db=0, **keys):
    return simulate(Access(**keys), preambles, decide, np.random.SeedSequence(seed), Users(power_spread_db=spread_db))


def deaf(slot, rng):
    return np.zeros(len(slot.senders), bool)


def credulous(slot, rng):
    return np.ones(len(slot.senders), bool)


# Wei, Bianchi and Cheng, IEEE Trans. Wireless Commun. 14(4), 2015, read from its figures.
@pytest.mark.parametrize(
    ("kind", "devices", "trials", "collision", "success", "transmissions", "delay_ms"),
    [
        ("uniform", 5_000, 4, 5.5e-5, 1, 1.43, 27.0),
        ("uniform", 10_000, 1, 2.0e-4, 1, 1.45, 27.4),
        ("uniform", 30_000, 1, 2.3e-3, 1, 1.51, 28.6),
        ("beta", 5_000, 1, 3.6e-3, 1, 1.56, 29.7),
        ("beta", 10_000, 1, 1.8e-2, 1, 1.77, 33.8),
        ("beta", 30_000, 6, 0.43, 0.30, 3.51, 67),
    ],
)
def test_published_lte_results(kind, devices, trials, collision, success, transmissions, delay_ms):
    access = Access(traffic=kind, devices=devices)
    histories = [simulate(access, 54, textbook, np.random.SeedSequence(seed)) for seed in range(trials)]
    (row,) = scores.results(np.concatenate([record(history, access) for history in histories]))
    assert row["success"] == pytest.approx(success, abs=0.02)
    assert row["transmissions"] == pytest.approx(transmissions, abs=0.15)
    assert row["delay_ms"] == pytest.approx(delay_ms, rel=0.15)
    assert row["collision"] == pytest.approx(collision, rel=0.3)


@pytest.mark.parametrize("load", [0.3, 1, 2.5])
def test_one_attempt_is_slotted_aloha(load):
    devices = round(load * 54 * 600)
    history = run(devices=devices, traffic="poisson", duration_s=3, attempts=1, grants=54, message_failure=0)
    assert history.succeeded.mean() == pytest.approx(np.exp(-load), abs=3 / np.sqrt(devices))
    collided = history.counts["collided"] / (54 * 600)
    assert collided == pytest.approx(1 - (1 + load) * np.exp(-load), abs=0.01)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    devices=st.integers(1, 300),
    traffic=st.sampled_from(["uniform", "beta", "poisson"]),
    slot_ms=st.sampled_from([0.7, 5, 40]),
    grants=st.integers(1, 6),
    attempts=st.integers(1, 5),
    backoff_ms=st.sampled_from([0, 20]),
    barring_factor=st.sampled_from([0.5, 1]),
    decide=st.sampled_from([perfect, textbook, credulous]),
)
def test_every_device_ends_exactly_once(decide, **keys):
    sent = []

    def counted(slot, rng):
        sent.append(len(slot.preamble))
        return decide(slot, rng)

    keys |= {"duration_s": 0.1, "barring_ms": 10, "message_failure": 0}
    history = run(counted, 6, **keys)
    assert np.isfinite(history.ended).all()
    assert (history.ended > history.arrived).all()
    assert history.transmissions.sum() == sum(sent)
    assert (history.transmissions[~history.succeeded] == keys["attempts"]).all()
    assert ((history.transmissions >= 1) & (history.transmissions <= keys["attempts"])).all()
    assert history.succeeded.sum() == history.counts["granted"] - history.counts["wasted"]
    events = record(history, Access(**keys))["events"][0].sum(axis=1)
    assert events[0] == events[1] + events[2] == len(history.arrived)


def test_a_lone_device_takes_the_response_and_the_handshake():
    history = run(devices=1, message_failure=0)
    assert history.ended - history.started == pytest.approx(8 + 9)
    assert 0 <= history.started - history.arrived < 5


@pytest.mark.parametrize(("decide", "cycle_ms", "last_ms"), [(deaf, 10, 8), (perfect, 90, 8 + 4 * 8 + 48)])
def test_a_heard_collision_spends_a_grant_and_waits_out_the_timer(decide, cycle_ms, last_ms):
    history = run(decide, 1, devices=2, duration_s=0.001, attempts=3, backoff_ms=0)
    assert not history.succeeded.any()
    assert history.ended - history.started == pytest.approx([2 * cycle_ms + last_ms] * 2)
    assert history.counts["wasted"] == (3 if decide is perfect else 0)


def test_false_alarms_take_their_share_of_the_grants():
    keys = {"devices": 4000, "traffic": "uniform", "duration_s": 1, "attempts": 1, "message_failure": 0}
    history = run(credulous, 1000, grants=250, **keys)
    assert history.succeeded.mean() == pytest.approx(250 / 1000 * np.exp(-20 / 1000), abs=0.025)


def test_grants_cap_the_successes_of_a_slot():
    history = run(preambles=10_000, devices=3000, traffic="uniform", duration_s=0.1, attempts=1, message_failure=0)
    assert 0.95 * 20 * 15 <= history.succeeded.sum() <= 20 * 15


def test_messages_repeat_until_they_run_out_of_tries():
    keys = {"devices": 20_000, "duration_s": 0.05, "attempts": 1, "grants": 10**6, "message_failure": 0.5}
    history = run(preambles=10**6, message_tries=2, **keys)
    assert history.succeeded.mean() == pytest.approx(0.75**2, abs=0.015)
    delays = (history.ended - history.started)[history.succeeded]
    assert set(delays) == {17, 17 + 5, 17 + 8, 17 + 13}


@pytest.mark.parametrize(
    ("timer_ms", "repeat_ms", "success"),
    [(16, 8, (1 - 0.1**5) * (1 - 0.1**2)), (9, 8, (1 - 0.1**5) * 0.9), (16, 20, 0.9 * (1 - 0.1**2))],
)
def test_the_timer_restarts_at_each_repeat_of_message_3(timer_ms, repeat_ms, success):
    keys = {"devices": 40_000, "duration_s": 0.05, "attempts": 1, "grants": 10**6, "message3_repeat_ms": repeat_ms}
    history = run(preambles=4 * 10**6, contention_timer_ms=timer_ms, **keys)
    assert history.succeeded.mean() == pytest.approx(success, abs=0.006)


def test_power_ramps_to_its_headroom_and_a_device_keeps_its_own():
    powers = []

    def listen(slot, rng):
        powers.append(slot.power[0])
        return deaf(slot, rng)

    run(listen, devices=1, attempts=5, power_ramp_db=3, power_headroom_db=7, spread_db=20)
    assert 10 * np.log10(np.array(powers) / powers[0]) == pytest.approx([0, 3, 6, 7, 7])
    assert powers[0] != 1


def test_barring_adds_a_geometric_wait():
    keys = {"devices": 4000, "duration_s": 0.5, "attempts": 1, "grants": 10**4, "message_failure": 0}
    history = run(preambles=10**4, barring_factor=0.25, barring_ms=200, **keys)
    # Three barrings on average, each rounded up to a slot.
    assert (history.ended - history.started)[history.succeeded].mean() == pytest.approx(17 + 3 * 202.5, rel=0.06)


def test_an_overload_that_never_clears_ends_and_is_reported():
    keys = {"devices": 2000, "duration_s": 0.1, "drain_s": 1, "attempts": 10**9}
    records = record(run(textbook, 4, **keys), Access(**keys))
    (row,) = scores.results(records)
    assert row["unfinished"] == pytest.approx(1 - row["success"])
    assert row["unfinished"] > 0.99
    last = scores.timeline(records)[-1]
    assert last["time_s"] >= 1.1
    assert last["backlog"] == records["unfinished"][0]


def test_a_burst_follows_the_beta_law():
    access = Access(devices=40_000)
    times = traffic.arrivals(access, np.random.default_rng(0))
    assert np.abs(betainc(3, 4, times / 10_000) - np.arange(40_000) / 40_000).max() < 1.6 / np.sqrt(40_000)
    assert traffic.peak_arrivals(access) == pytest.approx(np.mean(np.abs(times - 4000) < 250) * 400, rel=0.05)
