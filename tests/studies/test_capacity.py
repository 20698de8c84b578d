import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import otfs_sim
from otfs_sim.engine.runner import Runner
from otfs_sim.engine.store import Store
from otfs_sim.studies.capacity import last_within
from receiver.errors import InputError


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(-5, 300), st.integers(-5, 300), st.integers(1, 50))
def test_the_search_finds_any_edge_from_any_start_in_few_probes(edge, start, stride):
    probes = []

    def rate(step):
        yield from ()
        probes.append(step)
        return step

    with Store() as store, Runner(store, jobs=1) as runner:
        assert runner.run_plans([last_within(edge, rate, range(1, 257), start, stride)], "") == [min(max(edge, 0), 256)]
    assert len(probes) == len(set(probes)) <= 17


def test_users_served_when_only_collisions_fail_them(tiny):
    changes = {"users.choice": "random", "link.snr_db": 40, "users.active": [1, 2], "detection.timing_tolerance_us": 99}
    results = otfs_sim.capacity(tiny, failure=0.2, detectors="oracle", set=changes, trials=1500, jobs=1)
    [row] = results.rows
    # A user is alone on a preamble with chance (31/32)^(K - 1).
    exact = math.floor(1 + math.log(0.8) / math.log(31 / 32))
    assert row["users_low"] <= exact <= row["users_high"] <= row["users_low"] + 2
    assert row["users_low"] <= row["users"] <= row["users_high"]
    assert (results.swept, row["limited_by"]) == ((), "rate")


def test_snr_needed_by_one_user_on_one_rayleigh_path(tiny):
    changes = {"users.active": 1, "channel.delay_taps": 1, "frame.doppler_bins": 16}
    [row] = otfs_sim.capacity(tiny, miss=0.3, vary="link.snr_db", set=changes, trials=400, jobs=1).rows
    # The matched filter's energy is exponential, so 1 - p_miss = false_alarm^(1 / (1 + L snr)).
    exact = 10 * math.log10((math.log(0.02) / math.log(0.7) - 1) / 256)
    assert row["snr_db_low"] <= exact <= row["snr_db_high"] < row["snr_db_low"] + 2.5
    assert row["snr_db_low"] < row["snr_db"] <= row["snr_db_high"]


def test_the_ends_of_the_range_are_marked(tiny):
    changes = {"link.snr_db": -40}
    lasso, oracle = otfs_sim.capacity(tiny, miss=0.05, set=changes, add_detectors="oracle", jobs=1).rows
    assert (lasso["users"], lasso["limited_by"]) == (0, "range")
    assert (oracle["users"], oracle["users_low"], oracle["limited_by"]) == (32, 32, "range")


def test_no_users_need_no_snr(tiny):
    [row] = otfs_sim.capacity(tiny, miss=0.1, vary="link.snr_db", set={"users.active": 0}, jobs=1).rows
    assert row["snr_db"] is None


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({}, "needs a target"),
        ({"miss": 0.1, "failure": 0.1}, "not both"),
        ({"miss": 1.0}, "between 0 and 1"),
        ({"failure": math.nan}, "between 0 and 1"),
        ({"miss": 0.1, "vary": "link.snr"}, "did you mean link.snr_db"),
        ({"miss": 0.1, "vary": "channel.model"}, "whose value is a number"),
        ({"loss": 0.1}, "payload"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(tiny, goal, message):
    with pytest.raises(InputError, match=message):
        otfs_sim.capacity(tiny, **goal)


def one_path(tiny, **goal):
    changes = {"users.active": 1, "channel.delay_taps": 1, "link.snr_db": -14, "frame.doppler_bins": 4}
    return otfs_sim.capacity(tiny, miss=0.3, set=changes, trials=400, jobs=1, **goal)


def test_the_shortest_preamble_for_one_user_on_one_rayleigh_path(tiny):
    [row] = one_path(tiny, vary="frame.delay_bins").rows
    exact = (math.log(0.02) / math.log(0.7) - 1) / 10**-1.4 / 4
    assert row["delay_bins_low"] <= exact <= row["delay_bins_high"] < 2 * row["delay_bins_low"]
    assert (row["seeks"], row["limited_by"]) == ("least", "rate")


def test_a_search_finds_which_way_is_harder(tiny):
    changes = {"users.choice": "random", "link.snr_db": 40, "detection.timing_tolerance_us": 99}
    options = {"detectors": "oracle", "set": changes, "trials": 1000, "jobs": 1}
    [row] = otfs_sim.capacity(tiny, failure=0.2, vary="preambles.count", **options).rows
    # Each of four users is alone with chance (1 - 1/G)^3.
    assert row["count_low"] <= math.ceil(1 / (1 - 0.8 ** (1 / 3))) <= row["count_high"] <= row["count_low"] + 4
    assert row["seeks"] == "least"


def test_a_target_that_is_never_met_is_said_with_the_best_rate(tiny):
    changes = {"users.choice": "random", "users.active": 2, "detection.timing_tolerance_us": 99}
    results = otfs_sim.capacity(tiny, failure=1e-3, vary="link.snr_db", set=changes, trials=400, jobs=1)
    [row] = results.rows
    assert row["snr_db"] is None
    assert 1e-3 < row["best_rate"] < 3 / 32  # two users collide in one frame of 32
    assert f"lasso never meets the target of 0.001; its best is {row['best_rate']:.3g}" in " ".join(
        str(results).split()
    )
